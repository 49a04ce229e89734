"""The headline."""

from analysis.db.dataset import Rows
from analysis.site import charts, exhibits
from analysis.site.chapters import clients
from analysis.site.charts import Bar
from analysis.site.exhibits import Column, counted, exhibit, in_percent, ready_share
from analysis.site.labels import label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import are, count, interval, number, of, percent

COUNTED_WHOLE = ("endpoint", "entry", "without_largest_host")  # the other units count by their mean

_INTRODUCTION = (
    "MCP, the Model Context Protocol, lets AI applications use the tools and data that servers offer. Its revision of "
    "{revision} changed how the two talk: a client that speaks only the new way cannot use a server that speaks only "
    "the old.",
    "We ask each listed endpoint a few read-only questions, and count the answers. That shows what servers declare and "
    "do, not how much anything is used.",
)


def page(results: Results) -> Page:
    figures = [_readiness(results), _trend(results["trend"])] if results.has_history else [_readiness(results)]
    if len(results["revisions"]) > 1:
        figures.append(_revisions(results["revisions"]))
    introduction = [text.format(revision=results.revision) for text in _INTRODUCTION]
    sections = [
        Section("headline", "What this is about", introduction, figures),
        clients.beside_the_headline(results),
        *_cohorts(results.aggregates["cohorts"]),
    ]
    title = f"How ready is MCP for {results.revision}?"
    return Page("index.html", "Overview", title, headline(results), sections, _numbers(results), "overview.html")


