"""The page for someone who counts the registry: how much of what it lists answers, and for how long."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import exhibits, over_time
from analysis.site.charts import Bar, Lines, Point, style
from analysis.site.exhibits import Column, Drawing, counted, exhibit, ready_share, shares
from analysis.site.findings import commonest
from analysis.site.labels import COUNTED_WHOLE, DISTRIBUTIONS, label
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, find, where
from analysis.site.words import (
    count,
    interval,
    joined,
    listed,
    mid_sentence,
    month,
    number,
    percent,
    round_percent,
    share,
)
from checks.access.classify import REASONS

JULY_SCAN = "https://github.com/Roee-Tsur/mcp-spec-check"

_ACCESS_FILLS = {
    "open": style.BLUE,
    "auth_required": style.LIGHT_BLUE,
    "blocked": style.PURPLE,
    "not_mcp": style.LIGHT_ORANGE,
    "unreachable": style.ORANGE,
    "not_probed": style.HATCHED,
}
_DEPARTURES = {
    "dead": "Still listed, but dead",
    "deprecated": "Its entry was deprecated",
    "deleted": "Its entry was deleted",
    "delisted": "Its entry vanished",
    "no_remote": "Its entry dropped the URL",
    "unknown": "Gone, for no recorded reason",
}
_WHY = (
    "The registry is where applications look for servers, so its size is easily taken for the size of MCP. But anyone "
    "can add an entry, a server can close and stay listed, and one operator can list thousands. A count of entries "
    "says little about how many servers work.",
)
_ADVICE = (
    Advice("If you quote a count", "Say whether it is of entries, endpoints or hosts, and whether they answered."),
    Advice(
        "If you publish a server",
        "List the URL of the MCP endpoint itself, with its whole path. Deprecate your entry when the server closes.",
    ),
)


def page(results: Results) -> Page:
    lead = _access(results["access"])
    by_access = {row["access"]: row for row in where(results["access"], unit="endpoint")}
    headline = ""
    if by_access["open"]["total"] > 1:
        broken = by_access["not_mcp"]["share"] + by_access["unreachable"]["share"]
        headline = f"{round_percent(broken)} of listed endpoints are unreachable, or do not answer as MCP"
        if not broken:
            headline = "No listed endpoint was found dead"
    sections = [
        Section("lives", "How long servers last", figures=[_lifetimes(results["lifetimes"])]),
        Section("listed", "Who holds the listings", figures=[_concentration(results)]),
        _beside_july(results),
    ]
    details = [
        _reasons(results["access_reasons"]),
        _distribution(results["distribution"]),
        _funnel(results["funnel"]),
        _departures(results["departures"]),
        _months(results["months"]),
    ]
    return Page(
        "registry.html",
        "Registry",
        "How much of the registry answers?",
        lead.finding,
        sections,
        headline=headline,
        lead=lead,
        why=_WHY,
        advice=_ADVICE,
        details=details,
    )


def _access_finding(by_access: dict[str, Row]) -> str:
    total = by_access["open"]["total"]
    counts = {access: row["n"] for access, row in by_access.items()}
    phrases = {
        "open": ("is open to anyone", "are open to anyone"),
        "auth_required": ("needs credentials", "need credentials"),
        "not_mcp": ("does not answer as MCP", "do not answer as MCP"),
        "unreachable": ("is unreachable", "are unreachable"),
        "blocked": ("blocked our scanner", "blocked our scanner"),
        "not_probed": ("was not probed", "were not probed"),
    }
    parts = [count(counts[access], *phrase) for access, phrase in phrases.items() if counts[access]]
    return f"Of {count(total, 'listed endpoint')}, {listed(parts)}."


def _access(rows: Rows) -> Exhibit:
    units: dict[str, dict[str, Row]] = {}
    for row in rows:
        if row["total"]:
            units.setdefault(row["unit"], {})[row["access"]] = row

    def cell(row: Row) -> str:
        if row["unit"] in COUNTED_WHOLE:
            return f"{number(row['n'])} ({percent(row['share'])})"
        return percent(row["share"])

    cells = []
    bars = []
    for unit, by_access in units.items():
        open_ = by_access["open"]
        cells.append((label(unit), number(open_["total"]), *(cell(by_access[access]) for access in _ACCESS_FILLS)))
        if open_["wilson_low"] is not None:
            cells.append(("Endpoints, 95% interval", "", *(interval(by_access[access]) for access in _ACCESS_FILLS)))
        if unit in ("endpoint", "host", "publisher"):
            parts = {label(access): by_access[access]["n"] for access in _ACCESS_FILLS}
            bars.append(Bar(label(unit), f"{percent(open_['share'])} are open", parts, open_["total"]))
    chart = exhibits.bars(bars, {label(access): fill for access, fill in _ACCESS_FILLS.items()})
    return exhibit(
        "access",
        Drawing(("Unit", "All", *map(label, _ACCESS_FILLS)), cells, chart),
        _access_finding(units["endpoint"]) if units else "This scan had no endpoint to probe.",
        "All listed endpoints, or all their hosts or publishers.",
        "A host, domain or publisher counts once, split among the classes of its endpoints. An entry has the best "
        "access of its URLs.",
        "Who answers at the listed URLs?",
    )


def _reasons(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        if row["reason"] not in REASONS:  # an export does not say how a wall asked
            return label(row["access"])
        return f"{label(row['access'])}: {REASONS[row['reason']].meaning}"

    return exhibit(
        "access_reasons",
        shares(rows, "Reason", name),
        commonest(rows, "reason", lambda row: f"“{mid_sentence(name(row))}”") or "No endpoint is closed.",
        "All listed endpoints.",
        "The numbers are HTTP statuses: 401 asks for credentials, and 404 says that nothing is there.",
        "Why is an endpoint not open?",
    )


def _distribution(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return DISTRIBUTIONS.get(row["distribution"], "Unknown")

    return exhibit(
        "distribution",
        shares(rows, "Offered", name),
        commonest(rows, "kind", lambda row: f"“{mid_sentence(name(row))}”"),
        "Active registry entries.",
        "A remote is a URL. A local server is a package that runs on one's own machine, and is not scanned.",
        "How many entries can be reached over the network?",
    )


def _funnel(rows: Rows) -> Exhibit:
    steps = {row["step"]: row["n"] for row in rows}
    finding = ""
    if steps:
        entries = count(steps["entries"], "entry leads", "entries lead")
        finding = f"{entries} to {count(steps['endpoints'], 'endpoint')} on {count(steps['hosts'], 'host')}."
    shown = [row for row in rows if row["n"] or not row["step"].startswith("excluded_")]
    return exhibit(
        "funnel",
        exhibits.table(shown, [("Step", lambda row: label(row["step"])), counted("Count", "n")]),
        finding,
        "Registry entries at first, and then their remote URLs.",
        "A URL that several entries list is probed once.",
    )


def _concentration(results: Results) -> Exhibit:
    def name(row: Row) -> str:
        return f"The largest {row['unit']}" if row["top"] == 1 else f"The {row['top']} largest {row['unit']}s"

    rows = [row for row in results["concentration"] if row["top"] == 1 or row["top"] < row["groups"]]
    finding = ""
    denominator = "Listed endpoints."
    if rows:
        largest = rows[0]
        finding = f"No {largest['unit']} holds more than one endpoint."
        if largest["n"] > 1:
            finding = f"The largest {largest['unit']} holds {share(largest)} of endpoints."
        listed_in_all = results["account"][0]["total"]
        if opted_out := listed_in_all - largest["total"]:
            denominator = f"The {count(listed_in_all, 'listed endpoint')}, less the {number(opted_out)} that opted out."
    drawing = shares(rows, "Group", name, counted("Groups in all", "groups"))
    chart = exhibits.share_bars([row for row in rows if row["unit"] != "domain"], name)
    return exhibit(
        "concentration",
        replace(drawing, chart=chart),
        finding,
        denominator,
        "So one operator's decision can move a share of endpoints a long way.",
        "What share of the endpoints do the largest operators hold?",
    )


def _lifetimes(rows: Rows) -> Exhibit:
    return exhibit(
        "lifetimes",
        over_time.estimated_curves(rows, 1, "Ended", "Still alive"),
        over_time.last_estimates(rows, "are alive after {}"),
        "Servers that ever answered, each from its first answer.",
        "This is the Kaplan-Meier estimate, with each end somewhere between two scans. A dead server that stays listed "
        "has ended. Those in the first scan are older than their days say.",
        "What share is still alive, by the days since a server was first seen?",
    )


def _departures(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return _DEPARTURES.get(row["reason"], str(row["reason"]))

    return exhibit(
        "departures",
        shares(rows, "End", name),
        commonest(rows, "end", lambda row: f"“{mid_sentence(name(row))}”") or "No server has left.",
        "Servers that are no longer listed, or that once answered and no longer do.",
    )


def _months(rows: Rows) -> Exhibit:
    def sentence(row: Row) -> str:
        return f"For entries last published in {month(row['month'] + '-01')}, the share ready is {ready_share(row)}."

    dated = [row for row in rows if row["month"] != "undated"]
    drawing = exhibits.readiness(rows, "Month", "month")
    finding = "No entry has a date." if rows else ""
    if len(dated) == 1:
        finding = sentence(dated[0])
    elif dated:
        finding = f"{sentence(dated[-1])} {sentence(dated[0])}"
        drawing = replace(
            drawing, chart=Lines({"are ready": [Point(f"{row['month']}-01", row["share"]) for row in dated]})
        )
    return exhibit(
        "months",
        drawing,
        finding,
        "Open endpoints, by the month of the newest registry version that lists them.",
        "Each point is the share ready today of one month's entries. That month need not be the last deployment's.",
        "Are newer entries more often ready?",
    )


def _beside_july(results: Results) -> Section:
    text = (
        "mcp-spec-check published its scan of the official registry for 2026-07-12. Readiness here uses the same three "
        "tests, but that scan predates the final text and also took the error code -32001. It counted HTTP+SSE servers "
        "as not MCP, where we count them as open, and every 403 as needing credentials, where we set bot filters "
        "apart. It looked for resource metadata at the well-known paths only; we also follow the challenge."
    )
    links = [("The source of the July figures", JULY_SCAN)]
    title = "How does this compare with an earlier census by others?"
    return Section("july", title, [text], [_july(results)], links, is_folded=True)


def _july(results: Results) -> Exhibit:
    def in_july(row: Row) -> str:
        return share({"n": row["july_n"], "total": row["july_total"], "share": row["july_share"]})

    rows = results["july_2026"]
    scan = results.scan
    sentences = []
    if ready := find(rows, measure="ready"):
        sentences.append(f"In July, {in_july(ready)} of open endpoints were ready.")
    if scan["synthetic"] or scan["source"]["kind"] != "official_registry":
        sentences.append(
            "This scan is not of the live official registry, so the difference between the columns is no trend."
        )
    columns: list[Column] = [
        ("Measure", lambda row: label(row["measure"])),
        ("This scan", share),
        ("July 2026", in_july),
    ]
    return exhibit(
        "july_2026",
        exhibits.table(rows, columns),
        joined(*sentences),
        "For access, the listed endpoints less those that were not probed. For readiness the open ones, and for "
        "resource metadata those that need credentials.",
        question="This scan beside that of July 2026",
    )
