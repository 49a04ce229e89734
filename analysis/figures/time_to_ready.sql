-- How long is it from first seen to ready, by the SDK that a server began on?
-- scans: all
-- note: A Kaplan-Meier estimate over the servers whose readiness was ever decided, those still waiting among them.
-- note: One that was ready when first seen counts at day 0. Those `already_there` have waited longer than their `days`.
WITH by_sdk_and_all AS (SELECT cohort, unnest([family, 'all']) AS family, days, happened FROM waits)
SELECT cohort, family, days, at_risk, n, censored, total, round(1 - waiting, 6) AS share
FROM kaplan_meier(by_sdk_and_all)
ORDER BY cohort DESC, family <> 'all', family, days
