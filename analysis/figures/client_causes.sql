-- Why do clients fail, and why is an outcome unknown?
-- note: An endpoint counts once under each cause that is the first obstacle for some client of that `basis`.
-- note: `kind` is `flaw`, `era` (they share no revision) or `doubt`. A `documented` client was never run.
SELECT basis, CASE WHEN outcome = 'unknown' THEN 'doubt' WHEN is_era_cause(cause) THEN 'era' ELSE 'flaw' END AS kind,
    cause, count(DISTINCT endpoint_id) AS n, any_value(open_endpoints) AS total, ratio(n, total) AS share,
    count(DISTINCT host) AS hosts, list_sort(list(DISTINCT client)) AS clients
FROM compatibility JOIN (SELECT scan_id, client, basis FROM clients) USING (scan_id, client)
JOIN (SELECT scan_id, endpoint_id, host FROM endpoints) USING (scan_id, endpoint_id) JOIN sizes USING (scan_id)
WHERE outcome <> 'works'
GROUP BY basis, kind, cause
ORDER BY basis DESC, n DESC, cause
