-- How are the registry's active entries offered: remotely, as packages to run locally, both or neither?
-- counts: the whole source
-- counts: opt-outs
SELECT distribution, count(*) AS n, (sum(count(*)) OVER ())::BIGINT AS total, ratio(n, total) AS share
FROM entries WHERE status = 'active'
GROUP BY distribution
ORDER BY n DESC, distribution
