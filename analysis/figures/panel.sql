-- How has readiness moved in a fixed panel, whose denominator cannot?
-- scans: all
-- note: The panel is the servers that are open in both scans: each scan and the previous one, or each and the first.
WITH counted AS (
    SELECT base, scan_id, count(*) AS total, count(*) FILTER ("before".readiness = 'ready') AS ready_before,
        count(*) FILTER ("after".readiness = 'ready') AS ready
    FROM spell_pairs JOIN scan_steps ON step BETWEEN first_step AND last_step
    WHERE "before".access = 'open' AND "after".access = 'open'
    GROUP BY base, scan_id
)
SELECT base, scan_id, started, base_id, coalesce(total, 0) AS total, coalesce(ready_before, 0) AS ready_before,
    coalesce(ready, 0) AS ready, ratio(ready_before, total) AS share_before, ratio(ready, total) AS share
FROM scan_pairs LEFT JOIN counted USING (base, scan_id)
ORDER BY base DESC, started, scan_id
