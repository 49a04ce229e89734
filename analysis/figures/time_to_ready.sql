-- How long is it from first seen to ready, by the SDK that a server began on?
-- scans: all
-- note: An estimate over the servers whose readiness was ever decided, with a 95% band from `low` to `high`.
-- note: Those still waiting count for as long as they were watched, and those that `ended` first never become ready.
-- note: One that was ready when first seen counts at day 0. Those `already_there` have waited longer than their `days`.
WITH by_sdk_and_all AS (SELECT * REPLACE (unnest([family, 'all']) AS family) FROM waits)
SELECT cohort, family, days, at_risk, n, censored, total, round(1 - waiting, 6) AS share,
    round(1 - curve.high, 6) AS low, round(1 - curve.low, 6) AS high, competing AS ended
FROM kaplan_meier(by_sdk_and_all) AS curve
ORDER BY cohort DESC, family <> 'all', family, days
