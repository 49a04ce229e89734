-- How ready are the open endpoints for each revision that the scan asked in?
SELECT revision, count(*) FILTER (readiness = 'ready') AS ready,
    count(*) FILTER (readiness = 'not_ready') AS not_ready, count(*) FILTER (readiness = 'unknown') AS "unknown",
    count(*) AS total, ratio(ready, total) AS share, count(*) FILTER (readiness = 'ahead') AS ahead
FROM readiness SEMI JOIN (FROM endpoints WHERE access = 'open') USING (endpoint_id)
GROUP BY revision
ORDER BY revision
