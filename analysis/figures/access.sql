-- What share of the listed endpoints can anyone talk to?
-- counts: opt-outs
WITH classes (place, access) AS (VALUES
    (1, 'open'), (2, 'auth_required'), (3, 'blocked'), (4, 'not_mcp'), (5, 'unreachable'), (6, 'not_probed')
),
weighted AS (
    SELECT unit, access, 1 / count(*) OVER (PARTITION BY unit, member_of) AS weight FROM members
    UNION ALL
    -- An entry has the best access of its remotes.
    SELECT 'entry', arg_min(access, place), 1
    FROM listings JOIN endpoints USING (endpoint_id) JOIN classes USING (access)
    WHERE name IS NOT NULL GROUP BY name
),
counted AS (
    SELECT unit_names.place AS unit_place, classes.place, unit, access, coalesce(sum(weight), 0) AS n,
        round(sum(coalesce(sum(weight), 0)) OVER (PARTITION BY unit))::BIGINT AS total
    FROM unit_names CROSS JOIN classes LEFT JOIN weighted USING (unit, access)
    GROUP BY unit_names.place, classes.place, unit, access
)
SELECT unit, access, round(n, 6) AS n, total, ratio(n, total) AS share,
    CASE WHEN is_sample AND unit = 'endpoint' THEN wilson(n, total, -1) END AS wilson_low,
    CASE WHEN is_sample AND unit = 'endpoint' THEN wilson(n, total, 1) END AS wilson_high
FROM counted, scans
ORDER BY unit_place, place
