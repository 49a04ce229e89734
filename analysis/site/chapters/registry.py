"""The registry as a whole: what is listed, who answers, and who lasts."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import charts, exhibits
from analysis.site.chapters.change import COHORTS, COHORTS_IN_PROSE
from analysis.site.chapters.overview import COUNTED_WHOLE
from analysis.site.charts import Bar, Point
from analysis.site.exhibits import Drawing, counted, exhibit, largest, ready_share, shares
from analysis.site.labels import DISTRIBUTIONS, label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import are, count, interval, mid_sentence, number, percent, share
from checks.access.classify import REASONS

JULY_SCAN = "https://github.com/Roee-Tsur/mcp-spec-check"

_ACCESS = {"open": charts.SOLID, "auth_required": charts.HATCHED, "blocked": "var(--ink)"}
_ACCESS |= {"not_mcp": charts.DOTTED, "unreachable": charts.STRIPED, "not_probed": charts.PALE}
_DEPARTURES = {
    "dead": "Still listed, but dead",
    "deprecated": "Its entry was deprecated",
    "deleted": "Its entry was deleted",
    "delisted": "Its entry vanished",
    "no_remote": "Its entry dropped the URL",
    "unknown": "Gone, for no recorded reason",
}


def page(results: Results) -> Page:
    by = {row["access"]: row for row in where(results["access"], unit="endpoint")}
    finding = "This scan had no endpoint to probe."
    if by["open"]["total"]:
        finding = (
            f"Of {count(by['open']['total'], 'listed endpoint')}, {number(by['open']['n'])} "
            f"({percent(by['open']['share'])}) are open to anyone, {are(by['auth_required']['n'])} behind a "
            f"wall, and {are(by['not_mcp']['n'] + by['unreachable']['n'])} unreachable or not MCP."
        )
    lives = [_lifetimes(results["lifetimes"]), _departures(results["departures"]), _months(results["months"])]
    sections = [
        Section("answers", "Who answers", figures=[_access(results["access"]), _reasons(results["access_reasons"])]),
        Section("listed", "What is listed", figures=[*_listed(results), _concentration(results["concentration"])]),
        Section("lives", "Age and survival", figures=lives),
        _july(results),
    ]
    return Page("registry.html", "Registry", "What is in the registry?", finding, sections)


def _access(rows: Rows) -> Exhibit:
    units: dict[str, dict[str, Row]] = {}
    for row in rows:
        if row["total"]:
            units.setdefault(row["unit"], {})[row["access"]] = row

    def cell(row: Row) -> str:
        return (
            f"{number(row['n'])} ({percent(row['share'])})" if row["unit"] in COUNTED_WHOLE else percent(row["share"])
        )

    table = [(label(u), number(by["open"]["total"]), *(cell(by[a]) for a in _ACCESS)) for u, by in units.items()]
    if (sampled := units.get("endpoint")) and sampled["open"]["wilson_low"] is not None:
        table.insert(1, ("Endpoints, 95% interval", "", *(interval(sampled[a]) for a in _ACCESS)))
    bars = [
        Bar(
            label(unit),
            f"{percent(by['open']['share'])} of {number(by['open']['total'])}",
            [(label(a), by[a]["share"]) for a in _ACCESS],
        )
        for unit, by in units.items()
    ]
    chart = charts.bars(bars, {label(a): fill for a, fill in _ACCESS.items()})
    return exhibit(
        "access",
        Drawing(("Unit", "All", *map(label, _ACCESS)), table, chart),
        f"{share(units['endpoint']['open'])} of endpoints are open." if units else "",
        "All listed endpoints, or all hosts, domains, publishers or entries.",
        "A host, domain or publisher counts once, split among the classes of its endpoints. An entry has the best "
        "access of its URLs.",
    )


def _reasons(rows: Rows) -> Exhibit:
    def what(row: Row) -> str:
        return REASONS[row["reason"]][1] if row["reason"] in REASONS else f"asked for {row['reason']}"

    return exhibit(
        "access_reasons",
        shares(rows, "Reason", lambda row: f"{label(row['access'])}: {what(row)}"),
        largest(rows, "The commonest reason is “{name}”, at {share}.", lambda row: mid_sentence(label(row["access"]))),
        "All listed endpoints.",
        "The numbers are HTTP statuses: 401 asks for credentials, and 404 says that nothing is there.",
    )


def _listed(results: Results) -> list[Exhibit]:
    def offered(row: Row) -> str:
        return DISTRIBUTIONS.get(row["distribution"], "Unknown")

    steps = {row["step"]: row["n"] for row in results["funnel"]}
    rows = [row for row in results["funnel"] if row["n"] or not row["step"].startswith("excluded_")]
    return [
        exhibit(
            "distribution",
            shares(results["distribution"], "Offered", offered),
            largest(results["distribution"], "The largest group is “{name}”, at {share}.", offered),
            "Active registry entries.",
            "A remote is a URL. A local server is a package that runs on one's own machine, and is not scanned.",
            "How many entries can be reached over the network?",
        ),
        exhibit(
            "funnel",
            shares(rows, "Step", lambda row: label(row["step"])),
            f"{number(steps['entries'])} entries lead to {count(steps['endpoints'], 'endpoint')} on "
            f"{count(steps['hosts'], 'host')}."
            if steps
            else "",
            "Registry entries for the first three steps, and remote URLs for the rest.",
            "A URL that several entries list is probed once.",
        ),
    ]


def _concentration(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return f"Largest {row['unit']}" if row["top"] == 1 else f"Largest {row['top']} {row['unit']}s"

    rows = [row for row in rows if row["top"] == 1 or row["top"] < row["groups"]]
    return exhibit(
        "concentration",
        shares(rows, "Group", name, counted("Groups in all", "groups")),
        f"The largest {rows[0]['unit']} holds {share(rows[0])} of endpoints." if rows else "",
        "Listed endpoints, without those that opted out.",
        "So one operator's decision can move a share of endpoints a long way.",
        "How much do the largest operators hold?",
    )


def _lifetimes(rows: Rows) -> Exhibit:
    lines = {name: its for cohort, name in COHORTS.items() if (its := where(rows, cohort=cohort))}
    findings = [
        f"Of the servers {COHORTS_IN_PROSE[cohort]}, an estimated "
        f"{exhibits.estimate(lines[name][-1])} are alive after {count(lines[name][-1]['days'], 'day')}."
        for cohort, name in COHORTS.items()
        if name in lines
    ]
    return exhibit(
        "lifetimes",
        exhibits.steps(lines, 1, "Ended", "Still alive"),
        " ".join(findings),
        "Servers that ever answered, each from its first answer (Kaplan-Meier, with each end between two scans).",
        "A dead server that stays listed has ended. Those in the first scan are older than their days say.",
    )


def _departures(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return _DEPARTURES.get(row["reason"], str(row["reason"]))

    return exhibit(
        "departures",
        shares(rows, "End", name),
        largest(rows, "The commonest end is “{name}”, at {share}.", name) or "No server has left.",
        "Servers that are no longer listed, or that once answered and no longer do.",
    )


def _months(rows: Rows) -> Exhibit:
    dated, finding = [row for row in rows if row["month"] != "undated"], "No entry has a date." if rows else ""
    if dated:
        finding = f"Of those last published in {dated[-1]['month']}, {ready_share(dated[-1])} are ready."
    drawing = exhibits.readiness(rows, "Month", "month")
    if len(dated) > 1:
        finding += f" For {dated[0]['month']} it is {ready_share(dated[0])}."
        drawing = replace(drawing, chart=charts.lines([Point("Ready", f"{r['month']}-01", r["share"]) for r in dated]))
    return exhibit(
        "months",
        drawing,
        finding,
        "Open endpoints, by the month of the newest registry version that lists them.",
        "Each point is the share ready today of one month's entries. That month need not be the last deployment's.",
        "Are newer entries readier?",
    )


def _july(results: Results) -> Section:
    rows, scan = results["july_2026"], results.scan

    def july(row: Row) -> Row:
        return {"n": row["july_n"], "total": row["july_total"], "share": row["july_share"]}

    texts = [
        "mcp-spec-check published its scan of the official registry for 2026-07-12. Readiness here uses the same three "
        "tests, but that scan predates the final text and also took the error code -32001. It counted HTTP+SSE servers "
        "as not MCP, where we count them as open, and every 403 as needing credentials, where we set bot filters "
        "apart. It looked for resource metadata at the well-known paths only; we also follow the challenge."
    ]
    finding = " ".join(
        f"In July, {share(july(row))} of open endpoints were ready." for row in where(rows, measure="ready")
    )
    if scan["synthetic"] or scan["source"]["kind"] != "official_registry":
        finding += " This scan is not of the live official registry, so the difference between the columns is no trend."
    figure = exhibit(
        "july_2026",
        Drawing(("Measure", "This scan", "July 2026"), [(label(r["measure"]), share(r), share(july(r))) for r in rows]),
        finding,
        "Probed endpoints for access, open ones for readiness, and walled ones for resource metadata.",
        question="How does this compare with July 2026?",
    )
    return Section("july", "Beside July 2026", texts, [figure], [("The source of the July figures", JULY_SCAN)])
