-- What share of the changes does the next observation undo?
-- scans: all
-- note: A total counts the events that have a next observation; the others are `waiting`. A further change is no undoing.
-- note: Events about clients are left out, since one change in a server makes several.
WITH judged AS (
    SELECT event, confirmed, NOT confirmed AND (
        "before" IS NULL
        OR "before" = lead("after") OVER (PARTITION BY server_id, event ORDER BY started_at, scan_id)
    ) AS is_undone
    FROM events JOIN scans USING (scan_id) WHERE NOT starts_with(event, 'client:')
)
SELECT coalesce(event, 'all') AS event, count(*) FILTER (is_undone) AS n, count(confirmed) AS total,
    ratio(n, total) AS share, count(*) - total AS waiting
FROM judged
GROUP BY ROLLUP (judged.event)
HAVING count(*) > 0
ORDER BY judged.event NULLS FIRST
