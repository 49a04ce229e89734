-- Which features do the open endpoints declare or use?
WITH offers AS (
    SELECT list_contains(capabilities, 'tools') AS tools, list_contains(capabilities, 'prompts') AS prompts,
        list_contains(capabilities, 'resources') AS resources, list_contains(capabilities, 'completions') AS completions,
        list_contains(capabilities, 'logging') AS logging, list_contains(capabilities, 'tasks') AS tasks,
        uses_session AS sessions, lists_gated AS gated_lists, https
    FROM endpoints WHERE access = 'open'
)
SELECT feature, count(*) FILTER (present) AS n, count(*) AS total, ratio(n, total) AS share
FROM (UNPIVOT offers ON COLUMNS(*) INTO NAME feature VALUE present)
GROUP BY feature
ORDER BY n DESC, feature
