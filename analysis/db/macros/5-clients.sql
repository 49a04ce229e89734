-- Whether a tested client speaks a modern revision
CREATE MACRO main.is_modern_client(id) AS id IN $modern_clients;

-- Whether a client's failure is a difference of era, and so no flaw of the server
CREATE MACRO main.is_era_cause(id) AS id IN ('no_handshake', 'no_modern_revision');

-- For each `scan_id` and `client`: its `title`, `version` and `basis`; the `total` of open endpoints, and how many have
-- each outcome (`works`, `loses_tools`, `cannot_connect`, `unknown`); their `hosts`, and the mean `host_share` that works
-- summary: 0
CREATE VIEW main.client_counts AS WITH per_host AS (
    SELECT scan_id, client, count(*) AS total, count(*) FILTER (outcome = 'works') AS works,
        count(*) FILTER (outcome = 'loses_tools') AS loses_tools,
        count(*) FILTER (outcome = 'cannot_connect') AS cannot_connect,
        count(*) FILTER (outcome = 'unknown') AS "unknown"
    FROM compatibility JOIN endpoints USING (scan_id, endpoint_id) GROUP BY scan_id, client, host
)
SELECT scan_id, client, title, version, basis,
    coalesce(sum(COLUMNS(['total', 'works', 'loses_tools', 'cannot_connect', 'unknown'])), 0)::BIGINT,
    count(per_host.total) AS hosts, round(avg(per_host.works / per_host.total), 6) AS host_share
FROM clients LEFT JOIN per_host USING (scan_id, client) GROUP BY scan_id, client, title, version, basis;
