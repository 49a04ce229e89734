-- Which era, version and transport do the open servers speak?
WITH weighted AS (
    SELECT unit, 1 / count(*) OVER (PARTITION BY unit, member_of) AS weight,
        coalesce(era, 'undetermined') AS era, coalesce(protocol_version, 'undetermined') AS version,
        coalesce(transport, 'undetermined') AS transport
    FROM members WHERE access = 'open' AND unit IN ('endpoint', 'host')
)
SELECT dimension, unit, value, round(sum(weight), 6) AS n,
    round(sum(sum(weight)) OVER (PARTITION BY dimension, unit))::BIGINT AS total, ratio(n, total) AS share
FROM (UNPIVOT weighted ON era, version, transport INTO NAME dimension VALUE value)
GROUP BY dimension, unit, value
ORDER BY dimension, unit, value = 'undetermined', value = 'legacy', value DESC
