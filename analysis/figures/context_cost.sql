-- How much of a model's context do a server's tools take?
-- note: Of the open endpoints whose whole list of tools was read, by its size as compact JSON. `median` is of them all.
WITH bands (place, at_least, below) AS (VALUES
    (1, 0, 1000), (2, 1000, 4000), (3, 4000, 16000), (4, 16000, 64000), (5, 64000, 256000), (6, 256000, NULL)
),
listed AS (SELECT catalogue_bytes AS size, tool_count FROM endpoints WHERE access = 'open' AND catalogue_bytes IS NOT NULL),
overall AS (
    SELECT count(*) AS total, quantile_disc(size, 0.5) AS median, quantile_disc(size, 0.9) AS p90,
        quantile_disc(tool_count, 0.5) AS median_tools
    FROM listed
)
SELECT at_least, below, count(size) AS n, total, ratio(n, total) AS share, median, p90, median_tools
FROM bands CROSS JOIN overall LEFT JOIN listed ON size >= at_least AND (size < below OR below IS NULL)
WHERE total > 0
GROUP BY place, at_least, below, total, median, p90, median_tools
ORDER BY place
