-- What share of the open servers is ready for $revision, in each unit of counting?
-- note: `low` and `high` count the undecided each way, among the open. The bounds with walls do so for the walled too.
WITH per_group AS (
    -- A group counts once, by the mean of its open endpoints. Its walled share is of those open or walled.
    SELECT unit,
        avg((readiness = 'ready')::INT) FILTER (access = 'open') AS ready,
        avg((readiness = 'not_ready')::INT) FILTER (access = 'open') AS not_ready,
        avg((readiness = 'unknown')::INT) FILTER (access = 'open') AS undecided,
        avg((readiness = 'ahead')::INT) FILTER (access = 'open') AS ahead,
        avg((access = 'auth_required')::INT) AS walled,
        avg((access = 'open' AND readiness = 'ready')::INT) AS at_least,
        avg((access <> 'open' OR readiness IN ('ready', 'unknown'))::INT) AS at_most
    FROM members WHERE access IN ('open', 'auth_required')
    GROUP BY unit, member_of
    UNION ALL
    -- An entry is ready if any of its remotes is: servers that have moved often still list their old URL.
    SELECT 'entry', (best = 4)::INT, (best = 1)::INT, (best = 2)::INT, (best = 3)::INT, (best IS NULL)::INT,
        coalesce(best = 4, false)::INT, may_be_ready::INT
    FROM (
        SELECT max(list_position(['not_ready', 'unknown', 'ahead', 'ready'], readiness)) FILTER (access = 'open') AS best,
            bool_or(access <> 'open' OR readiness IN ('ready', 'unknown')) AS may_be_ready
        FROM listings JOIN endpoints USING (endpoint_id)
        WHERE name IS NOT NULL AND access IN ('open', 'auth_required')
        GROUP BY name
    )
),
summed AS (
    SELECT place, unit, count(ready) AS total, count(walled) AS open_or_walled,
        coalesce(sum(ready), 0) AS ready, coalesce(sum(not_ready), 0) AS not_ready,
        coalesce(sum(undecided), 0) AS undecided, coalesce(sum(ahead), 0) AS ahead, coalesce(sum(walled), 0) AS walled,
        sum(at_least) AS at_least, sum(at_most) AS at_most
    FROM unit_names LEFT JOIN per_group USING (unit)
    GROUP BY place, unit
)
SELECT unit, round(ready, 6) AS ready, round(not_ready, 6) AS not_ready, round(undecided, 6) AS "unknown", total,
    ratio(ready, total) AS share, ratio(ready, total) AS low, ratio(ready + undecided, total) AS high,
    round(walled, 6) AS walled, open_or_walled, ratio(walled, open_or_walled) AS walled_share,
    CASE WHEN is_sample AND unit = 'endpoint' THEN wilson(ready, total, -1) END AS wilson_low,
    CASE WHEN is_sample AND unit = 'endpoint' THEN wilson(ready, total, 1) END AS wilson_high,
    round(ahead, 6) AS ahead,
    ratio(at_least, open_or_walled) AS low_with_walls, ratio(at_most, open_or_walled) AS high_with_walls
FROM summed, scans
ORDER BY place
