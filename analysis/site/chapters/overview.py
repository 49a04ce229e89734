"""The first page, for someone who may never have heard of MCP: how many servers are ready, and out of what."""

from analysis.db.dataset import Rows
from analysis.site import exhibits, over_time
from analysis.site.chapters import clients, cohorts
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, counted, exhibit, in_percent, ready_share
from analysis.site.findings import moved
from analysis.site.labels import COUNTED_WHOLE, label
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import (
    agree,
    are,
    count,
    day,
    interval,
    joined,
    listed,
    month,
    number,
    percent,
    round_percent,
    share,
    some_of,
)

_NOTABLE_RISE = 0.02  # of the share ready, before a headline says that the protocol is spreading
_TERMS = "An endpoint is one listed URL, and it is open if it answers without a sign-in."
# For each class of the account: its name, and its colour.
_CLASSES = {
    "ready": ("Open, and ready", style.BLUE),
    "ahead": ("Open, on later revisions alone", style.LIGHT_BLUE),
    "not_ready": ("Open, and not ready", style.LIGHT_ORANGE),
    "unknown": ("Open, but undecided", style.HATCHED),
    "auth_required": ("Needs credentials", style.HATCHED),
    "blocked": ("Blocked our scanner", style.GREY),
    "not_mcp": ("Does not answer as MCP", style.GREY),
    "unreachable": ("Unreachable", style.GREY),
    "not_probed": ("Not probed, such as by opt-out", style.GREY),
}
_ADVICE = (
    Advice(
        "If you run a server",
        "Upgrade its SDK, and test it with `mcp-rollcall check URL`. A server can speak both ways at once.",
        ("What to upgrade to", "stacks.html#advice"),
    ),
    Advice(
        "If you build a client",
        "See how many servers you would lose before you drop the old way.",
        ("What each client can use", clients.PATH),
    ),
    Advice(
        "If you shape the protocol",
        "See who still depends on a feature before it is removed.",
        ("Who would break", "features.html"),
    ),
)


def page(results: Results) -> Page:
    account = _account(results)
    sections = [*cohorts.sections(results), clients.beside_the_headline(results)]
    lead = account
    trend = _trend(results)
    if results.has_history and trend.chart:
        lead = trend
        sections.insert(0, Section("listed", "Only open servers can be tested", figures=[account]))
    details = [_units(results)]
    if lead is not trend:
        details.append(trend)
    details.append(_revisions(results["revisions"]))
    why = [
        f"The protocol's revision of {month(results.revision)} changed how an application and a server talk. An "
        "application that speaks only the new way cannot use a server that speaks only the old. Until servers have "
        "moved, every application has to carry both.",
        "We ask each listed endpoint a few read-only questions. It is ready if it announces the revision, serves a "
        "request that stands alone, and refuses one whose headers contradict it. Keeping to an older revision breaks "
        "no rule.",
    ]
    if lead is account:
        why.append(account.finding)
    return Page(
        "index.html",
        "Overview",
        f"How many MCP servers are ready for the {month(results.revision)} protocol?",
        _finding(results),
        sections,
        "overview.html",
        headline=_headline(results),
        lead=lead,
        why=why,
        advice=_ADVICE,
        details=details,
    )


def _headline(results: Results) -> str:
    """The finding in a few words. It says "most servers" only if that holds for endpoints and for hosts alike."""
    endpoints = results.row("readiness", unit="endpoint")
    units = [endpoints, results.row("readiness", unit="host")]
    if endpoints["total"] < 2:
        return ""
    protocol = f"{month(results.revision)} protocol"
    shares = [row["share"] for row in results["trend"] if row["total"] and not row["is_sample"]]
    is_spreading = len(shares) > 1 and shares[-1] - shares[0] >= _NOTABLE_RISE
    if endpoints["ready"] == endpoints["total"]:
        return f"Every open MCP server is ready for the {protocol}"
    if endpoints["not_ready"] == endpoints["total"]:
        return f"No open MCP server is ready for the {protocol} yet"
    if all(row["ready"] > row["total"] / 2 for row in units):
        return f"Most open MCP servers are ready for the {protocol}"
    if all(row["not_ready"] > row["total"] / 2 for row in units):
        if is_spreading:
            return f"The {protocol} is spreading, but most open MCP servers are not ready"
        return f"Most open MCP servers are not ready for the {protocol}"
    if is_spreading:
        return f"The {protocol} is spreading among open MCP servers"
    return f"{round_percent(endpoints['share'])} of open MCP endpoints are known to be ready for the {protocol}"


