-- Each `term` of the [reconciliation](history.md#why-the-ready-count-moved), with its `sign`, its `place`, and the
-- standing in the `other` scan
CREATE VIEW main.ready_terms AS SELECT * FROM (VALUES
    (1, 'upgraded', 1, 'not_ready'), (2, 'regressed', -1, 'not_ready'),
    (3, 'arrived', 1, 'unlisted'), (4, 'departed', -1, 'unlisted'),
    (5, 'came_back', 1, 'dark'), (6, 'went_dark', -1, 'dark'),
    (7, 'now_observed', 1, 'unobserved'), (8, 'now_unobserved', -1, 'unobserved'),
    (9, 'no_longer_ahead', 1, 'ahead'), (10, 'moved_ahead', -1, 'ahead')
) AS terms (place, term, sign, other);

-- For a table of `base_id` and `scan_id`, given by name: each `server_id` in either scan, with its standing `before`
-- and `after` (also `unlisted`), `class_before`, `class_after`, `endpoint_before`, `endpoint_after` and `term`
CREATE MACRO main.compared(pairs) AS TABLE WITH distinct_pairs AS (
    SELECT DISTINCT base_id, pair.scan_id, old.step AS base_step, new.step,
        if(old.is_census AND NOT new.is_sample, 'unlisted', 'unobserved') AS absent_before,
        if(new.is_census, 'unlisted', 'unobserved') AS absent_after
    FROM query_table(pairs) AS pair
    JOIN scan_steps AS old ON old.scan_id = base_id JOIN scan_steps AS new ON new.scan_id = pair.scan_id
),
seen AS (
    SELECT server_id, endpoint_id, if(access = 'open', readiness, access) AS class, standing,
        first_step, last_step
    FROM spells WHERE standing IS NOT NULL
),
sides AS (
    SELECT base_id, scan_id, server_id,
        coalesce(old.standing, new.absent_before) AS "before",
        coalesce(new.standing, old.absent_after) AS "after",
        old.class AS class_before, new.class AS class_after,
        old.endpoint_id AS endpoint_before, new.endpoint_id AS endpoint_after
    FROM (FROM distinct_pairs JOIN seen ON base_step BETWEEN first_step AND last_step) AS old
    FULL JOIN (FROM distinct_pairs JOIN seen ON step BETWEEN first_step AND last_step) AS new
        USING (base_id, scan_id, server_id)
)
SELECT sides.*, term FROM sides LEFT JOIN ready_terms
    ON sign = ("after" = 'ready')::INT - ("before" = 'ready')::INT
    AND other = if("after" = 'ready', "before", "after");

-- Why the ready count differs between any two scans of a series: `term`, `sign` and `n`
CREATE MACRO main.reconcile(old_id, new_id) AS TABLE WITH two AS (SELECT old_id AS base_id, new_id AS scan_id)
SELECT term, sign, count(server_id) AS n FROM ready_terms LEFT JOIN compared(two) USING (term)
GROUP BY place, term, sign ORDER BY place;

-- The servers of `compared(pairs)`, counted by `change` and by class `before` and `after`
CREATE MACRO main.movement_in(pairs) AS TABLE WITH changes AS (
    SELECT class_before, class_after, CASE
        WHEN "before" = 'unlisted' THEN 'arrived' WHEN "after" = 'unlisted' THEN 'departed'
        WHEN class_before = class_after THEN 'stayed' WHEN class_before <> class_after THEN 'moved'
        ELSE 'unobserved' END AS change
    FROM compared(pairs)
)
SELECT change, class_before AS "before", class_after AS "after", count(*) AS n,
    (sum(count(*)) OVER (PARTITION BY if(change = 'stayed', 'moved', change)))::BIGINT AS total,
    ratio(n, total) AS share
FROM changes GROUP BY change, class_before, class_after
ORDER BY list_position(['moved', 'stayed', 'arrived', 'departed', 'unobserved'], change), n DESC,
    class_before, class_after;
