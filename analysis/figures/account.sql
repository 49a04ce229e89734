-- What did we find at each listed endpoint?
-- counts: opt-outs
-- note: An open endpoint counts under its readiness for $revision, and any other under its access. Each counts once.
WITH classes (place, class) AS (VALUES
    (1, 'ready'), (2, 'ahead'), (3, 'not_ready'), (4, 'unknown'), (5, 'auth_required'),
    (6, 'blocked'), (7, 'not_mcp'), (8, 'unreachable'), (9, 'not_probed')
)
SELECT class, place <= 4 AS is_open, count(endpoint_id) AS n, (sum(count(endpoint_id)) OVER ())::BIGINT AS total,
    ratio(n, total) AS share
FROM classes LEFT JOIN endpoints ON class = if(access = 'open', readiness, access)
GROUP BY place, class
ORDER BY place
