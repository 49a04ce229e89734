-- How much of the registry do the largest hosts, domains and publishers hold?
WITH ranked AS (
    SELECT unit, count(*) AS size, row_number() OVER (PARTITION BY unit ORDER BY count(*) DESC) AS position
    FROM (UNPIVOT (SELECT host, domain, publisher FROM included) ON COLUMNS(*) INTO NAME unit VALUE member_of)
    GROUP BY unit, member_of
)
SELECT unit, top, (sum(size) FILTER (position <= top))::BIGINT AS n, sum(size)::BIGINT AS total,
    ratio(n, total) AS share, count(*) AS "groups"
FROM ranked JOIN unit_names USING (unit), (VALUES (1), (10), (100)) AS tops (top)
GROUP BY place, unit, top
ORDER BY place, top
