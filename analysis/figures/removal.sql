-- Who would break if clients dropped a deprecated feature today?
-- note: `offering` have the feature. `n` of those have nothing in its place, and for `unknown` more that cannot be told.
-- note: A successor to logging cannot be seen from outside. An old URL has a successor if another URL of its entry has.
-- note: A row that is `by_host` counts hosts, from published totals: at least `n` would break, and at most `n + unknown`.
SELECT feature, offering, n, total, ratio(n, total) AS share, "unknown", by_host
FROM removal_counts
ORDER BY n DESC, feature
