-- Is it getting safer to drop each deprecated feature?
-- scans: all
-- note: `n` have the feature and nothing in its place. `high` is the share if those that are `unknown` have nothing either.
-- note: A row that is `by_host` counts hosts, from published totals. A quick scan sees too little, and has no rows.
SELECT feature, scan_id, started, is_sample, n, total, ratio(n, total) AS share, "unknown",
    ratio(n + "unknown", total) AS high, by_host,
    CASE WHEN is_sample THEN wilson(n, total, -1) END AS wilson_low,
    CASE WHEN is_sample THEN wilson(n, total, 1) END AS wilson_high
FROM removal_counts JOIN scan_steps USING (scan_id)
WHERE depth <> 'quick'
ORDER BY started_at, scan_id, feature
