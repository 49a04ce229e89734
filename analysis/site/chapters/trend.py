"""The page for someone who quotes the trend: whether servers upgrade, or are only replaced."""

from analysis.db.dataset import Rows
from analysis.site import exhibits, over_time
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, Drawing, counted, exhibit, in_percent, shares
from analysis.site.findings import moved
from analysis.site.labels import label
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import are, count, day, joined, listed, mid_sentence, number, percent, share

_PATH = "change.html"
_NAME = "Trend"
_TITLE = "Where do the ready servers come from?"
_MOST_MARKS = 12
_MOSTLY = 0.6  # of the net growth, before a headline credits one source
_TERMS = {
    "upgraded": "Upgraded",
    "regressed": "Stopped being ready",
    "arrived": "Joined the list ready",
    "departed": "Left the list",
    "came_back": "Came back ready",
    "went_dark": "Went down or behind a sign-in",
    "now_observed": "Could now be observed",
    "now_unobserved": "Could not be observed",
    "no_longer_ahead": "Stopped being ahead",
    "moved_ahead": "Moved on to a later revision",
}
_EVENTS = {
    "all": "All changes",
    "access": "Access changed",
    "arrived": "Arrived",
    "departed": "Departed",
    "moved": "Moved to a new URL",
    "returned": "Returned",
    "protocol_version": "Revision changed",
    "readiness": "Readiness changed",
    "sdk_family": "SDK changed",
    "instructions": "Instructions changed",
    "prompts": "Prompts changed",
}
_MARKS = {
    "ruleset": "the rules that we grade by",
    "plan": "the requests that we send",
    "depth": "between a quick scan and a full one",
    "timeout": "how long we wait",
    "robots": "how we read robots.txt",
    "vantage": "where we scan from",
}
_WHY = (
    "A share can rise in two ways. Servers that exist can upgrade, or new ones can arrive while the old ones stay as "
    "they are. Only upgrades and departures shrink the number of servers that an application must still speak the old "
    "way to.",
)
_ADVICE = (
    Advice(
        "If you quote the trend",
        "Quote the fixed panel beside it. Its share moves only when servers change.",
        ("The fixed panel", f"{_PATH}#panel"),
    ),
    Advice(
        "If you plan a removal",
        "Watch the number that still depend on the feature, and not the share that is ready.",
        ("Who would break", "features.html"),
    ),
)


def page(results: Results) -> Page:
    left_out = [f"Scan {each['scan_id']} is left out: {each['reason']}." for each in results.aggregates["not_compared"]]
    trend = results["trend"]
    if not results.has_history:
        finding = "No earlier scan can be compared with this one, so nothing can be said of change yet."
        texts = ["With a second scan, this page tells upgrades apart from arrivals and departures.", *left_out]
        if trend:
            finding = "This subset is chosen by how its servers ended up, so it cannot show how fast servers change."
            texts = ["Filter by host, domain, publisher or platform instead, or read the report without a filter."]
        return Page(_PATH, _NAME, _TITLE, finding, [Section("scans", "What it takes", texts)])
    since_first = _reconciliation(results, "first")
    details = [_other_shares(trend), _movement(results), _noise(results["noise_floor"])]
    if len(trend) > 2:
        details.insert(0, _reconciliation(results, "previous"))
    sections = [
        Section("why", "The same servers, followed over time", figures=[_panel(results)]),
        Section("pace", "How long the move takes", figures=[_time_to_ready(results)]),
        Section("scans", "Changes in our own method", [*_method_changes(trend), *left_out]),
    ]
    return Page(
        _PATH,
        _NAME,
        _TITLE,
        since_first.finding,
        sections,
        headline=_headline(results),
        lead=since_first,
        why=_WHY,
        advice=_ADVICE,
        details=details,
    )


def _method_changes(trend: Rows) -> list[str]:
    changes = []
    for row in trend:
        if row["marks"]:
            changes.append(f"On {day(row['started'])} we changed {listed([_MARKS[mark] for mark in row['marks']])}.")
    if len(changes) > _MOST_MARKS:
        changes[:-_MOST_MARKS] = ["The CSV of the trend has the earlier changes of method."]
    return changes


def _terms(results: Results, base: str) -> Rows:
    """The rows that lead from the `first` or the `previous` scan to the newest."""
    return where(results["reconciliation"], base=base, scan_id=results["trend"][-1]["scan_id"])


def _headline(results: Results) -> str:
    """Where the net growth comes from. Counts compare only if the first scan too was whole."""
    terms = _terms(results, "first")
    first = results["trend"][0]
    if first["is_sample"] or first["status"] != "complete":
        return ""
    if not terms or not (terms[0]["ready"] or terms[0]["ready_before"]):
        return ""
    if terms[0]["ready"] == terms[0]["ready_before"]:
        return "As many servers are ready as at the start"
    if terms[0]["ready"] < terms[0]["ready_before"]:
        return "Fewer servers are ready than at the start"
    counts = {row["term"]: row["n"] for row in terms}
    growth = terms[0]["ready"] - terms[0]["ready_before"]
    upgraded = (counts["upgraded"] - counts["regressed"]) / growth
    arrived = (counts["arrived"] - counts["departed"]) / growth
    if upgraded >= _MOSTLY > arrived:
        return "The growth comes mostly from servers that upgraded"
    if arrived >= _MOSTLY > upgraded:
        return "The growth comes mostly from new servers"
    if min(upgraded, arrived) >= _MOSTLY / 2:
        return "The growth comes from upgrades and from new servers alike"
    return "More servers are ready than at the start"


