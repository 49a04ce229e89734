-- What would move the number? Each endpoint that is not ready counts under the first change that fits it.
WITH open AS (
    SELECT 1 / count(*) OVER (PARTITION BY host) AS host_weight,
        CASE
            WHEN readiness <> 'not_ready' THEN NULL
            -- Every modern server speaks the first modern revision, or a draft of it.
            WHEN era IN ('modern', 'dual') AND ('$revision' = '2026-07-28' OR protocol_version >= '$revision')
                THEN 'finish'
            WHEN sdk_family IS NOT NULL THEN sdk_family
            WHEN host IN (SELECT host FROM largest_host) THEN 'largest_host'
            ELSE 'other'
        END AS lever
    FROM endpoints WHERE access = 'open'
)
SELECT lever, count(*) AS n, any_value(open_endpoints) AS total, ratio(n, total) AS share,
    round(sum(host_weight), 6) AS hosts, any_value(open_hosts) AS total_hosts,
    ratio(hosts, total_hosts) AS host_share
FROM open, sizes WHERE lever IS NOT NULL
GROUP BY lever
ORDER BY n DESC, lever
