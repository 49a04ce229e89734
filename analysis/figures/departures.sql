-- Why do servers leave?
-- scans: all
-- note: Of the servers that are no longer listed, and those that once answered and are now `dead` but still listed.
SELECT if(left_at IS NULL, 'dead', coalesce(left_because, 'unknown')) AS reason, count(*) AS n,
    (sum(count(*)) OVER ())::BIGINT AS total, ratio(n, total) AS share
FROM servers WHERE left_at IS NOT NULL OR (ended_at IS NOT NULL AND last_answered IS NOT NULL)
GROUP BY reason
ORDER BY n DESC, reason
