-- How many of the open endpoints can each client use?
-- note: `n` counts those that it works with, and `high` is the share if it also works with all that are unknown.
-- note: A `documented` client was never run. A scan that was graded without clients has no rows.
SELECT client, title, version, basis, works AS n, total, ratio(n, total) AS share,
    loses_tools, cannot_connect, "unknown", ratio(n + "unknown", total) AS high, hosts, host_share,
    CASE WHEN is_sample THEN wilson(n, total, -1) END AS wilson_low,
    CASE WHEN is_sample THEN wilson(n, total, 1) END AS wilson_high
FROM client_counts JOIN (SELECT scan_id, is_sample FROM scans) USING (scan_id)
ORDER BY basis DESC, n DESC, client
