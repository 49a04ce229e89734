-- How often do tools change, how, and how often under an unchanged version?
-- scans: all
-- note: `total` counts the lists of tools that were read after an earlier one of the same server, and `n` those with the change.
-- note: Of those `n`, `version_known` have a version to compare, and `same_version` kept it. `changes` counts each tool and class.
-- note: A server that flips back and forth is in `n` each time. `servers` counts it once, of the `all_servers` in `total`.
WITH compared_totals AS (SELECT coalesce(sum(lists), 0)::BIGINT AS total, count(*) AS all_servers FROM compared_lists),
changed_lists AS (
    SELECT server_id, coalesce(change, 'any') AS change, any_value(version_changed) AS version_changed,
        bool_or(confirmed) AS is_confirmed, count(*) AS changes
    FROM tool_changes GROUP BY scan_id, server_id, ROLLUP (tool_changes.change)
)
SELECT change, sum(changes)::BIGINT AS changes, count(*) AS n, total, ratio(n, total) AS share,
    count(*) FILTER (NOT version_changed) AS same_version, count(version_changed) AS version_known,
    ratio(same_version, version_known) AS same_version_share, count(*) FILTER (is_confirmed) AS confirmed,
    count(DISTINCT server_id) AS servers, all_servers, ratio(servers, all_servers) AS server_share
FROM changed_lists, compared_totals
GROUP BY change, total, all_servers
ORDER BY change <> 'any', n DESC, change
