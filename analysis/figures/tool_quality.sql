-- How well are tools defined, per tool and with each endpoint counted once?
WITH qualities AS (
    SELECT endpoint_id, description_length > 0 AS described, schemas_valid, schema_dialect = '2020-12' AS dialect_2020_12,
        has_annotations AS annotated, has_output_schema AS output_schema
    FROM tools
),
per_endpoint AS (
    SELECT quality, count(*) FILTER (holds) AS n, count(*) AS total
    FROM (UNPIVOT qualities ON COLUMNS(* EXCLUDE endpoint_id) INTO NAME quality VALUE holds)
    GROUP BY quality, endpoint_id
)
SELECT quality, sum(n)::BIGINT AS n, sum(total)::BIGINT AS total, ratio(sum(n), sum(total)) AS share,
    count(*) AS endpoints, round(avg(per_endpoint.n / per_endpoint.total), 6) AS endpoint_mean
FROM per_endpoint
GROUP BY quality
ORDER BY share DESC, quality
