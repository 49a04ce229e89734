-- Where could a change to tools not be seen?
-- scans: all
-- note: `total` counts each open server once for each scan, and `n` those whose whole list of tools was not read.
-- note: Servers that declare no tools are in neither.
WITH visits AS (
    SELECT server_id, tools_unseen, last_step - first_step + 1 AS scans
    FROM spells WHERE access = 'open' AND tools_unseen IS DISTINCT FROM 'not_offered'
)
SELECT tools_unseen AS reason, sum(scans)::BIGINT AS n, total, ratio(n, total) AS share, count(DISTINCT server_id) AS servers
FROM visits, (SELECT sum(scans)::BIGINT AS total FROM visits)
WHERE tools_unseen IS NOT NULL
GROUP BY reason, total
ORDER BY n DESC, reason
