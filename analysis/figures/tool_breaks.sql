-- How many servers broke or removed a tool?
-- scans: all
-- note: Of the servers whose tools were read twice or more. Each counts once, however often it flips back and forth.
-- note: It is `confirmed` if the next list agreed with any of its breaks, else `unconfirmed` if one disagreed, else `waiting`.
-- note: Of those `n`, `version_known` have a version to compare, and `same_version` kept it through such a break.
WITH broken AS (
    SELECT server_id, confirmed, bool_or(NOT version_changed) AS kept_version
    FROM tool_changes WHERE change IN ('breaking', 'removed') GROUP BY server_id, confirmed
    QUALIFY row_number() OVER (PARTITION BY server_id ORDER BY confirmed DESC NULLS LAST) = 1
)
SELECT status, count(server_id) AS n, total, ratio(n, total) AS share,
    count(*) FILTER (kept_version) AS same_version, count(kept_version) AS version_known,
    ratio(same_version, version_known) AS same_version_share
FROM (VALUES (1, 'confirmed', true), (2, 'waiting', NULL), (3, 'unconfirmed', false)) AS statuses (place, status, agrees)
CROSS JOIN (SELECT count(*) AS total FROM compared_lists)
LEFT JOIN broken ON confirmed IS NOT DISTINCT FROM agrees
WHERE total > 0
GROUP BY place, status, total
ORDER BY place
