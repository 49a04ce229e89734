-- How are the registry's active entries offered: remotely, as packages to run locally, both or neither?
-- Of the whole source.
-- Needs what an export withholds.
SELECT distribution, count(*) AS n, (sum(count(*)) OVER ())::BIGINT AS total, ratio(n, total) AS share
FROM entries WHERE status = 'active'
GROUP BY distribution
ORDER BY n DESC, distribution
