-- How much could not be measured, and how much of that was our own doing?
-- counts: opt-outs
-- reveals: attempts
WITH measures AS (
    SELECT 1 AS place, 'readiness_unknown' AS measure, count(*) FILTER (readiness = 'unknown') AS n, count(*) AS total
    FROM endpoints WHERE access = 'open'
    UNION ALL SELECT 2, 'lists_truncated', count(*) FILTER (lists_truncated), count(*) FROM endpoints WHERE access = 'open'
    UNION ALL SELECT 3, 'tried_twice', count(*) FILTER (attempts > 1), count(*) FROM endpoints
        HAVING count(attempts) = count(*)  -- a private column
    UNION ALL SELECT 4, 'opted_out', count(*) FILTER (access_reason = 'opted_out'), count(*) FROM endpoints
    UNION ALL SELECT 5, 'given_up', count(*) FILTER (access_reason = 'host_gave_up'), count(*) FROM endpoints
    UNION ALL SELECT 6, 'our_fault', count(*) FILTER (access_reason IN ('scanner_error', 'scanner_outage', 'no_ipv6')),
        count(*) FROM endpoints
    UNION ALL SELECT 7, 'inconclusive', count(*) FILTER (outcome = 'inconclusive'), count(*) FROM builtin_findings
    UNION ALL SELECT 8, 'not_probed', count(*) FILTER (outcome = 'not_probed'), count(*) FROM builtin_findings
    UNION ALL SELECT 9, 'rule_errors', count(*) FILTER (outcome = 'error'), count(*) FROM builtin_findings
)
SELECT measure, n, total, ratio(n, total) AS share FROM measures ORDER BY place
