"""The macros and views that the figures build on. They are public: every query can use them."""

from dataclasses import dataclass

from checks.features import OFFICIAL_EXTENSIONS


@dataclass(frozen=True)
class Shared:
    heading: str  # with parameters for a macro, and without for a view
    meaning: str
    body: str
    # A scan's rows of a summary follow from that scan and the `looks_back` before it alone, so they can be kept.
    is_summary: bool = False
    looks_back: int = 0

    @property
    def name(self) -> str:
        return self.heading.partition("(")[0]

    @property
    def is_scalar(self) -> bool:
        return "(" in self.heading and not self.body.startswith("TABLE ")

    @property
    def query(self) -> str:
        return f"SELECT {self.body}" if self.is_scalar else self.body.removeprefix("TABLE ")

    def statement(self, schema: str = "main") -> str:
        return f"CREATE {'MACRO' if '(' in self.heading else 'VIEW'} {schema}.{self.heading} AS {self.body}"


_STANDING = """CASE WHEN access = 'open' AND readiness <> 'unknown' THEN readiness
                    WHEN access IN ('open', 'not_probed') OR status NOT IN ('complete', 'partial') THEN 'unobserved'
                    ELSE 'dark' END"""
_STATE = ("endpoint_id", "access", "readiness", "standing", "sdk_family", "has_tools", "depth")
_DIFFERS = f"\n{' ' * 16}OR ".join(f"new.{name} IS DISTINCT FROM old.{name}" for name in _STATE)

