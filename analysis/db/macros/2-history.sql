-- `scans`, with `started` as text, `is_census` (complete, and no sample), the `previous_id` and `first_id` of its
-- series, a `step` that rises by one along it, and `marks`: what of the method changed since the previous scan
CREATE VIEW main.scan_steps AS
SELECT *, strftime(started_at, '%Y-%m-%d %H:%M:%S') AS started,
    status = 'complete' AND NOT is_sample AS is_census,
    lag(scan_id) OVER line AS previous_id, first_value(scan_id) OVER line AS first_id,
    list_filter([
        if(ruleset_version <> lag(ruleset_version) OVER line, 'ruleset', NULL),
        if(plan_version <> lag(plan_version) OVER line, 'plan', NULL),
        if(depth <> lag(depth) OVER line, 'depth', NULL),
        if(timeout <> lag(timeout) OVER line, 'timeout', NULL),
        if(robots <> lag(robots) OVER line, 'robots', NULL),
        if(coalesce(vantage, '') <> lag(coalesce(vantage, '')) OVER line, 'vantage', NULL)
    ], lambda mark: mark IS NOT NULL) AS marks,
    row_number() OVER (ORDER BY series, started_at, scan_id) AS step
FROM scans WINDOW line AS (PARTITION BY series ORDER BY started_at, scan_id);

-- Each later `scan_id` twice, with the `base_id` to set it against: `base` is `previous` or `first`
CREATE VIEW main.scan_pairs AS
SELECT base, if(base = 'first', first_id, previous_id) AS base_id, scan_id, started
FROM scan_steps, (VALUES ('previous'), ('first')) AS bases (base) WHERE previous_id IS NOT NULL;

-- An endpoint's standing in a scan of that `status`: `ready`, `not_ready`, `ahead`, `dark` (walled, blocked, dead or
-- not MCP) or `unobserved`
CREATE MACRO main.standing_of(access, readiness, status) AS CASE
    WHEN access = 'open' AND readiness <> 'unknown' THEN readiness
    WHEN access IN ('open', 'not_probed') OR status NOT IN ('complete', 'partial') THEN 'unobserved'
    ELSE 'dark' END;

-- `lineage`, with each row's `class` (readiness if it is open, or else access) and `standing`
CREATE VIEW main.standings AS
SELECT scan_id, endpoint_id, server_id, if(access = 'open', readiness, access) AS class,
    standing_of(access, readiness, status) AS standing
FROM lineage JOIN endpoints USING (scan_id, endpoint_id) JOIN scans USING (scan_id);

-- Each open `endpoint_id` of a `scan_id` whose whole list of tools was not read, and why (`tools_unseen`): `gated`,
-- `quick`, `cut`, `not_offered` (it declares no tools) or `failed`
CREATE VIEW main.unseen_tools AS
SELECT scan_id, endpoint_id, CASE
    WHEN tool_count IS NULL AND NOT list_contains(capabilities, 'tools')
        AND (len(capabilities) > 0 OR instructions_bytes IS NOT NULL) -- it did describe itself
        THEN 'not_offered'
    WHEN tool_count IS NULL AND lists_gated THEN 'gated'
    WHEN depth = 'quick' THEN 'quick'
    WHEN tool_count IS NOT NULL THEN 'cut'
    ELSE 'failed' END AS tools_unseen
FROM endpoints JOIN scans USING (scan_id)
WHERE access = 'open' AND (tool_count IS NULL OR (catalogue_hash IS NULL AND lists_truncated IS NOT FALSE));

-- Each `scan_id` and `server_id` whose state differs from that in the previous scan: `endpoint_id`, `access`,
-- `readiness`, `standing`, `sdk_family`, `has_tools`, the scan's `depth` and `tools_unseen`. All are null if the scan
-- lacks it
-- summary: 1
CREATE VIEW main.turns AS WITH states AS (
    SELECT scan_id, server_id, endpoint_id, access, readiness, standing_of(access, readiness, status) AS standing,
        sdk_family, tool_count IS NOT NULL AS has_tools, depth, tools_unseen
    FROM lineage JOIN endpoints USING (scan_id, endpoint_id) JOIN scans USING (scan_id)
    LEFT JOIN unseen_tools USING (scan_id, endpoint_id)
)
SELECT scan_id, server_id, new.* EXCLUDE (scan_id, server_id) FROM states AS new FULL JOIN (
    SELECT later.scan_id, states.* EXCLUDE scan_id
    FROM states JOIN scan_steps AS later ON previous_id = states.scan_id
) AS old USING (scan_id, server_id)
WHERE new.endpoint_id IS DISTINCT FROM old.endpoint_id
    OR new.access IS DISTINCT FROM old.access
    OR new.readiness IS DISTINCT FROM old.readiness
    OR new.standing IS DISTINCT FROM old.standing
    OR new.sdk_family IS DISTINCT FROM old.sdk_family
    OR new.has_tools IS DISTINCT FROM old.has_tools
    OR new.depth IS DISTINCT FROM old.depth
    OR new.tools_unseen IS DISTINCT FROM old.tools_unseen;

-- `turns`, each with the `first_step` and `last_step` of `scan_steps` for which that state held
CREATE VIEW main.spells AS
SELECT turns.*, step AS first_step,
    coalesce(lead(step) OVER (PARTITION BY server_id ORDER BY step) - 1, newest) AS last_step
FROM turns JOIN (SELECT scan_id, step, max(step) OVER (PARTITION BY series) AS newest FROM scan_steps)
    USING (scan_id);

-- Each `server_id` and `tools_unseen`, for each run of successive scans: their number (`scans`), and the starts of the
-- first and the last (`since`, `until`)
CREATE VIEW main.unseen_tool_spells AS WITH numbered AS (
    SELECT *, last_step - sum(last_step - first_step + 1) OVER (
        PARTITION BY server_id, tools_unseen ORDER BY first_step
    ) AS run
    FROM spells WHERE tools_unseen IS NOT NULL
)
SELECT server_id, tools_unseen, sum(last_step - first_step + 1)::BIGINT AS scans,
    min(opening.started_at) AS since, max(closing.started_at) AS until
FROM numbered
JOIN scan_steps AS opening ON opening.step = first_step JOIN scan_steps AS closing ON closing.step = last_step
GROUP BY server_id, tools_unseen, run;

-- Each `server_id` whose tools were read in several scans, and how many `lists` had an earlier one to compare with
CREATE VIEW main.compared_lists AS
SELECT server_id, (sum(last_step - first_step + 1) - 1)::BIGINT AS lists
FROM spells WHERE access = 'open' AND has_tools GROUP BY server_id HAVING lists > 0;

-- For each `base` of `scan_pairs`: the steps, from `first_step` to `last_step`, at which a `server_id` had one
-- `access`, `readiness` and `standing` in the base (`before`) and one in the scan itself (`after`)
CREATE VIEW main.spell_pairs AS WITH sides AS (
    SELECT server_id, first_step, last_step,
        struct_pack(access, readiness, standing) AS own, lag(own) OVER life AS previous,
        first_value(if(previous_id IS NULL, own, NULL)) OVER life AS at_first
    FROM spells JOIN (SELECT scan_id, previous_id FROM scan_steps) USING (scan_id)
    WINDOW life AS (PARTITION BY server_id ORDER BY first_step)
)
SELECT 'first' AS base, server_id, first_step, last_step, at_first AS "before", own AS "after" FROM sides
UNION ALL SELECT 'previous', server_id, first_step, first_step, previous, own FROM sides
UNION ALL SELECT 'previous', server_id, first_step + 1, last_step, own, own FROM sides
    WHERE first_step < last_step;
