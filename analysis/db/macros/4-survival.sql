-- Each `server_id` that was open, and the `family` of SDK that it showed when it first was (in a scan that was not
-- quick), or `unrecognised`
CREATE VIEW main.first_sdks AS
SELECT server_id,
    coalesce(arg_min_null(sdk_family, first_step) FILTER (depth <> 'quick'), 'unrecognised') AS family
FROM spells WHERE access = 'open' GROUP BY server_id;

-- The whole days from one time to another
CREATE MACRO main.days_between(earlier, later) AS round(epoch(later - earlier) / 86400)::INT;

-- Each `server_id` that ever answered: its `cohort` (`arrived` or `already_there`), and the `days` from first seen
-- until it was seen to have ended (`happened`) or else last answered. It first answered on `entry_day` and last on
-- `last_waiting_day`. `family` is `all`
CREATE VIEW main.lifespans AS
SELECT server_id, if(already_there, 'already_there', 'arrived') AS cohort, 'all' AS family,
    days_between(first_seen, coalesce(ended_at, last_answered)) AS days, ended_at IS NOT NULL AS happened,
    days_between(first_seen, first_answered) AS entry_day, days_between(first_seen, last_answered) AS last_waiting_day
FROM servers JOIN (
    SELECT server_id, min(started_at) AS first_answered FROM spells JOIN scan_steps ON step = first_step
    WHERE access = 'open' OR (access = 'auth_required' AND standing <> 'unobserved') GROUP BY server_id
) USING (server_id)
WHERE last_answered IS NOT NULL;

-- Each `server_id` that was ever ready or not ready: its `cohort`, its first SDK `family`, and the `days` from first
-- seen until it was seen ready (`happened`) or else was last seen not ready. Its readiness was first decided on
-- `entry_day`, and it was still not ready on `last_waiting_day`. If it then ended, that was seen on `competing_day`
CREATE VIEW main.waits AS
SELECT server_id, if(already_there, 'already_there', 'arrived') AS cohort, family,
    days_between(first_seen, coalesce(first_ready, last_not_ready)) AS days, first_ready IS NOT NULL AS happened,
    days_between(first_seen, coalesce(first_not_ready, first_ready)) AS entry_day,
    days_between(first_seen, last_not_ready) AS last_waiting_day,
    -- One that lived on behind a wall is lost to view, like those there that live still, so its end does not count.
    if(NOT happened AND last_answered = last_not_ready, days_between(first_seen, ended_at), NULL) AS competing_day
FROM servers JOIN first_sdks USING (server_id) LEFT JOIN (
    SELECT server_id, min(opening.started_at) AS first_not_ready, max(closing.started_at) AS last_not_ready
    FROM spells JOIN servers USING (server_id)
    JOIN scan_steps AS opening ON opening.step = first_step JOIN scan_steps AS closing ON closing.step = last_step
    WHERE standing = 'not_ready' AND (first_ready IS NULL OR closing.started_at < first_ready) GROUP BY server_id
) USING (server_id)
WHERE days IS NOT NULL;

-- The chance that an event at a steady daily `rate`, which came within `span` days, had not come after `elapsed` days
CREATE MACRO main.still_to_come(elapsed, span, rate) AS
    CASE WHEN elapsed <= 0 THEN 1 ELSE 1 - (1 - exp(-rate * elapsed)) / (1 - exp(-rate * span)) END;

