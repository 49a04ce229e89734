-- How have readiness and the share behind walls moved from scan to scan?
-- scans: all
-- note: Shares are of open endpoints; those with walls are of the open and the walled. One scan makes no trend.
SELECT scan_id, started, status, is_sample,
    coalesce(ready, 0) AS ready, coalesce(undecided, 0) AS "unknown", coalesce(total, 0) AS total,
    ratio(ready, total) AS share, coalesce(hosts, 0) AS hosts, round(host_share, 6) AS host_share,
    ratio(modern, total) AS modern_share, ratio(sse, total) AS http_sse_share,
    coalesce(walled, 0) AS walled, ratio(walled, walled + total) AS walled_share,
    coalesce(ahead, 0) AS ahead, depth, marks,
    CASE WHEN is_sample THEN wilson(ready, total, -1) END AS wilson_low,
    CASE WHEN is_sample THEN wilson(ready, total, 1) END AS wilson_high,
    ratio(ready, walled + total) AS low_with_walls, ratio(ready + undecided + walled, walled + total) AS high_with_walls
FROM scan_steps LEFT JOIN (SELECT *, open AS total FROM scan_counts) USING (scan_id)
QUALIFY count(*) OVER () > 1
ORDER BY started_at, scan_id
