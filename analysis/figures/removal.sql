-- Who would break if clients dropped a deprecated feature today?
-- note: `offering` have the feature, and `n` of those show no sign of its successor. Logging's cannot be seen from outside.
-- note: One on HTTP+SSE has a successor if its entry also lists an open endpoint on Streamable HTTP.
-- rows: public
WITH with_new_transport AS (
    SELECT endpoint_id FROM listings WHERE name IN (
        SELECT name FROM listings JOIN endpoints USING (endpoint_id) WHERE access = 'open' AND transport = 'streamable_http'
    )
),
judged AS (
    SELECT feature, present, CASE
        WHEN feature IN ('handshake', 'session') THEN era IN ('modern', 'dual')
        WHEN feature = 'transport.http_sse' THEN endpoint_id IN (FROM with_new_transport)
        WHEN feature = 'capability.tasks' THEN list_contains(extensions, 'io.modelcontextprotocol/tasks')
    END AS has_successor
    FROM features JOIN feature_catalogue USING (scan_id, feature) JOIN endpoints USING (endpoint_id)
    WHERE status = 'deprecated'
)
SELECT feature, count(*) FILTER (present) AS offering, count(*) FILTER (present AND has_successor IS NOT TRUE) AS n,
    count(*) AS total, ratio(n, total) AS share
FROM judged
GROUP BY feature
ORDER BY n DESC, feature
