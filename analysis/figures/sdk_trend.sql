-- How has readiness moved among the servers that began on each SDK?
-- scans: all
-- note: Of the open servers. Each stays with the first SDK that it showed, or else an upgrade would take it out of its line.
SELECT family, later.scan_id, started, count(*) FILTER (readiness = 'ready') AS ready, count(*) AS total,
    ratio(ready, total) AS share
FROM spells JOIN first_sdks USING (server_id) JOIN scan_steps AS later ON step BETWEEN first_step AND last_step
WHERE access = 'open'
GROUP BY family, later.scan_id, started
ORDER BY family, started, later.scan_id
