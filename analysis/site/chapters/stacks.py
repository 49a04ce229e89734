"""The page for the users and the maintainers of SDKs: how each SDK's servers fare, and what to upgrade to."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import exhibits, over_time
from analysis.site.charts import style
from analysis.site.exhibits import Column, counted, exhibit, ready_share
from analysis.site.findings import estimate, leaders, moved
from analysis.site.labels import label
from analysis.site.next_steps import advice_for_stack
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import agree, count, listed, mid_sentence, number, of
from checks.traits import SDK_PRODUCTS

_UNRECOGNISED = "unrecognised"
_WHY = (
    "An SDK is the library that a server is built with, and it decides which revisions the server can speak. So a "
    "server moves to the new protocol when its author moves to a release of that library that supports it.",
    "We tell an SDK by the wording of its replies, and name none where the signs disagree.",
)
_GENERAL_ADVICE = (
    "If a framework brings the SDK in, upgrade the framework. If you are not sure what your server runs on, "
    "`mcp-rollcall check URL` says so where it can."
)
_ADVICE = (
    Advice(
        "If you run a server",
        "Find your SDK below, with its package and version.",
        ("What to upgrade to", "stacks.html#advice"),
    ),
    Advice(
        "If you maintain an SDK",
        "Each rule's page counts its failures by SDK. A fault that all your users share is probably yours to mend.",
        ("The rules that fail", "rules/index.html"),
    ),
)


def page(results: Results) -> Page:
    totals = results["sdk_totals"]
    known = _recognised(totals, "sdk")
    sections = [
        Section("advice", "What to upgrade to", [_GENERAL_ADVICE], entries=_advice_by_sdk(results)),
        Section("sdks", "How fast their users move", figures=[_trend(results)]),
    ]
    details = [
        _by(results["sdk_families"], "sdk_families", "family", "generation of an SDK"),
        _by(results["frameworks"], "frameworks", "framework", "framework"),
        _by(results["platforms"], "platforms", "platform", "hosting platform"),
        _waits(results["time_to_ready"]),
    ]
    lagging = leaders(known, "not_ready")
    headline = ""
    if len(lagging) == 1 and len(known) > 1:
        headline = f"Among known SDKs, {_with_article(lagging[0])} has the most endpoints left to move"
    lead = _totals(totals)
    return Page(
        "stacks.html",
        "SDKs",
        "What are servers built on?",
        lead.finding,
        sections,
        headline=headline,
        lead=lead,
        why=_WHY,
        advice=_ADVICE,
        details=details,
    )


def _recognised(rows: Rows, key: str) -> Rows:
    return [row for row in rows if row[key] != _UNRECOGNISED]


def _with_article(row: Row) -> str:
    return f"the {row['sdk']}" if row["sdk"].endswith(" SDK") else str(row["sdk"])


def _totals(rows: Rows) -> Exhibit:
    known = _recognised(rows, "sdk")
    finding = "This scan recognised the SDK of no open endpoint."
    if known:
        lagging = leaders(known, "not_ready")
        finding = "No endpoint on an SDK that we recognise is known to lag."
        if len(lagging) == 1:
            (row,) = lagging
            verb = agree(row["not_ready"], "is", "are")
            endpoints = f"{number(row['not_ready'])} of {count(row['total'], 'open endpoint')}"
            finding = f"On {_with_article(row)}, {endpoints} {verb} not ready."
        elif lagging:
            names = listed([_with_article(row) for row in lagging])
            each = number(lagging[0]["not_ready"])
            finding = f"There is a tie for the most endpoints that are not ready: {names}, with {each} each."
        recognised = sum(row["total"] for row in known)
        everything = sum(row["total"] for row in rows)
        finding += f" We recognise the SDK of {number(recognised)} of {count(everything, 'open endpoint')}."
    return exhibit(
        "sdk_totals",
        exhibits.readiness([*known, *where(rows, sdk=_UNRECOGNISED)], "SDK", "sdk", as_counts=True),
        finding,
        "Open endpoints on each SDK, in all its generations. A bar's length is their number.",
        question="How many endpoints on each SDK are ready?",
    )


def _advice_by_sdk(results: Results) -> list[tuple[str, str, str]]:
    """An entry for each generation of an SDK in this scan, beside the others of that SDK, and for each framework."""
    families = _recognised(results["sdk_families"], "family")
    places = {row["sdk"]: place for place, row in enumerate(results["sdk_totals"])}
    families.sort(key=lambda row: (places.get(SDK_PRODUCTS.get(row["family"]), len(places)), label(row["family"])))
    stacks = [(row["family"], row) for row in families]
    stacks += [(row["framework"], row) for row in _recognised(results["frameworks"], "framework")]
    entries = []
    for name, row in stacks:
        if advice := advice_for_stack(name, results.revision):
            entries.append((f"advice-{name}", f"{label(name)} ({of(row['ready'], row['total'])} ready)", advice))
    return entries


def _by(rows: Rows, id_: str, key: str, noun: str) -> Exhibit:
    """Readiness by one kind of trait, which `key` names."""
    known = _recognised(rows, key)
    drawing = exhibits.readiness([*known, *where(rows, **{key: _UNRECOGNISED})], noun.split()[0].capitalize(), key)
    commonest = leaders(known, "total")
    if len(commonest) == 1:
        (row,) = commonest
        finding = f"The commonest {noun} that we recognise is {label(row[key])}, with {ready_share(row)} ready."
    elif commonest:
        names = listed([label(row[key]) for row in commonest])
        finding = (
            f"There is a tie for the commonest {noun}: {names}, with {count(commonest[0]['total'], 'endpoint')} each."
        )
    else:
        finding = f"No {noun} was recognised."
        drawing = replace(drawing, chart=None)
    question = f"How ready is each {noun}?"
    return exhibit(id_, drawing, finding, f"Open endpoints on each {noun}.", question=question)


def _trend(results: Results) -> Exhibit:
    """A line for each of the largest SDKs whose users had something to do."""
    rows = over_time.with_samples(_recognised(results["sdk_trend"], "family"), results["trend"])
    lines = {label(family): where(rows, family=family) for family in dict.fromkeys(row["family"] for row in rows)}
    lagged = [name for name, line in lines.items() if any(row["ready"] < row["total"] for row in line)]
    lagged.sort(key=lambda name: -lines[name][-1]["total"])
    shown = {name: lines[name] for name in lagged[: len(style.LINE_COLOURS)]}
    chart = over_time.chart({name: over_time.points(line) for name, line in shown.items()}, results["trend"])
    finding = "No server on an SDK that we recognise was seen to lag."
    if shown:
        finding = f"Among the servers that began on {lagged[0]}, the share ready {moved(lines[lagged[0]])}."
    return exhibit(
        "sdk_trend",
        over_time.first_and_latest(shown, "First SDK", chart, "ready"),
        finding,
        "Open servers, by the first SDK that each showed. So a server that upgrades stays in its line.",
        "These are the largest of the SDKs on which some server was not ready.",
        "What share is ready, by the SDK that a server began on?",
    )


def _waits(rows: Rows) -> Exhibit:
    last_rows: dict[tuple[str, str], Row] = {}
    median_days: dict[tuple[str, str], int] = {}
    for row in rows:
        if row["family"] != "all":
            last_rows[row["family"], row["cohort"]] = row
            if row["share"] >= 0.5:
                median_days.setdefault((row["family"], row["cohort"]), row["days"])

    def half_ready(row: Row) -> str:
        days = median_days.get((row["family"], row["cohort"]))
        return "not yet" if days is None else f"day {number(days)}"

    columns: list[Column] = [
        ("First SDK", lambda row: f"{label(row['family'])}, {mid_sentence(over_time.ARRIVAL_GROUPS[row['cohort']])}"),
        counted("Servers", "total"),
        ("Half were ready by", half_ready),
        ("Ready by the end", lambda row: f"{estimate(row)}, day {number(row['days'])}"),
    ]
    return exhibit(
        "time_to_ready.sdk",
        exhibits.table(sorted(last_rows.values(), key=lambda row: -row["total"]), columns),
        "",
        "Servers whose readiness was ever decided, with those still waiting and those that ended first.",
        "This is the Aalen-Johansen estimate. Days count from the first scan that has the server.",
        "How long until half of an SDK's servers are ready?",
    )
