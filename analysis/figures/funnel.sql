-- How do registry entries become the endpoints that were probed?
-- counts: the whole source
SELECT step, n, funnel[base] AS total, ratio(n, funnel[base]) AS share
FROM (SELECT funnel, unnest(map_keys(funnel)) AS step, unnest(map_values(funnel)) AS n,
        generate_subscripts(map_keys(funnel), 1) AS place FROM scans),
    LATERAL (SELECT CASE
        WHEN step IN ('entries', 'active_latest', 'with_remotes') THEN 'entries'
        WHEN step NOT IN ('hosts', 'malformed_entries', 'latest_deleted') THEN 'remote_urls'
    END AS base)
ORDER BY place
