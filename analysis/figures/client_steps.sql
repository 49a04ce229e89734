-- What does a client gain and lose by each step from the old handshake to none?
-- note: An endpoint is gained or lost if the client works with it on one side of the step, and fails on the other.
-- note: It is `unknown` if the outcome on either side is. `by_era` counts the failures for want of a common revision.
WITH sides AS (
    SELECT step, "before", "after", if(old.outcome = 'works', new.cause, old.cause) AS cause, CASE
        WHEN 'unknown' IN (old.outcome, new.outcome) THEN 'unknown'
        WHEN (old.outcome = 'works') = (new.outcome = 'works') THEN 'same'
        WHEN new.outcome = 'works' THEN 'gained' ELSE 'lost' END AS change
    FROM (VALUES (1, 'typescript-2', 'typescript-2-auto'), (2, 'typescript-2-auto', 'modern-only'))
        AS steps (step, "before", "after")
    JOIN compatibility AS old ON old.client = "before"
    JOIN compatibility AS new ON (new.scan_id, new.endpoint_id, new.client) = (old.scan_id, old.endpoint_id, "after")
)
SELECT step, "before", "after", count(*) AS total,
    count(*) FILTER (change = 'gained') AS gained,
    count(*) FILTER (change = 'gained' AND is_era_cause(cause)) AS gained_by_era,
    count(*) FILTER (change = 'lost') AS lost,
    count(*) FILTER (change = 'lost' AND is_era_cause(cause)) AS lost_by_era,
    count(*) FILTER (change = 'same') AS same, count(*) FILTER (change = 'unknown') AS "unknown"
FROM sides
GROUP BY step, "before", "after"
ORDER BY step