def _ready_sentence(results: Results, noun: str) -> str:
    """Such as "2 of 8 open endpoints (25.0%) are ready", with a sample's interval and no full stop."""
    row = results.row("readiness", unit="endpoint")
    if row["wilson_low"] is not None:
        endpoints = f"{number(row['ready'])} of {count(row['total'], noun)}"
        estimate = f"{percent(row['share'])}, 95% interval {interval(row)}"
        return f"{endpoints} ({estimate}) {agree(row['ready'], 'is', 'are')} ready"
    known = " known to be" if row["unknown"] and not row["ready"] else ""
    return f"{some_of(row['ready'], row['total'], noun, ('is', 'are'))}{known} ready"


def _finding(results: Results) -> str:
    """The page's opening: one number, and where it came from."""
    row = results.row("readiness", unit="endpoint")
    if not row["total"]:
        return quotable_finding(results)
    sentence = _ready_sentence(results, "open endpoint")
    earlier = [scan for scan in results["trend"][:-1] if scan["total"] and not scan["is_sample"]]
    if results.has_history and earlier and not results.scan["is_sample"]:
        first = earlier[0]
        if percent(first["share"]) == percent(row["share"]):
            sentence += f", the same share as on {day(first['started'])}"
        else:
            direction = "up" if row["share"] > first["share"] else "down"
            sentence += f", {direction} from {percent(first['share'])} on {day(first['started'])}"
    return f"{sentence}. {_TERMS}"


def quotable_finding(results: Results) -> str:
    """The headline figure with all that qualifies it, for the terminal, the editions and their errata."""
    endpoints = results.row("readiness", unit="endpoint")
    if not results["account"][0]["total"]:
        return "This scan had no endpoint to probe. There is no readiness to report."
    if not endpoints["total"]:
        return f"No endpoint answered as MCP without credentials, so readiness is unknown. {_account_finding(results)}"
    sentence = f"{_ready_sentence(results, 'open MCP endpoint')} for the {results.revision} protocol"
    by_host = percent(results.row("readiness", unit="host")["share"])
    if by_host != percent(endpoints["share"]):
        sentence += f", or {by_host} if each host counts once"
    return f"{sentence}. {_account_finding(results)}"


def _account_finding(results: Results) -> str:
    """Sentences in which every listed endpoint counts once."""
    rows = results["account"]
    counts = {row["class"]: row["n"] for row in rows}
    total = rows[0]["total"]
    walled = counts["auth_required"]
    if not total:
        return ""
    open_ = sum(row["n"] for row in where(rows, is_open=True))
    rest = total - open_ - walled
    parts = []
    if open_:
        parts.append(f"{are(open_)} open")
    if walled:
        parts.append(f"{count(walled, 'needs', 'need')} credentials")
    if rest:
        parts.append(f"{number(rest)} gave no MCP answer or {agree(rest, 'was', 'were')} not probed")
    sentences = [f"Of {count(total, 'listed endpoint')}, {listed(parts)}."]
    others = []
    if counts["unknown"]:
        others.append(f"{are(counts['unknown'])} undecided")
    if counts["ahead"]:
        others.append(f"{are(counts['ahead'])} ahead, on later revisions alone")
    if others:
        sentences.append(f"Of the open ones, {listed(others)}.")
    if open_ and (walled or counts["unknown"]):
        row = results.row("readiness", unit="endpoint")
        among = "those that are open or need credentials" if walled else "the open ones"
        bounds = interval(row, "low_with_walls", "high_with_walls")
        sentences.append(f"Allowing for the unknown, {bounds} of {among} are ready.")
    return " ".join(sentences)


