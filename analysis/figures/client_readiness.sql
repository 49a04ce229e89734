-- How many endpoints that are ready for $revision still fail a modern client?
-- note: To fail is to lose tools or not to connect. Under `any`, an endpoint is unknown if no modern client is known to
-- note: fail with it, and the outcome of one is unknown.
WITH outcomes AS (
    SELECT endpoint_id, client, outcome IN ('loses_tools', 'cannot_connect') AS fails, outcome = 'unknown' AS is_unknown
    FROM compatibility SEMI JOIN (FROM endpoints WHERE readiness = 'ready') USING (scan_id, endpoint_id)
    WHERE is_modern_client(client)
)
SELECT client, count(*) FILTER (fails) AS n, count(*) AS total, ratio(n, total) AS share,
    count(*) FILTER (is_unknown AND NOT fails) AS "unknown"
FROM (
    FROM outcomes
    UNION ALL SELECT endpoint_id, 'any', bool_or(fails), bool_or(is_unknown) FROM outcomes GROUP BY endpoint_id
)
GROUP BY client
ORDER BY client <> 'any', n DESC, client
