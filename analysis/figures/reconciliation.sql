-- Why did the count of ready servers move?
-- scans: all
-- note: For each pair of scans, `ready_before` plus the sum of `sign` times `n` is `ready`.
-- note: `undone` counts the upgrades and regressions since the previous scan that the next observation contradicts.
WITH changed AS (
    SELECT base, server_id, first_step, last_step, "before".standing AS was, "after".standing AS now,
        (now IS NOT DISTINCT FROM 'ready')::INT - (was IS NOT DISTINCT FROM 'ready')::INT AS sign
    FROM spell_pairs WHERE sign <> 0
),
pairs AS (
    SELECT base, pair.scan_id, new.step,
        if(old.is_census AND NOT new.is_sample, 'unlisted', 'unobserved') AS absent_before,
        if(new.is_census, 'unlisted', 'unobserved') AS absent_after
    FROM scan_pairs AS pair
    JOIN scan_steps AS old ON old.scan_id = base_id JOIN scan_steps AS new ON new.scan_id = pair.scan_id
),
counted AS (
    SELECT base, scan_id, sign, if(sign > 0, coalesce(was, absent_before), coalesce(now, absent_after)) AS other,
        count(*) AS n, count(*) FILTER (NOT confirmed) AS undone
    FROM (SELECT *, unnest(range(first_step, last_step + 1)) AS step FROM changed) JOIN pairs USING (base, step)
    LEFT JOIN (SELECT scan_id, server_id, confirmed FROM events WHERE event = 'readiness') USING (scan_id, server_id)
    GROUP BY base, scan_id, sign, other
)
SELECT base, pair.scan_id, started, base_id, coalesce(old.ready, 0) AS ready_before, coalesce(new.ready, 0) AS ready,
    term, sign, coalesce(n, 0) AS n,
    CASE WHEN base = 'previous' AND other = 'not_ready' THEN coalesce(undone, 0) END AS undone
FROM scan_pairs AS pair CROSS JOIN ready_terms
LEFT JOIN counted USING (base, scan_id, sign, other)
LEFT JOIN scan_counts AS old ON old.scan_id = base_id
LEFT JOIN scan_counts AS new ON new.scan_id = pair.scan_id
ORDER BY base DESC, started, pair.scan_id, place
