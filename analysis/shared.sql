-- What several figures build on.

CREATE MACRO ratio(part, whole) AS round(part / nullif(whole, 0), 6);

-- One end of the 95% Wilson interval: side is -1 or 1.
CREATE MACRO wilson(part, whole, side) AS round(
    (part + 1.959964 ^ 2 / 2 + side * 1.959964 * sqrt(part * (whole - part) / nullif(whole, 0) + 1.959964 ^ 2 / 4))
    / (whole + 1.959964 ^ 2), 6);

-- Sizes of hosts leave out whoever opted out, as an export does.
CREATE VIEW included AS SELECT * FROM endpoints WHERE access_reason <> 'opted_out';

CREATE VIEW largest_host AS
SELECT host FROM included GROUP BY host ORDER BY count(*) DESC, host LIMIT 1;

CREATE VIEW sizes AS
SELECT count(*) AS all_endpoints, count(*) FILTER (access = 'open') AS open_endpoints,
    count(DISTINCT host) FILTER (access = 'open') AS open_hosts,
    count(*) FILTER (readiness = 'not_ready') AS not_ready_endpoints
FROM endpoints;

CREATE VIEW unit_names AS
SELECT * FROM (VALUES
    (1, 'endpoint'), (2, 'host'), (3, 'domain'), (4, 'publisher'), (5, 'entry'), (6, 'without_largest_host')
) AS names (place, unit);

-- Each endpoint once in each unit that averages over its members.
CREATE VIEW members AS
SELECT unit, member_of, access, readiness, era, protocol_version, transport
FROM (
    UNPIVOT (
        SELECT access, readiness, era, protocol_version, transport, endpoint_id AS endpoint, host, domain, publisher,
            CASE WHEN host NOT IN (FROM largest_host) THEN endpoint_id END AS without_largest_host
        FROM endpoints
    ) ON endpoint, host, domain, publisher, without_largest_host INTO NAME unit VALUE member_of
);
