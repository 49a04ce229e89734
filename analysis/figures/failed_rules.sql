-- Which rules fail most often, among the endpoints on which they were decided?
SELECT rule, level, count(*) FILTER (outcome = 'fail') AS n, count(*) FILTER (outcome IN ('pass', 'fail')) AS total,
    ratio(n, total) AS share, count(*) - total AS undecided
FROM builtin_findings
GROUP BY rule, level
HAVING n > 0
ORDER BY n DESC, rule, level