-- For a table like `waits`, given by name: by `cohort`, `family` and `days`, the servers `at_risk`, the `n` that were
-- seen to have had the event, those that ended without it (`competing`), those `censored`, and their `total`. Also
-- the `expected_at_risk`, `expected_n` and `expected_competing` since the row before, with each event spread over the
-- days on which it can have come. `entry_day`, `last_waiting_day` and `competing_day` may be left out
CREATE MACRO main.life_table(periods) AS TABLE WITH with_optional_columns AS (
    FROM query_table(periods) UNION ALL BY NAME
    SELECT NULL::INT AS entry_day, NULL::INT AS last_waiting_day, NULL::INT AS competing_day WHERE false
),
-- A server is at risk after `entered`, and leaves after `since` and by `until`. Day 0 is the interval from -1 to 0.
intervals AS (
    SELECT cohort, family, if(entry_day > 0, entry_day, -1) AS entered, coalesce(competing_day, days) AS until,
        CASE WHEN happened THEN 'event' WHEN competing_day IS NOT NULL THEN 'competing' ELSE 'censored' END AS outcome,
        if(outcome = 'censored' OR last_waiting_day IS NULL, until, last_waiting_day) AS since, count(*) AS weight
    FROM with_optional_columns WHERE entered < until GROUP BY ALL
),
groups AS (
    SELECT cohort, family, sum(weight)::BIGINT AS total,
        sum(weight) FILTER (outcome <> 'censored' AND until > 0)
            / sum(weight * ((since + until) / 2 - greatest(entered, 0))) AS rate
    FROM intervals GROUP BY cohort, family
),
grid AS (
    SELECT *, lag(days, 1, -1) OVER (PARTITION BY cohort, family ORDER BY days) AS previous_days
    FROM (SELECT DISTINCT cohort, family, unnest([entered, since, until]) AS days FROM intervals)
),
exposures AS (
    SELECT grid.cohort, grid.family, days, total, weight, outcome, days = until AS is_last,
        weight * still_to_come(previous_days - since, until - since, rate) AS present,
        present - if(is_last, 0, weight * still_to_come(days - since, until - since, rate)) AS leaving
    FROM grid
    JOIN groups ON (groups.cohort, groups.family) IS NOT DISTINCT FROM (grid.cohort, grid.family)
    JOIN intervals ON (intervals.cohort, intervals.family) IS NOT DISTINCT FROM (grid.cohort, grid.family)
    WHERE entered < days AND days <= until
)
SELECT cohort, family, days, sum(weight)::BIGINT AS at_risk,
    sum(if(is_last AND outcome = 'event', weight, 0))::BIGINT AS n,
    sum(if(is_last AND outcome = 'competing', weight, 0))::BIGINT AS competing,
    sum(if(is_last AND outcome = 'censored', weight, 0))::BIGINT AS censored, total,
    sum(present) AS expected_at_risk, sum(if(outcome = 'event', leaving, 0)) AS expected_n,
    sum(if(outcome = 'competing', leaving, 0)) AS expected_competing
FROM exposures GROUP BY cohort, family, days, total;

-- For a table like `waits`, given by name: by `cohort`, `family` and `days`, those `at_risk`, the `n` to whom it
-- happened, those `censored`, their `total`, and the [estimated](history.md#lifetimes-and-time-to-ready) share to whom
-- it has not happened (`waiting`), with its 95% band from `low` to `high` and its `std_error`. Those that ended
-- without it (`competing`) stay in that share
CREATE MACRO main.kaplan_meier(periods) AS TABLE WITH hazards AS (
    SELECT *, expected_n / expected_at_risk AS hazard,
        least(1, (expected_n + expected_competing) / expected_at_risk) AS any_hazard
    FROM life_table(periods) WHERE expected_at_risk > 0
),
survival AS (
    SELECT *, coalesce(product(1 - any_hazard) OVER (
        PARTITION BY cohort, family ORDER BY days ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), 1) AS remaining
    FROM hazards
),
-- Aalen-Johansen, and the terms of its variance by the delta method. With no competing end these are Kaplan-Meier's
-- estimate and Greenwood's variance.
incidences AS (
    SELECT *, least(1, sum(remaining * hazard) OVER (PARTITION BY cohort, family ORDER BY days)) AS incidence,
        remaining ^ 2 * hazard * (1 - hazard) / expected_at_risk AS own_term,
        remaining * hazard / expected_at_risk AS cross_term,
        if(any_hazard < 1, any_hazard / (1 - any_hazard) / expected_at_risk, 0) AS greenwood_term
    FROM survival
),
variances AS (
    SELECT *, round(1 - incidence, 6) AS waiting,
        sum(own_term + 2 * incidence * cross_term + incidence ^ 2 * greenwood_term) OVER so_far
            - 2 * incidence * sum(cross_term + incidence * greenwood_term) OVER so_far
            + incidence ^ 2 * sum(greenwood_term) OVER so_far AS variance,
        -- The size of a plain sample that is as precise. A share of 0 or 1 has no variance to tell it by.
        CASE WHEN waiting NOT IN (0, 1) AND variance > 0 THEN incidence * (1 - incidence) / variance
            WHEN remaining > 0 THEN expected_at_risk / remaining ELSE at_risk END AS effective_size
    FROM incidences WINDOW so_far AS (PARTITION BY cohort, family ORDER BY days)
)
SELECT cohort, family, days, at_risk, n, censored, total, waiting,
    abs(wilson((1 - incidence) * effective_size, effective_size, -1)) AS low,
    wilson((1 - incidence) * effective_size, effective_size, 1) AS high,
    round(sqrt(greatest(variance, 0)), 6) AS std_error, competing
FROM variances WHERE n + competing + censored > 0;
