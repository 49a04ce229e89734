-- How has the share of open endpoints that each client can use moved?
-- scans: all
-- note: A `documented` client was never run. A scan that was graded without clients has no rows.
-- note: Nor has a quick scan, which reads no legacy server's tools. A new version of a client is among the `marks`.
WITH points AS (
    SELECT counted.*, started_at, started, is_sample, list_filter([
        if(version <> lag(version) OVER line, 'client', NULL),
        if(ruleset_version <> lag(ruleset_version) OVER line, 'ruleset', NULL),
        if(plan_version <> lag(plan_version) OVER line, 'plan', NULL),
        if(timeout <> lag(timeout) OVER line, 'timeout', NULL),
        if(robots <> lag(robots) OVER line, 'robots', NULL),
        if(coalesce(vantage, '') <> lag(coalesce(vantage, '')) OVER line, 'vantage', NULL)
    ], lambda mark: mark IS NOT NULL) AS marks
    FROM client_counts AS counted JOIN scan_steps USING (scan_id)
    WHERE depth <> 'quick'
    WINDOW line AS (PARTITION BY client ORDER BY started_at, scan_id)
)
SELECT client, title, version, basis, scan_id, started, is_sample, works AS n, total, ratio(n, total) AS share,
    loses_tools, cannot_connect, "unknown", ratio(n + "unknown", total) AS high, host_share, marks,
    CASE WHEN is_sample THEN wilson(n, total, -1) END AS wilson_low,
    CASE WHEN is_sample THEN wilson(n, total, 1) END AS wilson_high
FROM points
ORDER BY started_at, scan_id, basis DESC, client
