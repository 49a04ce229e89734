-- Each `scan_id` and `endpoint_id`, and whether it `works_without` the handshake: null if that cannot be told
CREATE VIEW main.handshake_needs AS
SELECT scan_id, endpoint_id, CASE
    WHEN access <> 'open' THEN NULL
    WHEN era = 'legacy' THEN false
    WHEN readiness IN ('ready', 'ahead') OR outcome = 'pass' THEN true
    WHEN era = 'dual' AND outcome = 'fail' THEN false
    END AS works_without
FROM endpoints
LEFT JOIN (SELECT scan_id, endpoint_id, outcome FROM findings WHERE rule = 'modern.served') USING (scan_id, endpoint_id);

-- Each `scan_id`, `endpoint_id` and deprecated `feature` whose successor a scan can see, and whether the endpoint
-- `has_successor`. For a way to connect, it is enough that another URL of its registry entry has it
CREATE VIEW main.successors AS WITH ways_to_connect AS (
    SELECT scan_id, endpoint_id, unnest(['handshake', 'session']) AS feature, works_without AS has_it FROM handshake_needs
    UNION ALL
    SELECT scan_id, endpoint_id, 'transport.http_sse', transport = 'streamable_http' FROM endpoints WHERE access = 'open'
),
by_entry AS (
    SELECT scan_id, endpoint_id, feature, true AS entry_has_it FROM listings JOIN (
        SELECT DISTINCT scan_id, name, feature FROM listings JOIN ways_to_connect USING (scan_id, endpoint_id) WHERE has_it
    ) USING (scan_id, name)
    GROUP BY ALL
)
SELECT scan_id, endpoint_id, feature, coalesce(entry_has_it, has_it) AS has_successor
FROM ways_to_connect LEFT JOIN by_entry USING (scan_id, endpoint_id, feature)
UNION ALL
SELECT scan_id, endpoint_id, 'capability.tasks', list_contains(extensions, 'io.modelcontextprotocol/tasks') FROM endpoints
UNION ALL
SELECT scan_id, endpoint_id, 'auth.dynamic_registration', present FROM features WHERE feature = 'auth.client_id_documents';

-- For each `scan_id` and deprecated `feature`: the `total` of endpoints on which it could be observed, those `offering`
-- it, the `n` of those that have no successor, and those for which that is `unknown`. Published totals of withheld
-- results count hosts (`by_host`), and give only bounds: `n` is the least, and `n` plus `unknown` the most
-- summary: 0
CREATE VIEW main.removal_counts AS WITH counted AS (
    SELECT scan_id, feature, count(*) AS total, count(*) FILTER (present) AS offering,
        count(*) FILTER (present AND NOT has_successor) AS lacking,
        count(*) FILTER (present AND has_successor IS NULL) AS untold, bool_or(endpoint_id IS NULL) AS by_host
    FROM features JOIN feature_catalogue USING (scan_id, feature) LEFT JOIN successors USING (scan_id, endpoint_id, feature)
    WHERE status = 'deprecated'
    GROUP BY scan_id, feature
),
-- Two published totals say which hosts take client ID documents: that of the feature, and that of the rule.
successor_totals AS (
    SELECT scan_id, 'auth.dynamic_registration' AS feature, max(hosts_with) AS hosts_with, max(hosts_without) AS hosts_without
    FROM (
        SELECT scan_id, count(*) FILTER (present) AS hosts_with, count(*) FILTER (NOT present) AS hosts_without
        FROM features WHERE feature = 'auth.client_id_documents' AND endpoint_id IS NULL GROUP BY scan_id
        UNION ALL
        SELECT scan_id, count(*) FILTER (outcome = 'pass'), count(*) FILTER (outcome = 'fail')
        FROM findings WHERE rule = 'auth.cimd' AND endpoint_id IS NULL GROUP BY scan_id
    )
    GROUP BY scan_id
)
SELECT scan_id, feature, total, offering,
    if(hosts_with IS NULL, lacking, greatest(offering + hosts_without - total, 0)) AS n,
    if(hosts_with IS NULL, untold, greatest(least(offering, total - hosts_with) - n, 0)) AS "unknown", by_host
FROM counted LEFT JOIN successor_totals USING (scan_id, feature);
