"""Why the headline moves."""

from analysis.db.dataset import Rows
from analysis.site import charts, exhibits
from analysis.site.charts import Bar
from analysis.site.exhibits import Column, Drawing, counted, exhibit, in_percent, shares
from analysis.site.labels import label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import count, day, listed, mid_sentence, number, of, percent, share

COHORTS = {"arrived": "Arrived later", "already_there": "In the first scan"}
COHORTS_IN_PROSE = {"arrived": "that arrived after the first scan", "already_there": "in the first scan"}
_TERMS = {
    "upgraded": "Upgraded",
    "regressed": "Regressed",
    "arrived": "Joined the list ready",
    "departed": "Left the list",
    "came_back": "Came back ready",
    "went_dark": "Went down or behind a wall",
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
_MOST_MARKS = 12


def page(results: Results) -> Page:
    left_out = [f"Scan {each['scan_id']} is left out: {each['reason']}." for each in results.aggregates["not_compared"]]
    path, name, title, trend = "change.html", "Over time", "Why does readiness change?", results["trend"]
    if not trend:
        finding = "No earlier scan can be compared with this one, so nothing can be said of change yet."
        texts = ["With a second scan, this page tells upgrades apart from arrivals and departures.", *left_out]
        return Page(path, name, title, finding, [Section("scans", "The scans", texts)])
    marks = [
        f"On {day(row['started'])} we changed {listed([_MARKS[mark] for mark in row['marks']])}."
        for row in trend
        if row["marks"]
    ]
    if len(marks) > _MOST_MARKS:
        marks[:-_MOST_MARKS] = ["The CSV of the trend has the earlier changes of method."]
    whole = _reconciliation(results, "first")
    why = [whole, *([_reconciliation(results, "previous")] if len(trend) > 2 else []), _panel(results)]
    texts = [
        f"This page rests on {number(len(trend))} scans. A server that fails once may be back the next time.",
        *marks,
        *left_out,
    ]
    sections = [
        Section("why", "Upgrades, arrivals and departures", figures=why),
        Section("pace", "The pace of change", figures=[_time_to_ready(results), _others(trend), _movement(results)]),
        Section("scans", "How far to trust a change", texts, [_noise(results["noise_floor"])]),
    ]
    return Page(path, name, title, whole.finding, sections)


def _reconciliation(results: Results, base: str) -> Exhibit:
    rows = where(results["reconciliation"], base=base, scan_id=results["trend"][-1]["scan_id"])
    since = day(results["trend"][0 if base == "first" else -2]["started"])
    before, after = (rows[0]["ready_before"], rows[0]["ready"]) if rows else (0, 0)
    terms = sorted((row for row in rows if row["n"]), key=lambda row: -row["sign"])
    peak, level = before + sum(row["n"] for row in where(terms, sign=1)) or 1, before
    went = f"stayed at {number(after)}" if before == after else f"went from {number(before)} to {number(after)}"
    reasons = listed([f"{number(row['n'])} {mid_sentence(_TERMS[row['term']])}" for row in terms])
    bars = [Bar(f"Ready on {since}", number(before), [("Ready", before / peak)])]
    for row in terms:
        low, level = min(level, level + row["sign"] * row["n"]), level + row["sign"] * row["n"]
        part = "Gain" if row["sign"] > 0 else "Loss", row["n"] / peak
        bars.append(Bar(_TERMS[row["term"]], f"{row['sign'] * row['n']:+,}", [part], low / peak))
    bars.append(Bar(f"Ready on {day(results.scan['started_at'])}", number(after), [("Ready", after / peak)]))
    chart = charts.bars(bars, {"Ready": charts.SOLID, "Gain": charts.DOTTED, "Loss": charts.HATCHED})
    return exhibit(
        "reconciliation.previous" if base == "previous" else "reconciliation",
        Drawing(("Servers", "Count"), [(bar.label, bar.value) for bar in bars], chart),
        f"Since {since}, the count of ready servers {went}" + (f", as {reasons}." if terms else "."),
        "Servers that are ready in either scan. Each change is counted once, so the bars add up.",
        question=f"Where did the ready servers come from since the {base} scan?",
    )


def _panel(results: Results) -> Exhibit:
    trend = results["trend"]
    rows = exhibits.with_samples(where(results["panel"], base="first"), trend)
    panel = "Open in the first scan too"
    points = [exhibits.point("All open endpoints", row) for row in trend]
    points += [exhibits.point(panel, row) for row in (trend[0], *rows)]
    columns: list[Column] = [counted("Panel", "total"), in_percent("Ready at first", "share_before")]
    chart, last = charts.lines(points, exhibits.marked(trend)), rows[-1]
    finding = "No server is open in both the first scan and the newest."
    if last["total"]:
        finding = (
            f"Among the {count(last['total'], 'server')} open in both the first scan and the newest, the share ready "
            f"went from {percent(last['share_before'])} to {percent(last['share'])}. Among all open endpoints it is "
            f"now {percent(trend[-1]['share'])}."
        )
    return exhibit(
        "panel",
        exhibits.by_scan(rows, [*columns, in_percent("Ready then")], chart, exhibits.legend_of_marks(trend)),
        finding,
        "For each scan, the panel of servers that are open both in it and in the first.",
        "A share also moves when servers come and go. Within a panel, it moves only when they change.",
        "Do the same servers get readier?",
    )


def _time_to_ready(results: Results) -> Exhibit:
    rows = where(results["time_to_ready"], family="all")
    lines = {name: its for cohort, name in COHORTS.items() if (its := where(rows, cohort=cohort))}
    findings = [
        f"Of the servers {COHORTS_IN_PROSE[cohort]}, an estimated "
        f"{exhibits.estimate(lines[name][-1])} had been ready within {count(lines[name][-1]['days'], 'day')}."
        for cohort, name in COHORTS.items()
        if name in lines
    ]
    return exhibit(
        "time_to_ready",
        exhibits.steps(lines, 0, "Became ready", "Ready by then"),
        " ".join(findings),
        "Servers whose readiness was ever decided, with those still waiting and those that ended first "
        "(Aalen-Johansen).",
        "One that was ready when first seen counts at day 0. Those in the first scan had already waited an "
        "unknown time.",
        "How long does a server take to get ready?",
    )


def _others(rows: Rows) -> Exhibit:
    lines = {"modern_share": "Modern era", "walled_share": "Behind walls", "http_sse_share": "HTTP+SSE"}
    points = [exhibits.point(name, row, column) for column, name in lines.items() for row in rows]
    columns = [counted("Open", "total"), counted("Walled", "walled"), *(in_percent(n, c) for c, n in lines.items())]
    note = exhibits.legend_of_marks(rows)
    return exhibit(
        "trend.other",
        exhibits.by_scan(rows, columns, charts.lines(points, exhibits.marked(rows)), note),
        f"The share that speaks a modern revision, ready or not, {exhibits.moved(rows, 'modern_share')}.",
        "Open endpoints. For walls, those that are open or walled.",
        question="How have era, walls and transport moved?",
    )


def _movement(results: Results) -> Exhibit:
    rows = results["movement"]
    totals = {
        change: sum(row["n"] for row in where(rows, change=change))
        for change in ("moved", "stayed", "arrived", "departed", "unobserved")
    }

    def name(row: Row) -> str:
        return f"{label(row['before'])} → {mid_sentence(label(row['after']))}"

    return exhibit(
        "movement",
        shares(where(rows, change="moved"), "Change", name),
        f"{of(totals['moved'], totals['moved'] + totals['stayed'])} servers in both scans changed class. "
        f"Apart from those, {number(totals['arrived'])} arrived and {number(totals['departed'])} departed."
        + (f" A sample or a partial scan lacks {number(totals['unobserved'])} more." if totals["unobserved"] else ""),
        "Servers in both of the last two scans.",
        question="Who moved between the last two scans?",
    )


def _noise(rows: Rows) -> Exhibit:
    judged = [row for row in rows if row["total"]]
    finding = "No change has a later scan to confirm it yet."
    if judged:
        finding = f"The next scan undid {share(judged[0])} of changes. That is the noise floor."
    return exhibit(
        "noise_floor",
        shares(
            judged, "Undone", lambda row: _EVENTS.get(row["event"], str(row["event"])), counted("Waiting", "waiting")
        ),
        finding,
        "Changes of each kind after which the server was observed again.",
        question="How many changes does the next scan undo?",
    )