def _account(results: Results) -> Exhibit:
    def name(row: Row) -> str:
        return _CLASSES[row["class"]][0]

    rows = [row for row in results["account"] if row["n"] or (row["total"] and row["class"] == "ready")]
    bars = [Bar(name(row), number(row["n"]), {name(row): row["n"]}) for row in rows]
    chart = exhibits.bars(bars, dict(_CLASSES.values()), has_legend=False)
    return exhibit(
        "account",
        exhibits.table(rows, [("What we found", name), ("Endpoints", share)], chart),
        _account_finding(results),
        f"All {count(results['account'][0]['total'], 'listed endpoint')}, each counted once.",
        "We have no credentials, so the readiness of a server behind a wall is unknown. The range counts every "
        "unknown endpoint as not ready, and then as ready.",
    )


def _trend(results: Results) -> Exhibit:
    rows = results["trend"]
    has_unknown = any(row["walled"] or row["unknown"] for row in rows)
    band = ("low_with_walls", "high_with_walls") if has_unknown else None
    lines = {"of open endpoints": over_time.points(rows, band=band)}
    if any(percent(row["share"]) != percent(row["host_share"]) for row in rows):
        lines["if each host counts once"] = over_time.points([r for r in rows if not r["is_sample"]], "host_share")
    key = ""
    if has_unknown:
        key = "The shading is the possible range once those that need credentials or are undecided count too."
    columns: list[Column] = [("Ready endpoints", ready_share), in_percent("Each host once", "host_share")]
    columns.append(("With the unknown", lambda row: interval(row, "low_with_walls", "high_with_walls")))
    if any(row["is_sample"] for row in rows):
        columns.append(("95% interval", interval))
    return exhibit(
        "trend",
        over_time.by_scan(rows, columns, over_time.chart(lines, rows, key)),
        f"The share of open endpoints that are ready {moved(rows)}.",
        "The endpoints, or hosts, that are open in each scan.",
        "One host can hold many endpoints, so one operator can move the share of endpoints a long way.",
        f"What share is ready for the {month(results.revision)} protocol, scan by scan?",
    )


def _units(results: Results) -> Exhibit:
    rows = [row for row in results["readiness"] if row["total"]]

    def name(row: Row) -> str:
        return label(row["unit"])

    def value(row: Row) -> str:
        if row["unit"] in COUNTED_WHOLE:
            return ready_share(row)
        return f"{percent(row['share'])} of {number(row['total'])}"

    def part(readiness: str) -> Column:
        return label(readiness), lambda row: percent(row[readiness] / row["total"])

    columns: list[Column] = [("Unit", name), counted("With an open endpoint", "total"), in_percent("Ready")]
    columns += [part(each) for each in ("not_ready", "ahead", "unknown") if any(row[each] for row in rows)]
    columns.append(("With the unknown", lambda row: interval(row, "low_with_walls", "high_with_walls")))
    if results.scan["is_sample"]:
        columns.append(("95% interval", interval))
    finding = ""
    if rows:
        lowest = percent(min(row["share"] for row in rows))
        highest = percent(max(row["share"] for row in rows))
        finding = f"From {lowest} to {highest} are ready, depending on what is counted."
        if lowest == highest:
            finding = f"{lowest} are ready, whatever is counted."
    return exhibit(
        "readiness",
        exhibits.table(rows, columns, exhibits.readiness_bars(rows, name, value)),
        finding,
        "Open endpoints, or the hosts, domains, publishers and entries that have at least one.",
        "A host, domain or publisher counts once, by the mean of its open endpoints. An entry is ready if any of its "
        "URLs is. The range counts the walled and the undecided as not ready, and then as ready.",
        "Does it matter what is counted?",
    )


def _revisions(rows: Rows) -> Exhibit:
    finding = joined(*(f"{ready_share(row)} are ready for {row['revision']}." for row in rows if row["total"]))
    return exhibit(
        "revisions",
        exhibits.readiness(rows, "Revision", "revision"),
        finding,
        "Open endpoints.",
        question="How many are ready for each revision?",
    )
