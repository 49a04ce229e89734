-- Who fails each rule?
-- note: `total` counts the endpoints on which it was decided. Origin and authorization rules are never split by SDK.
-- note: `open_n` are the failures among the `open_endpoints`, which also counts those that the rule does not apply to.
-- rows: public
SELECT rule, coalesce(family, 'all') AS family, count(*) FILTER (outcome = 'fail') AS n,
    count(*) FILTER (outcome IN ('pass', 'fail')) AS total, ratio(n, total) AS share, count(*) - total AS undecided,
    count(*) FILTER (outcome = 'fail' AND access = 'open') AS open_n, any_value(sizes.open_endpoints) AS open_endpoints
FROM builtin_findings JOIN sizes USING (scan_id)
JOIN (SELECT endpoint_id, access, coalesce(sdk_family, 'unrecognised') AS family FROM endpoints) AS built USING (endpoint_id)
GROUP BY rule, ROLLUP (built.family)
QUALIFY built.family IS NULL OR max(n) OVER (PARTITION BY rule) > 0
ORDER BY rule, built.family IS NOT NULL, n DESC, built.family
