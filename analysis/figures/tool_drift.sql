-- How often do tools change, how, and how often under an unchanged version?
-- scans: all
-- note: `total` counts the lists of tools that were read after an earlier one of the same server, and `n` those with the change.
-- note: Of those `n`, `version_known` have a version to compare, and `same_version` kept it. `changes` counts each tool and class.
WITH lists AS (
    SELECT coalesce(sum(last_step - first_step + 1), 0)::BIGINT - count(DISTINCT server_id) AS total
    FROM spells WHERE access = 'open' AND has_tools
),
changed_lists AS (
    SELECT coalesce(change, 'any') AS change, any_value(version_changed) AS version_changed, count(*) AS changes
    FROM tool_changes GROUP BY scan_id, server_id, ROLLUP (tool_changes.change)
)
SELECT change, sum(changes)::BIGINT AS changes, count(*) AS n, total, ratio(n, total) AS share,
    count(*) FILTER (NOT version_changed) AS same_version, count(version_changed) AS version_known,
    ratio(same_version, version_known) AS same_version_share
FROM changed_lists, lists
GROUP BY change, total
ORDER BY change <> 'any', n DESC, change
