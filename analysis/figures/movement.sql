-- Who moved between classes, among the servers in both of the last two scans?
-- scans: all
-- note: Arrivals and departures stand apart, and so do those that a sample or a partial scan lacks.
WITH last_two AS (SELECT previous_id AS base_id, scan_id FROM scan_steps ORDER BY started_at DESC, scan_id DESC LIMIT 1)
SELECT * FROM movement_in(last_two)
