-- Which rules stand in the way of the endpoints that are not ready?
SELECT rule, count(*) AS n, any_value(not_ready_endpoints) AS total, ratio(n, total) AS share
FROM (SELECT unnest(blockers) AS rule FROM endpoints WHERE readiness = 'not_ready'), sizes
GROUP BY rule
ORDER BY n DESC, rule
