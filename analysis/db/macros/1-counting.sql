-- A share, to six places; null if `whole` is 0
CREATE MACRO main.ratio(part, whole) AS round(part / nullif(whole, 0), 6);

-- One end of a share's 95% Wilson interval; `side` is -1 or 1. For samples alone
CREATE MACRO main.wilson(part, whole, side) AS round(
    (part + 1.959964 ^ 2 / 2
        + side * 1.959964 * sqrt(part * (whole - part) / nullif(whole, 0) + 1.959964 ^ 2 / 4))
    / (whole + 1.959964 ^ 2), 6);

-- Whether an extension id is the MCP project's own. Any other could name its publisher
CREATE MACRO main.is_official_extension(id) AS id IN $official_extensions;

-- The name of the SDK that an `sdk_family` is a generation of. One that this release does not know keeps its id
CREATE MACRO main.sdk_product(family) AS coalesce(MAP $sdk_products[family], family);

-- `endpoints` without those that opted out, as in an export
CREATE VIEW main.included AS SELECT * FROM endpoints WHERE access_reason <> 'opted_out';

-- `findings` without those of your own rules
CREATE VIEW main.builtin_findings AS
SELECT * FROM findings ANTI JOIN (SELECT scan_id, rule FROM rules WHERE own) USING (scan_id, rule);

-- `scan_id`, and the `host` with the most endpoints in that scan
CREATE VIEW main.largest_host AS
SELECT scan_id, host FROM included GROUP BY scan_id, host
QUALIFY row_number() OVER (PARTITION BY scan_id ORDER BY count(*) DESC, host) = 1;

-- Each `scan_id`'s denominators: `all_endpoints`, `open_endpoints`, `open_hosts` and `not_ready_endpoints`
CREATE VIEW main.sizes AS
SELECT scan_id, count(*) AS all_endpoints, count(*) FILTER (access = 'open') AS open_endpoints,
    count(DISTINCT host) FILTER (access = 'open') AS open_hosts,
    count(*) FILTER (readiness = 'not_ready') AS not_ready_endpoints
FROM endpoints GROUP BY scan_id;

-- Each `scan_id`'s endpoints that are `open`, `ready`, `undecided`, `ahead`, `modern`, on `sse` or `walled`; its open
-- `hosts`, and their mean `host_share` that is ready
-- summary: 0
CREATE VIEW main.scan_counts AS WITH per_host AS (
    SELECT scan_id, count(*) FILTER (readiness = 'ready') AS ready,
        count(*) FILTER (access = 'open') AS open, count(*) FILTER (access = 'auth_required') AS walled,
        count(*) FILTER (access = 'open' AND readiness = 'unknown') AS undecided,
        count(*) FILTER (readiness = 'ahead') AS ahead,
        count(*) FILTER (era IN ('modern', 'dual')) AS modern,
        count(*) FILTER (transport = 'http_sse' AND access = 'open') AS sse
    FROM endpoints GROUP BY scan_id, host
)
SELECT scan_id, sum(COLUMNS(* EXCLUDE scan_id))::BIGINT, count(*) FILTER (per_host.open > 0) AS hosts,
    avg(per_host.ready / nullif(per_host.open, 0)) AS host_share
FROM per_host GROUP BY scan_id;

-- For each `scan_id` and `feature` of its catalogue: its `status`, the `total` of endpoints on which it could be
-- observed, and the `n` that have it
-- summary: 0
CREATE VIEW main.feature_counts AS
SELECT scan_id, feature, status, n, total FROM (
    SELECT scan_id, feature, count(*) FILTER (present) AS n, count(*) AS total
    FROM features GROUP BY scan_id, feature
) JOIN feature_catalogue USING (scan_id, feature);

-- Each `unit` of counting, and its `place` in the report
CREATE VIEW main.unit_names AS SELECT * FROM (VALUES
    (1, 'endpoint'), (2, 'host'), (3, 'domain'), (4, 'publisher'), (5, 'entry'), (6, 'without_largest_host')
) AS names (place, unit);

-- Each endpoint of a `scan_id` once in each `unit` that averages over groups, with its group (`member_of`), `access`,
-- `readiness`, `era`, `protocol_version` and `transport`
CREATE VIEW main.members AS
SELECT scan_id, unit, member_of, access, readiness, era, protocol_version, transport
FROM (
    UNPIVOT (
        SELECT scan_id, access, readiness, era, protocol_version, transport, endpoint_id AS endpoint,
            endpoints.host, domain, publisher,
            CASE WHEN endpoints.host IS DISTINCT FROM largest.host THEN endpoint_id END
                AS without_largest_host
        FROM endpoints LEFT JOIN largest_host AS largest USING (scan_id)
    ) ON endpoint, host, domain, publisher, without_largest_host INTO NAME unit VALUE member_of
);