SHARED = {
    each.name: each
    for each in (
        Shared(
            "ratio(part, whole)",
            "A share, to six places; null if `whole` is 0",
            "round(part / nullif(whole, 0), 6)",
        ),
        Shared(
            "wilson(part, whole, side)",
            "One end of a share's 95% Wilson interval; `side` is -1 or 1. For samples alone",
            """round(
                (part + 1.959964 ^ 2 / 2
                    + side * 1.959964 * sqrt(part * (whole - part) / nullif(whole, 0) + 1.959964 ^ 2 / 4))
                / (whole + 1.959964 ^ 2), 6)""",
        ),
        Shared(
            "is_official_extension(id)",
            "Whether an extension id is the MCP project's own. Any other could name its publisher",
            f"id IN {OFFICIAL_EXTENSIONS}",
        ),
        Shared(
            "included",
            "`endpoints` without those that opted out, as in an export",
            "SELECT * FROM endpoints WHERE access_reason <> 'opted_out'",
        ),
        Shared(
            "builtin_findings",
            "`findings` without those of your own rules",
            "SELECT * FROM findings ANTI JOIN (SELECT scan_id, rule FROM rules WHERE own) USING (scan_id, rule)",
        ),
        Shared(
            "largest_host",
            "`scan_id`, and the `host` with the most endpoints in that scan",
            """SELECT scan_id, host FROM included GROUP BY scan_id, host
            QUALIFY row_number() OVER (PARTITION BY scan_id ORDER BY count(*) DESC, host) = 1""",
        ),
        Shared(
            "sizes",
            "Each `scan_id`'s denominators: `all_endpoints`, `open_endpoints`, `open_hosts` and `not_ready_endpoints`",
            """SELECT scan_id, count(*) AS all_endpoints, count(*) FILTER (access = 'open') AS open_endpoints,
                count(DISTINCT host) FILTER (access = 'open') AS open_hosts,
                count(*) FILTER (readiness = 'not_ready') AS not_ready_endpoints
            FROM endpoints GROUP BY scan_id""",
        ),
        Shared(
            "scan_counts",
            "Each `scan_id`'s endpoints that are `open`, `ready`, `undecided`, `ahead`, `modern`, on `sse` or "
            "`walled`; its open `hosts`, and their mean `host_share` that is ready",
            """WITH per_host AS (
                SELECT scan_id, count(*) FILTER (readiness = 'ready') AS ready,
                    count(*) FILTER (access = 'open') AS open, count(*) FILTER (access = 'auth_required') AS walled,
                    count(*) FILTER (access = 'open' AND readiness = 'unknown') AS undecided,
                    count(*) FILTER (readiness = 'ahead') AS ahead,
                    count(*) FILTER (era IN ('modern', 'dual')) AS modern,
                    count(*) FILTER (transport = 'http_sse' AND access = 'open') AS sse
                FROM endpoints GROUP BY scan_id, host
            )
            SELECT scan_id, sum(COLUMNS(* EXCLUDE scan_id))::BIGINT, count(*) FILTER (per_host.open > 0) AS hosts,
                avg(per_host.ready / nullif(per_host.open, 0)) AS host_share
            FROM per_host GROUP BY scan_id""",
            is_summary=True,
        ),
        Shared(
            "feature_counts",
            "For each `scan_id` and `feature` of its catalogue: its `status`, the `total` of endpoints on which it "
            "could be observed, and the `n` that have it",
            """SELECT scan_id, feature, status, n, total FROM (
                SELECT scan_id, feature, count(*) FILTER (present) AS n, count(*) AS total
                FROM features GROUP BY scan_id, feature
            ) JOIN feature_catalogue USING (scan_id, feature)""",
            is_summary=True,
        ),
        Shared(
            "unit_names",
            "Each `unit` of counting, and its `place` in the report",
            """SELECT * FROM (VALUES
                (1, 'endpoint'), (2, 'host'), (3, 'domain'), (4, 'publisher'), (5, 'entry'), (6, 'without_largest_host')
            ) AS names (place, unit)""",
        ),
        Shared(
            "members",
            "Each endpoint of a `scan_id` once in each `unit` that averages over groups, with its group (`member_of`), "
            "`access`, `readiness`, `era`, `protocol_version` and `transport`",
            """SELECT scan_id, unit, member_of, access, readiness, era, protocol_version, transport
            FROM (
                UNPIVOT (
                    SELECT scan_id, access, readiness, era, protocol_version, transport, endpoint_id AS endpoint,
                        endpoints.host, domain, publisher,
                        CASE WHEN endpoints.host IS DISTINCT FROM largest.host THEN endpoint_id END
                            AS without_largest_host
                    FROM endpoints LEFT JOIN largest_host AS largest USING (scan_id)
                ) ON endpoint, host, domain, publisher, without_largest_host INTO NAME unit VALUE member_of
            )""",
        ),
        Shared(
            "scan_steps",
            "`scans`, with `started` as text, `is_census` (complete, and no sample), the `previous_id` and `first_id` "
            "of its series, a `step` that rises by one along it, and `marks`: what of the method changed since the "
            "previous scan",
            """SELECT *, strftime(started_at, '%Y-%m-%d %H:%M:%S') AS started,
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
            FROM scans WINDOW line AS (PARTITION BY series ORDER BY started_at, scan_id)""",
        ),
        Shared(
            "scan_pairs",
            "Each later `scan_id` twice, with the `base_id` to set it against: `base` is `previous` or `first`",
            """SELECT base, if(base = 'first', first_id, previous_id) AS base_id, scan_id, started
            FROM scan_steps, (VALUES ('previous'), ('first')) AS bases (base) WHERE previous_id IS NOT NULL""",
        ),
        Shared(
            "standings",
            "`lineage`, with each row's `class` (readiness if it is open, or else access) and `standing`: `ready`, "
            "`not_ready`, `ahead`, `dark` (walled, blocked, dead or not MCP) or `unobserved`",
            f"""SELECT scan_id, endpoint_id, server_id, if(access = 'open', readiness, access) AS class,
                {_STANDING} AS standing
            FROM lineage JOIN endpoints USING (scan_id, endpoint_id) JOIN scans USING (scan_id)""",
        ),
        Shared(
            "turns",
            "Each `scan_id` and `server_id` whose state differs from that in the previous scan: `endpoint_id`, "
            "`access`, `readiness`, `standing`, `sdk_family`, `has_tools` and the scan's `depth`. All are null if the "
            "scan lacks it",
            f"""WITH states AS (
                SELECT scan_id, server_id, endpoint_id, access, readiness,
                    {_STANDING} AS standing,
                    sdk_family, tool_count IS NOT NULL AS has_tools, depth
                FROM lineage JOIN endpoints USING (scan_id, endpoint_id) JOIN scans USING (scan_id)
            )
            SELECT scan_id, server_id, new.* EXCLUDE (scan_id, server_id) FROM states AS new FULL JOIN (
                SELECT later.scan_id, states.* EXCLUDE scan_id
                FROM states JOIN scan_steps AS later ON previous_id = states.scan_id
            ) AS old USING (scan_id, server_id)
            WHERE {_DIFFERS}""",
            is_summary=True,
            looks_back=1,
        ),
        Shared(
            "spells",
            "`turns`, each with the `first_step` and `last_step` of `scan_steps` for which that state held",
            """SELECT turns.*, step AS first_step,
                coalesce(lead(step) OVER (PARTITION BY server_id ORDER BY step) - 1, newest) AS last_step
            FROM turns JOIN (SELECT scan_id, step, max(step) OVER (PARTITION BY series) AS newest FROM scan_steps)
                USING (scan_id)""",
        ),
        Shared(
            "spell_pairs",
            "For each `base` of `scan_pairs`: the steps, from `first_step` to `last_step`, at which a `server_id` had "
            "one `access`, `readiness` and `standing` in the base (`before`) and one in the scan itself (`after`)",
            """WITH sides AS (
                SELECT server_id, first_step, last_step,
                    struct_pack(access, readiness, standing) AS own, lag(own) OVER life AS previous,
                    first_value(if(previous_id IS NULL, own, NULL)) OVER life AS at_first
                FROM spells JOIN (SELECT scan_id, previous_id FROM scan_steps) USING (scan_id)
                WINDOW life AS (PARTITION BY server_id ORDER BY first_step)
            )
            SELECT 'first' AS base, server_id, first_step, last_step, at_first AS "before", own AS "after" FROM sides
            UNION ALL SELECT 'previous', server_id, first_step, first_step, previous, own FROM sides
            UNION ALL SELECT 'previous', server_id, first_step + 1, last_step, own, own FROM sides
                WHERE first_step < last_step""",
        ),
        Shared(
            "ready_terms",
            "Each `term` of the [reconciliation](history.md#why-the-ready-count-moved), with its `sign`, its `place`, "
            "and the standing in the `other` scan",
            """SELECT * FROM (VALUES
                (1, 'upgraded', 1, 'not_ready'), (2, 'regressed', -1, 'not_ready'),
                (3, 'arrived', 1, 'unlisted'), (4, 'departed', -1, 'unlisted'),
                (5, 'came_back', 1, 'dark'), (6, 'went_dark', -1, 'dark'),
                (7, 'now_observed', 1, 'unobserved'), (8, 'now_unobserved', -1, 'unobserved'),
                (9, 'no_longer_ahead', 1, 'ahead'), (10, 'moved_ahead', -1, 'ahead')
            ) AS terms (place, term, sign, other)""",
        ),
        Shared(
            "compared(pairs)",
            "For a table of `base_id` and `scan_id`, given by name: each `server_id` in either scan, with its "
            "standing `before` and `after` (also `unlisted`), `class_before`, `class_after`, `endpoint_before`, "
            "`endpoint_after` and `term`",
            """TABLE WITH distinct_pairs AS (
                SELECT DISTINCT base_id, pair.scan_id, old.step AS base_step, new.step,
                    if(old.is_census AND NOT new.is_sample, 'unlisted', 'unobserved') AS absent_before,
                    if(new.is_census, 'unlisted', 'unobserved') AS absent_after
                FROM query_table(pairs) AS pair
                JOIN scan_steps AS old ON old.scan_id = base_id JOIN scan_steps AS new ON new.scan_id = pair.scan_id
            ),
            seen AS (
                SELECT server_id, endpoint_id, if(access = 'open', readiness, access) AS class, standing,
                    first_step, last_step
                FROM spells WHERE standing IS NOT NULL
            ),
            sides AS (
                SELECT base_id, scan_id, server_id,
                    coalesce(old.standing, new.absent_before) AS "before",
                    coalesce(new.standing, old.absent_after) AS "after",
                    old.class AS class_before, new.class AS class_after,
                    old.endpoint_id AS endpoint_before, new.endpoint_id AS endpoint_after
                FROM (FROM distinct_pairs JOIN seen ON base_step BETWEEN first_step AND last_step) AS old
                FULL JOIN (FROM distinct_pairs JOIN seen ON step BETWEEN first_step AND last_step) AS new
                    USING (base_id, scan_id, server_id)
            )
            SELECT sides.*, term FROM sides LEFT JOIN ready_terms
                ON sign = ("after" = 'ready')::INT - ("before" = 'ready')::INT
                AND other = if("after" = 'ready', "before", "after") """,
        ),
        Shared(
            "reconcile(old_id, new_id)",
            "Why the ready count differs between any two scans of a series: `term`, `sign` and `n`",
            """TABLE WITH two AS (SELECT old_id AS base_id, new_id AS scan_id)
            SELECT term, sign, count(server_id) AS n FROM ready_terms LEFT JOIN compared(two) USING (term)
            GROUP BY place, term, sign ORDER BY place""",
        ),
        Shared(
            "movement_in(pairs)",
            "The servers of `compared(pairs)`, counted by `change` and by class `before` and `after`",
            """TABLE WITH changes AS (
                SELECT class_before, class_after, CASE
                    WHEN "before" = 'unlisted' THEN 'arrived' WHEN "after" = 'unlisted' THEN 'departed'
                    WHEN class_before = class_after THEN 'stayed' WHEN class_before <> class_after THEN 'moved'
                    ELSE 'unobserved' END AS change
                FROM compared(pairs)
            )
            SELECT change, class_before AS "before", class_after AS "after", count(*) AS n,
                (sum(count(*)) OVER (PARTITION BY if(change = 'stayed', 'moved', change)))::BIGINT AS total,
                ratio(n, total) AS share
            FROM changes GROUP BY change, class_before, class_after
            ORDER BY list_position(['moved', 'stayed', 'arrived', 'departed', 'unobserved'], change), n DESC,
                class_before, class_after""",
        ),
        Shared(
            "first_sdks",
            "Each `server_id` that was open, and the `family` of SDK that it showed when it first was (in a scan that "
            "was not quick), or `unrecognised`",
            """SELECT server_id,
                coalesce(arg_min_null(sdk_family, first_step) FILTER (depth <> 'quick'), 'unrecognised') AS family
            FROM spells WHERE access = 'open' GROUP BY server_id""",
        ),
        Shared(
            "lifespans",
            "Each `server_id` that ever answered: its `cohort` (`arrived` or `already_there`), and the `days` from "
            "first seen until it ended (`happened`) or else last answered. `family` is `all`",
            """SELECT server_id, if(already_there, 'already_there', 'arrived') AS cohort, 'all' AS family,
                round(epoch(coalesce(ended_at, last_answered) - first_seen) / 86400)::INT AS days,
                ended_at IS NOT NULL AS happened
            FROM servers WHERE last_answered IS NOT NULL""",
        ),
        Shared(
            "waits",
            "Each `server_id` that was ever ready or not ready: its `cohort`, its first SDK `family`, and the `days` "
            "from first seen until it was ready (`happened`) or else was last seen not ready",
            """SELECT server_id, if(already_there, 'already_there', 'arrived') AS cohort, family,
                round(epoch(coalesce(first_ready, last_not_ready) - first_seen) / 86400)::INT AS days,
                first_ready IS NOT NULL AS happened
            FROM servers JOIN first_sdks USING (server_id) LEFT JOIN (
                SELECT server_id, max(started_at) AS last_not_ready FROM spells JOIN scan_steps ON step = last_step
                WHERE standing = 'not_ready' GROUP BY server_id
            ) USING (server_id)
            WHERE days IS NOT NULL""",
        ),
        Shared(
            "kaplan_meier(periods)",
            "For a table like `waits`, given by name: by `cohort`, `family` and `days`, those `at_risk`, the `n` to "
            "whom it happened, those `censored`, their `total`, and the estimated share still `waiting`",
            """TABLE WITH by_day AS (
                SELECT cohort, family, days, count(*) FILTER (happened) AS n, count(*) - n AS censored,
                    (sum(count(*)) OVER (PARTITION BY cohort, family ORDER BY days DESC))::BIGINT AS at_risk
                FROM query_table(periods) GROUP BY cohort, family, days
            )
            SELECT cohort, family, days, at_risk, n, censored, max(at_risk) OVER so_far AS total,
                round(product(1 - n / at_risk) OVER so_far, 6) AS waiting
            FROM by_day WINDOW so_far AS (PARTITION BY cohort, family ORDER BY days)""",
        ),
    )
}
