-- How much of MCP authorization do the endpoints behind a wall offer? A total counts those where it could be told.
-- guarded: SELECT measure, sum(hosts) FILTER (outcome = 'yes')::BIGINT AS n, sum(hosts)::BIGINT AS total,
-- guarded:     ratio(n, total) AS share, NULL AS not_measured
-- guarded: FROM withheld_endpoints GROUP BY measure ORDER BY list_position([
-- guarded:     'uses_oauth', 'resource_metadata', 'resource_exact', 'issuer_metadata', 'pkce_s256', 'client_id_documents'
-- guarded: ], measure) NULLS LAST
WITH walled AS (
    SELECT uses_oauth, resource_metadata, resource_match = 'exact' AS resource_exact,
        CASE WHEN uses_oauth THEN issuer_metadata END AS issuer_metadata,
        pkce_s256, client_id_documents, dynamic_registration
    FROM endpoints WHERE access = 'auth_required'
)
SELECT measure, count(*) FILTER (offered) AS n, count(*) AS total, ratio(n, total) AS share,
    (SELECT count(*) FROM walled) - total AS not_measured
FROM (UNPIVOT walled ON COLUMNS(*) INTO NAME measure VALUE offered)
GROUP BY measure
ORDER BY list_position([
    'uses_oauth', 'resource_metadata', 'resource_exact', 'issuer_metadata', 'pkce_s256', 'client_id_documents'
], measure) NULLS LAST