def _reconciliation(results: Results, base: str) -> Exhibit:
    """A waterfall from the ready servers of one scan to those of the newest."""
    rows = _terms(results, base)
    since = day(results["trend"][0 if base == "first" else -2]["started"])
    before, after = (rows[0]["ready_before"], rows[0]["ready"]) if rows else (0, 0)
    terms = sorted((row for row in rows if row["n"]), key=lambda row: (-row["sign"], -row["n"]))
    bars = [Bar(f"Ready on {since}", number(before), {"Ready": before})]
    level = before
    for row in terms:
        change = row["sign"] * row["n"]
        part = "Gain" if change > 0 else "Loss"
        bars.append(Bar(_TERMS[row["term"]], f"{change:+,}", {part: row["n"]}, start=min(level, level + change)))
        level += change
    bars.append(Bar(f"Ready on {day(results.scan['started_at'])}", number(after), {"Ready": after}))
    fills = {"Ready": style.BLUE, "Gain": style.LIGHT_BLUE, "Loss": style.ORANGE}
    went = f"stayed at {number(after)}" if before == after else f"went from {number(before)} to {number(after)}"
    finding = f"Since {since}, the count of ready servers {went}."
    if terms:
        reasons = listed([f"{number(row['n'])} {mid_sentence(_TERMS[row['term']])}" for row in terms])
        finding += f" In that time, {reasons}."
    return exhibit(
        "reconciliation.previous" if base == "previous" else "reconciliation",
        Drawing(
            ("Servers", "Count"), [(bar.label, bar.text) for bar in bars], exhibits.bars(bars, fills, has_legend=False)
        ),
        finding,
        "Servers that are ready in either scan. Each change is counted once, so the bars add up.",
        question=f"How has the count of ready servers changed since the {base} scan?",
    )


def _panel(results: Results) -> Exhibit:
    trend = results["trend"]
    rows = over_time.with_samples(where(results["panel"], base="first"), trend)
    lines = {
        "of all open endpoints": over_time.points(trend),
        "of those open in the first scan too": over_time.points([trend[0], *rows]),
    }
    columns: list[Column] = [counted("Panel", "total"), in_percent("Ready at first", "share_before")]
    columns.append(in_percent("Ready then"))
    last = rows[-1]
    finding = "No server is open in both the first scan and the newest."
    if last["total"]:
        then = "as many as then" if last["ready_before"] == last["ready"] else f"against {last['ready_before']:,} then"
        finding = (
            f"Of the {count(last['total'], 'server')} open in both the first scan and the newest, {are(last['ready'])} "
            f"ready now ({percent(last['share'])}), {then}."
        )
    return exhibit(
        "panel",
        over_time.by_scan(rows, columns, over_time.chart(lines, trend)),
        finding,
        "For each scan, all its open endpoints, and the panel of servers that are open both in it and in the first.",
        "A share also moves when servers come and go. Within a panel, it moves only when they change.",
        "Do the same servers become ready?",
    )


def _time_to_ready(results: Results) -> Exhibit:
    rows = where(results["time_to_ready"], family="all")
    return exhibit(
        "time_to_ready",
        over_time.estimated_curves(rows, 0, "Became ready", "Ready by then"),
        over_time.last_estimates(rows, "had been ready within {}"),
        "Servers whose readiness was ever decided, with those still waiting and those that ended first.",
        "This is the Aalen-Johansen estimate. A server that was ready when first seen counts at day 0. Those in the "
        "first scan had already waited an unknown time.",
        "What share has become ready, by the days since a server was first seen?",
    )


def _other_shares(rows: Rows) -> Exhibit:
    names = {
        "modern_share": "Speak the new protocol",
        "walled_share": "Need credentials",
        "http_sse_share": "On HTTP+SSE",
    }
    lines = {mid_sentence(name): over_time.points(rows, column) for column, name in names.items()}
    columns = [counted("Open", "total"), *(in_percent(name, column) for column, name in names.items())]
    return exhibit(
        "trend.other",
        over_time.by_scan(rows, columns, over_time.chart(lines, rows)),
        f"The share that speaks the new protocol, ready or not, {moved(rows, 'modern_share')}.",
        "Open endpoints. For credentials, those that are open or need them.",
        question="How have protocol, sign-in and transport moved?",
    )


def _movement(results: Results) -> Exhibit:
    rows = results["movement"]

    def total(change: str) -> int:
        return sum(row["n"] for row in where(rows, change=change))

    def name(row: Row) -> str:
        return f"{label(row['before'])} → {mid_sentence(label(row['after']))}"

    in_both = total("moved") + total("stayed")
    sentences = ["No server is in both scans."]
    if in_both:
        sentences = [f"{number(total('moved'))} of {count(in_both, 'server')} in both scans changed their verdict."]
    sentences.append(f"Apart from that, {number(total('arrived'))} arrived and {number(total('departed'))} departed.")
    if total("unobserved"):
        sentences.append(f"A sample or a partial scan lacks {number(total('unobserved'))} more.")
    return exhibit(
        "movement",
        shares(where(rows, change="moved"), "Change", name),
        joined(*sentences),
        "Servers in both of the last two scans.",
        question="Whose verdict changed between the last two scans?",
    )


def _noise(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return _EVENTS.get(row["event"], str(row["event"]))

    judged = [row for row in rows if row["total"]]
    finding = "No change has a later scan to confirm it yet."
    if judged:
        finding = f"The next scan undid {share(judged[0])} of changes. That is the noise floor."
    return exhibit(
        "noise_floor",
        shares(judged, "Undone", name, counted("Waiting", "waiting")),
        finding,
        "Changes of each kind after which the server was observed again.",
        "A server that fails once may be back the next time.",
        "How many changes does the next scan undo?",
    )
