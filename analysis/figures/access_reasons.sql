-- Why are the other endpoints not open?
-- counts: opt-outs
SELECT access, access_reason AS reason, count(*) AS n, any_value(all_endpoints) AS total, ratio(n, total) AS share
FROM endpoints, sizes
WHERE access <> 'open'
GROUP BY access, access_reason
ORDER BY n DESC, reason
