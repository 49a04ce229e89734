-- Of the endpoints on which each feature could be observed, how many declare or show it?
SELECT feature, status, earliest_removal::VARCHAR AS earliest_removal, count(*) FILTER (present) AS n, count(*) AS total,
    ratio(n, total) AS share
FROM features JOIN feature_catalogue USING (scan_id, feature)
GROUP BY feature, status, earliest_removal
ORDER BY feature
