-- How has the share of endpoints that declare or show each feature moved?
-- scans: all
-- note: Each share is of the endpoints on which the feature could be observed. It is no measure of use.
-- note: A quick scan reads the lists of some servers only, so it counts for what the opening answer shows.
SELECT feature, counted.status, scan_id, started, is_sample, n, total, ratio(n, total) AS share,
    CASE WHEN is_sample THEN wilson(n, total, -1) END AS wilson_low,
    CASE WHEN is_sample THEN wilson(n, total, 1) END AS wilson_high
FROM feature_counts AS counted JOIN scan_steps USING (scan_id)
WHERE depth <> 'quick' OR split_part(feature, '.', 1) IN ('capability', 'extension', 'transport', 'instructions')
ORDER BY started_at, scan_id, feature