def headline(results: Results) -> str:
    units = {row["unit"]: row for row in results["readiness"]}
    endpoints, total = units["endpoint"], results["access"][0]["total"]
    if not total:
        return "This scan had no endpoint to probe. There is no readiness to report."
    if not endpoints["total"]:
        return (
            f"None of the {number(total)} endpoints answered as MCP without credentials, so readiness is unknown. "
            f"Of them, {number(endpoints['walled'])} ask for credentials."
        )
    sampled = f", 95% interval {interval(endpoints)}" if endpoints["wilson_low"] is not None else ""
    by_host = percent(units["host"]["share"])
    sentences = {
        f"{of(endpoints['ready'], endpoints['total'])} open MCP endpoints ({percent(endpoints['share'])}{sampled}) are "
        f"ready for the {results.revision} protocol, or {by_host} if each host counts once.": True,
        f"Another {number(endpoints['walled'])} endpoints need credentials, so their readiness is unknown.": (
            endpoints["walled"] > 1
        ),
        "One more needs credentials, so its readiness is unknown.": endpoints["walled"] == 1,
        f"Of the open ones, {are(endpoints['unknown'])} undecided.": endpoints["unknown"],
        f"Allowing for the unknown, {interval(endpoints, 'low_with_walls', 'high_with_walls')} of all "
        f"{number(endpoints['open_or_walled'])} are ready.": endpoints["walled"] or endpoints["unknown"],
        f"Of the open ones, {are(endpoints['ahead'])} ahead, on later revisions alone.": endpoints["ahead"],
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _numbers(results: Results) -> list[tuple[str, str]]:
    ready, access = results["readiness"][0], results["access"][0]
    if not ready["total"]:
        return []
    legacy = where(results["protocol"], unit="endpoint", value="legacy")
    return [
        (percent(ready["share"]), "of open endpoints are ready"),
        (percent(legacy[0]["share"] if legacy else 0), "of open endpoints speak only the old protocol"),
        (percent(access["share"]), f"of the {count(access['total'], 'listed endpoint')} are open"),
    ]


def _readiness(results: Results) -> Exhibit:
    rows = [row for row in results["readiness"] if row["total"]]

    def value(row: Row) -> str:
        return (
            ready_share(row) if row["unit"] in COUNTED_WHOLE else f"{percent(row['share'])} of {number(row['total'])}"
        )

    def part(name: str) -> Column:
        return label(name), lambda row: percent(row[name] / row["total"])

    columns: list[Column] = [("Unit", lambda row: label(row["unit"])), counted("With an open endpoint", "total")]
    columns += [in_percent("Ready"), part("not_ready")]
    columns += [part(name) for name in ("ahead", "unknown") if any(row[name] for row in rows)]
    if any(row["unknown"] for row in rows):
        columns.append(("Bounds", lambda row: interval(row, "low", "high")))
    columns += [
        ("Behind walls", lambda row: f"{percent(row['walled_share'])} of {number(row['open_or_walled'])}"),
        ("Bounds with walls", lambda row: interval(row, "low_with_walls", "high_with_walls")),
    ]
    if results.scan["is_sample"]:
        columns.append(("95% interval", interval))
    shares = [row["share"] for row in rows]
    finding = ""
    if rows and min(shares) != max(shares):
        finding = f"From {percent(min(shares))} to {percent(max(shares))} are ready, depending on what is counted."
    elif rows:
        finding = f"{percent(shares[0])} are ready, whatever is counted."
    return exhibit(
        "readiness",
        exhibits.table(rows, columns, exhibits.readiness_bars(rows, lambda row: label(row["unit"]), value)),
        finding,
        "Open endpoints, or the hosts, domains, publishers and entries that have at least one.",
        "One host can hold many endpoints, so a host, domain or publisher counts once, by the mean of its open "
        "endpoints. An entry is ready if any of its URLs is. The table's bounds count the unknown as "
        "not ready, and then as ready.",
        f"What share is ready for {results.revision}?",
    )


def _revisions(rows: Rows) -> Exhibit:
    finding = " ".join(f"{ready_share(row)} are ready for {row['revision']}." for row in rows)
    return exhibit("revisions", exhibits.readiness(rows, "Revision", "revision"), finding, "Open endpoints.")


def _trend(rows: Rows) -> Exhibit:
    points = [exhibits.point("Endpoints", row) for row in rows]
    points += [exhibits.point("Each host once", row, "host_share") for row in rows if not row["is_sample"]]
    columns: list[Column] = [("Ready endpoints", ready_share)]
    columns.append(("Each host once", lambda row: f"{percent(row['host_share'])} of {number(row['hosts'])}"))
    if any(row["is_sample"] for row in rows):
        columns.append(("95% interval", interval))
    chart = charts.lines(points, exhibits.marked(rows))
    return exhibit(
        "trend",
        exhibits.by_scan(rows, columns, chart, exhibits.legend_of_marks(rows)),
        f"The share of ready endpoints {exhibits.moved(rows)}.",
        "The endpoints, or hosts, that are open in each scan.",
        question="How has readiness moved?",
    )


def _cohorts(cohorts: Rows) -> list[Section]:
    rows = []
    for cohort in cohorts:
        legacy = sum(row["n"] for row in where(cohort["figures"]["protocol"], unit="endpoint", value="legacy"))
        rows.append(cohort | cohort["figures"]["readiness"][0] | {"legacy": legacy})
    columns: list[Column] = [
        ("List", lambda row: row["name"]),
        ("Matched", lambda row: of(row["matched"], row["listed"])),
    ]
    columns += [counted("Endpoints", "endpoints"), counted("Open", "total"), counted("Walled", "walled")]
    columns += [counted("Legacy only", "legacy"), ("Ready", ready_share)]
    known = [row for row in rows if row["total"]]
    figure = exhibit(
        "cohorts",
        exhibits.table(rows, columns, charts.bars([Bar(r["name"], ready_share(r), [("", r["share"])]) for r in known])),
        " ".join(f"In {row['name']}, {ready_share(row)} are ready." for row in known),
        "The open endpoints among each list's members that the newest scan has.",
        "The lists are not published, so this figure has no SQL. aggregates.json has every figure for each list.",
        "How ready is each named list?",
    )
    return [Section("lists", "Named lists", figures=[figure])] if rows else []
