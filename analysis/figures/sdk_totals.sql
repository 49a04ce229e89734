-- How ready are the open endpoints on each SDK, over all its generations?
SELECT coalesce(sdk_product(sdk_family), 'unrecognised') AS sdk, count(*) FILTER (readiness = 'ready') AS ready,
    count(*) FILTER (readiness = 'not_ready') AS not_ready, count(*) FILTER (readiness = 'unknown') AS "unknown",
    count(*) AS total, ratio(ready, total) AS share, count(*) FILTER (readiness = 'ahead') AS ahead
FROM endpoints WHERE access = 'open'
GROUP BY sdk
ORDER BY total DESC, sdk
