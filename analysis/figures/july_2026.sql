-- How does this scan compare with the one that mcp-spec-check published for 2026-07-12?
-- revision: 2026-07-28
-- guarded: FROM figure WHERE measure <> 'resource_metadata'
-- note: Source: https://github.com/Roee-Tsur/mcp-spec-check, docs/scan-2026-07.md
WITH july (place, measure, july_n, july_total) AS (VALUES
    (1, 'open', 4356, 7849), (2, 'auth_required', 2008, 7849), (3, 'not_mcp', 977, 7849), (4, 'unreachable', 508, 7849),
    (5, 'ready', 1, 4356), (6, 'not_ready', 3956, 4356), (7, 'unknown', 399, 4356), (8, 'resource_metadata', 1524, 2008)
),
counted AS (
    SELECT place, measure, july_n, july_total,
        count(*) FILTER (
            (place <= 4 AND access = measure) OR (access = 'open' AND readiness = measure)
            OR (place = 8 AND access = 'auth_required' AND resource_metadata)
        ) AS n,
        count(access) FILTER (place <= 4 OR access = if(place = 8, 'auth_required', 'open')) AS total
    FROM july LEFT JOIN (FROM endpoints WHERE access <> 'not_probed') ON true
    GROUP BY ALL
)
SELECT measure, n, total, ratio(n, total) AS share, july_n, july_total, ratio(july_n, july_total) AS july_share
FROM counted
ORDER BY place
