-- How many rules were decided on at least one endpoint, and how many of those did any fail?
SELECT count(DISTINCT rule) FILTER (outcome = 'fail') AS n,
    count(DISTINCT rule) FILTER (outcome IN ('pass', 'fail')) AS total, ratio(n, total) AS share
FROM builtin_findings
