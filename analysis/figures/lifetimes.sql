-- How long do servers live?
-- scans: all
-- note: A Kaplan-Meier estimate over the servers that ever answered. One that is dead but still listed has ended.
-- note: Those `already_there` are older than their `days`, by an unknown time.
SELECT cohort, days, at_risk, n, censored, total, waiting AS share
FROM kaplan_meier(lifespans)
ORDER BY cohort DESC, days
