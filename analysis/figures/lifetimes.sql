-- How long do servers live?
-- scans: all
-- note: An estimate over the servers that ever answered, each from its first answer, with a 95% band from `low` to `high`.
-- note: An end lies between the last answer and the scan that shows it. One that is dead but still listed has ended.
-- note: Those `already_there` are older than their `days`, by an unknown time.
SELECT cohort, days, at_risk, n, censored, total, waiting AS share, low, high
FROM kaplan_meier(lifespans)
ORDER BY cohort DESC, days
