-- Do open servers speak the transport that their listing declares?
SELECT declared_transport AS declared, transport AS observed, count(*) AS n,
    (sum(count(*)) OVER (PARTITION BY declared_transport))::BIGINT AS total, ratio(n, total) AS share
FROM listings JOIN endpoints USING (endpoint_id)
WHERE access = 'open' AND declared_transport IS NOT NULL
GROUP BY declared_transport, transport
ORDER BY declared DESC, observed DESC
