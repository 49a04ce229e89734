-- Each `server_id` that was open, and the `family` of SDK that it showed when it first was (in a scan that was not
-- quick), or `unrecognised`
CREATE VIEW main.first_sdks AS
SELECT server_id,
    coalesce(arg_min_null(sdk_family, first_step) FILTER (depth <> 'quick'), 'unrecognised') AS family
FROM spells WHERE access = 'open' GROUP BY server_id;

-- Each `server_id` that ever answered: its `cohort` (`arrived` or `already_there`), and the `days` from first seen
-- until it ended (`happened`) or else last answered. `family` is `all`
CREATE VIEW main.lifespans AS
SELECT server_id, if(already_there, 'already_there', 'arrived') AS cohort, 'all' AS family,
    round(epoch(coalesce(ended_at, last_answered) - first_seen) / 86400)::INT AS days,
    ended_at IS NOT NULL AS happened
FROM servers WHERE last_answered IS NOT NULL;

-- Each `server_id` that was ever ready or not ready: its `cohort`, its first SDK `family`, and the `days` from first
-- seen until it was ready (`happened`) or else was last seen not ready
CREATE VIEW main.waits AS
SELECT server_id, if(already_there, 'already_there', 'arrived') AS cohort, family,
    round(epoch(coalesce(first_ready, last_not_ready) - first_seen) / 86400)::INT AS days,
    first_ready IS NOT NULL AS happened
FROM servers JOIN first_sdks USING (server_id) LEFT JOIN (
    SELECT server_id, max(started_at) AS last_not_ready FROM spells JOIN scan_steps ON step = last_step
    WHERE standing = 'not_ready' GROUP BY server_id
) USING (server_id)
WHERE days IS NOT NULL;

-- For a table like `waits`, given by name: by `cohort`, `family` and `days`, those `at_risk`, the `n` to whom it
-- happened, those `censored`, their `total`, and the estimated share still `waiting`
CREATE MACRO main.kaplan_meier(periods) AS TABLE WITH by_day AS (
    SELECT cohort, family, days, count(*) FILTER (happened) AS n, count(*) - n AS censored,
        (sum(count(*)) OVER (PARTITION BY cohort, family ORDER BY days DESC))::BIGINT AS at_risk
    FROM query_table(periods) GROUP BY cohort, family, days
)
SELECT cohort, family, days, at_risk, n, censored, max(at_risk) OVER so_far AS total,
    round(product(1 - n / at_risk) OVER so_far, 6) AS waiting
FROM by_day WINDOW so_far AS (PARTITION BY cohort, family ORDER BY days);
