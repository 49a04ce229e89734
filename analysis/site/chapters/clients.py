"""Which clients can use the servers, for the whole report and for each named list."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import charts, exhibits
from analysis.site.charts import Bar
from analysis.site.exhibits import Column, counted, exhibit, in_percent
from analysis.site.labels import CLIENT_NAMES
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import count, interval, listed, mid_sentence, number, of, percent, share
from checks.clients.causes import CAUSES
from checks.protocol.revisions import HEADLINE
from checks.util.text import printable

PATH = "clients.html"
FIGURES = {"client_reach", "client_causes", "client_readiness", "client_steps", "client_trend"}
MOST_CAUSES = 8

_NO_DATA = "This scan has no data on clients, because it was graded without them. `mcp-rollcall regrade` adds them."
_NONE_OPEN = "No endpoint is open, so there is none that a client could be judged on."
_QUICK = "A quick scan reads no legacy server's tools, so it cannot say how many endpoints each client can use."
_WHAT_WORKS_MEANS = (
    "A client works with an endpoint if it connects and gets every tool of the list. No tool is called. We work that "
    "out from the replies that the scan recorded, and test our reasoning against the real clients on synthetic servers."
)
_NOT_RUN = "No API was called: this rests on documented limits alone."
# The headings of small charts have room for about 16 characters.
_SHORT_NAMES = {"typescript-2-auto": "Auto mode", "modern-only": "No handshake"}
_STEPS = {"typescript-2-auto": "Turning on auto mode", "modern-only": "Dropping the handshake"}
# By basis: each outcome's column, its name and its fill.
_OUTCOMES = {
    "tested": (
        ("n", "Works", charts.SOLID),
        ("unknown", "Unknown", charts.HATCHED),
        ("loses_tools", "Loses tools", charts.STRIPED),
        ("cannot_connect", "Cannot connect", charts.PALE),
    ),
    "documented": (
        ("n", "In limits", charts.DOTTED),
        ("unknown", "Unknown", charts.HATCHED),
        ("loses_tools", "Breaks a limit", charts.PALE),
    ),
}


def page(results: Results) -> Page:
    sections = [*_of_tested(results), *_of_documented(results)] if _has_outcomes(results) else []
    if trends := _trends(results):
        sections.append(Section("over-time", "Over time", figures=trends))
    finding = _finding(results)
    return Page(PATH, "Clients", "Which clients can use these servers?", finding, sections)


def cohort_pages(results: Results) -> list[Page]:
    """The same page for each named list. Its figures have ids of their own, and so a CSV but no SQL."""
    pages = []
    for prefix, name, its_results in results.cohorts:
        whole, sections = page(its_results), []
        for section in whole.sections:
            figures = [
                replace(each, id=prefix + each.id, denominator=f"{each.denominator} Only members of {name} count.")
                for each in section.figures
            ]
            sections.append(replace(section, figures=figures))
        title, finding = f"Which clients can use the servers in {name}?", f"In {name}, {mid_sentence(whole.finding)}"
        pages.append(Page(prefix + PATH, f"Clients: {name}", title, finding, sections))
    return pages


def beside_the_headline(results: Results) -> Section:
    """The overview's section on clients."""
    title = "Does it work with real clients?"
    if not _has_outcomes(results):
        return Section("clients", title, [_finding(results)])
    paragraph = (
        "Ready means that a server passes tests from the specification. Whether a client can connect to it and get "
        "its tools is another question: a ready server can fail, and one that is not ready can work."
    )
    figure = replace(_reach(results, "tested"), id="client_reach.overview")
    return Section("clients", title, [paragraph], [figure], [("Why clients fail, and the fixes", PATH)])


def _has_outcomes(results: Results) -> bool:
    return any(row["total"] for row in results["client_reach"])


def _is_quick(results: Results) -> bool:
    return bool(results.scan["options"]["depth"] == "quick")


def _finding(results: Results) -> str:
    if not _has_outcomes(results):
        return _NONE_OPEN if results["client_reach"] else _NO_DATA
    if _is_quick(results):
        return _QUICK
    rows = where(results["client_reach"], basis="tested")
    return " ".join(filter(None, (_range(rows, "tested"), _unknown(rows), _ready_finding(results))))


def _name(client: str) -> str:
    return CLIENT_NAMES.get(client, printable(client))


def _names(rows: Rows) -> str:
    return listed([_name(row["client"]) for row in rows])


def _with_id(row: Row) -> str:
    return f"{_name(row['client'])} (`{row['client']}`)"


def _tied(rows: Rows, pick: Callable[[Sequence[int]], int]) -> Rows:
    """All the rows with the count that `pick` chooses."""
    return where(rows, n=pick([row["n"] for row in rows]))


def _of_tested(results: Results) -> list[Section]:
    causes = where(results["client_causes"], basis="tested")
    flaws = where(causes, kind="flaw")
    why = _causes(results, "flaws", flaws, "Which flaws stop a tested client most often?")
    ready = (
        "Readiness does not cover all that a client demands. If you run a server, try it with "
        "`mcp-rollcall check URL`, which gives the outcome and the fix for each client."
    )
    steps = (
        "The TypeScript SDK 2 opens with the old handshake by default. In auto mode it tries the modern way first, "
        "and it can be told to drop the handshake. If you write a client, this is what each step would cost you on "
        "these servers."
    )
    return [
        Section("reach", "What each client can use", [_WHAT_WORKS_MEANS], [_reach(results, "tested")]),
        Section("causes", "Why clients fail", figures=[why]),
        *_fixes("fixes", "How to fix the flaws", flaws),
        Section("ready", "Ready, and still failing", [ready], [_ready(results)]),
        Section("steps", "Leaving the handshake behind", [steps], [_steps(results), _eras(where(causes, kind="era"))]),
        Section("unknown", "What we could not tell", figures=[_doubts(where(causes, kind="doubt"))]),
    ]


def _of_documented(results: Results) -> list[Section]:
    if not where(results["client_reach"], basis="documented"):
        return []
    limits = where(results["client_causes"], basis="documented", kind="flaw")
    paragraph = (
        "An application passes a server's tools on to a model's API, which has limits of its own. We did not run "
        "these APIs. We compared each list with the limits that their vendors document or their users report. Many "
        "applications rewrite tools first, so a broken limit need not be a failure."
    )
    figures = [_reach(results, "documented"), _causes(results, "limits", limits, "Which limits are broken most often?")]
    return [
        Section("apis", "Model APIs, on paper", [paragraph], figures),
        *_fixes("api-fixes", "How to stay within the limits", limits),
    ]


def _estimate(row: Row) -> str:
    if row["wilson_low"] is None:
        return share(row)
    return f"{percent(row['share'])} ({of(row['n'], row['total'])}, 95% interval {interval(row)})"


def _range(rows: Rows, basis: str) -> str:
    most, fewest = _tied(rows, max)[0], _tied(rows, min)[0]
    if most is fewest and basis == "tested":
        return f"Each tested client is known to work with {_estimate(most)} of open endpoints."
    if most is fewest:
        return f"The tools of {_estimate(most)} of open endpoints are known to be within each API's documented limits."
    span = f"between {_estimate(fewest)} and {_estimate(most)} of open endpoints"
    if basis == "tested":
        return f"Depending on the client, {span} are known to work."
    return f"Depending on the API, the tools of {span} are known to be within its documented limits."


def _unknown(rows: Rows) -> str:
    counts = {row["unknown"] for row in rows}
    if not any(counts):
        return ""
    return f"The outcome is unknown for {'up to ' if len(counts) > 1 else ''}{count(max(counts), 'endpoint')}."


def _reach(results: Results, basis: str) -> Exhibit:
    rows, outcomes = where(results["client_reach"], basis=basis), _OUTCOMES[basis]
    is_tested = basis == "tested"
    sentences = [_range(rows, basis)]
    if _is_quick(results):
        sentences = [_QUICK]
    elif len(fewest := _tied(rows, min)) < len(rows):
        sentences.append(f"The share is lowest for {_names(fewest)}.")
    columns: list[Column] = [("Client", _with_id), ("Version" if is_tested else "Read on", lambda row: row["version"])]
    columns += [(outcomes[0][1], share), *(counted(name, column) for column, name, _ in outcomes[1:])]
    columns.append(in_percent("Each host once", "host_share"))
    if results.scan["is_sample"]:
        columns.append(("95% interval", interval))
    bars = [
        Bar(_name(row["client"]), share(row), [(name, row[column] / row["total"]) for column, name, _ in outcomes])
        for row in rows
    ]
    return exhibit(
        f"client_reach.{basis}",
        exhibits.table(rows, columns, charts.bars(bars, {name: fill for _, name, fill in outcomes})),
        " ".join(filter(None, (*sentences, _unknown(rows)))),
        "Open endpoints, including those whose outcome is unknown.",
        "To lose tools is to connect, and then to refuse the list or to drop part of it." if is_tested else _NOT_RUN,
        "How many endpoints can each client use?" if is_tested else "How many lists of tools suit each model API?",
    )


def _meaning(row: Row) -> str:
    """A scan that another release graded can have a cause that this one lacks."""
    return CAUSES[row["cause"]].meaning.removesuffix(".") if row["cause"] in CAUSES else str(row["cause"])


def _commonest(rows: Rows, noun: str) -> str:
    leaders = _tied(rows, max)
    if len(leaders) == 1:
        which = "only" if len(rows) == 1 else "commonest"
        return f"The {which} {noun}, at {share(leaders[0])}: {mid_sentence(_meaning(leaders[0]))}."
    return f"{len(leaders)} {noun}s tie as the commonest, at {share(leaders[0])} each."


def _by_cause(part: str, rows: Rows, finding: str, note: str, question: str, fill: str) -> Exhibit:
    shown = rows[:MOST_CAUSES]
    columns: list[Column] = [("Cause", lambda row: f"{_meaning(row)} (`{row['cause']}`)"), ("Endpoints", share)]
    columns += [counted("Hosts", "hosts"), ("Clients", lambda row: listed([_name(id_) for id_ in row["clients"]]))]
    chart = charts.bars([Bar(_meaning(row), share(row), [("", row["share"])]) for row in shown], {"": fill})
    if len(rows) > len(shown):
        note += f" The CSV has all {len(rows)}."
    denominator = "Open endpoints. One counts under each cause that some client meets first."
    return exhibit(f"client_causes.{part}", exhibits.table(shown, columns, chart), finding, denominator, note, question)


def _causes(results: Results, part: str, rows: Rows, question: str) -> Exhibit:
    if part == "limits":
        finding = _commonest(rows, "fault") if rows else "No list of tools is known to break a documented limit."
        note = _NOT_RUN
    else:
        finding = _commonest(rows, "flaw") if rows else "No flaw is known to stop a tested client."
        note = "Mending the first obstacle can uncover another."
    if _is_quick(results):
        finding += " A quick scan misses what is wrong with the tools of legacy servers."
    return _by_cause(part, rows, finding, note, question, charts.WARM)


def _eras(rows: Rows) -> Exhibit:
    sides = {"no_modern_revision": "a client with no handshake", "no_handshake": "clients that need the handshake"}
    parts = [f"{sides[row['cause']]} cannot use {share(row)}" for row in rows]
    finding = "No tested client is known to fail for want of a common era."
    if parts:
        finding = f"Of the open endpoints, {', and '.join(parts)}."
    note = "These are differences of era, and no flaws. A server that speaks both eras avoids them."
    return _by_cause("eras", rows, finding, note, "How often do client and server share no era?", charts.SOLID)


def _doubts(rows: Rows) -> Exhibit:
    finding = _commonest(rows, "reason") if rows else "No outcome of a tested client is unknown."
    note = "Where the recorded replies do not settle an outcome, we do not guess."
    return _by_cause("unknown", rows, finding, note, "Why are some outcomes unknown?", charts.HATCHED)


def _fixes(id_: str, title: str, rows: Rows) -> list[Section]:
    entries = [
        (f"{id_}-{row['cause']}", f"{_meaning(row)} (`{row['cause']}`)", CAUSES[row["cause"]].fix)
        for row in rows[:MOST_CAUSES]
        if row["cause"] in CAUSES
    ]
    return [Section(id_, title, entries=entries)] if entries else []


def _ready_finding(results: Results) -> str:
    if not results["client_readiness"]:
        return ""
    (row,) = where(results["client_readiness"], client="any")
    ready = f"ready for {results.revision}"
    if row["total"] == 1:
        verdict = "still fails a modern client" if row["n"] else "works with every modern client"
        if row["unknown"]:
            verdict = "may or may not work with every modern client"
        return f"The one endpoint that is {ready} {verdict}."
    among = f"Of the {number(row['total'])} endpoints that are {ready},"
    finding = f"{among} none is known to fail a modern client"
    if row["n"]:
        verb = "fails" if row["n"] == 1 else "fail"
        finding = f"{among} {number(row['n'])} ({percent(row['share'])}) still {verb} a modern client"
    return f"{finding}, and for {number(row['unknown'])} it is unknown." if row["unknown"] else f"{finding}."


def _ready(results: Results) -> Exhibit:
    rows = results["client_readiness"]

    def name(row: Row) -> str:
        return "At least one modern client" if row["client"] == "any" else _name(row["client"])

    bars = [
        Bar(name(row), share(row), [("Fails", row["share"]), ("Unknown", row["unknown"] / row["total"])])
        for row in rows
    ]
    chart = charts.bars(bars, {"Fails": charts.STRIPED, "Unknown": charts.HATCHED})
    note = "A modern client tries the new protocol first. To fail is to lose tools, or not to connect."
    if results.revision != HEADLINE:
        note += f" These clients may not speak {results.revision} yet."
    return exhibit(
        "client_readiness",
        exhibits.table(rows, [("Client", name), ("Fails", share), counted("Unknown", "unknown")], chart),
        _ready_finding(results) or f"No endpoint is known to be ready for {results.revision}.",
        f"Endpoints that are ready for {results.revision}.",
        note,
        "How many ready endpoints still fail a modern client?",
    )


def _step_finding(row: Row) -> str:
    gained, lost = (number(row[change]) if row[change] else "none" for change in ("gained", "lost"))
    finding = f"{_STEPS[row['after']]} gains {gained} and loses {lost} of {count(row['total'], 'open endpoint')}"
    return f"{finding}, with {number(row['unknown'])} unknown." if row["unknown"] else f"{finding}."


def _steps(results: Results) -> Exhibit:
    rows = results["client_steps"]
    fills = {"By era": charts.SOLID, "By a flaw": charts.STRIPED, "Unknown": charts.HATCHED}
    bars = []
    for row in rows:
        step, total = _STEPS[row["after"]], row["total"]
        for change, verb in (("gained", "gains"), ("lost", "loses")):
            by_era = row[f"{change}_by_era"]
            parts = [("By era", by_era / total), ("By a flaw", (row[change] - by_era) / total)]
            bars.append(Bar(f"{step} {verb}", of(row[change], total), parts))
        if row["unknown"]:
            bars.append(Bar(f"{step}: unknown", of(row["unknown"], total), [("Unknown", row["unknown"] / total)]))

    def changed(heading: str, change: str) -> Column:
        return heading, lambda row: f"{number(row[change])} ({number(row[f'{change}_by_era'])} by era)"

    columns: list[Column] = [("Step", lambda row: f"{_STEPS[row['after']]} (`{row['before']}` to `{row['after']}`)")]
    columns += [changed("Gains", "gained"), changed("Loses", "lost")]
    columns += [counted("No change", "same"), counted("Unknown", "unknown")]
    return exhibit(
        "client_steps",
        exhibits.table(rows, columns, charts.bars(bars, fills)),
        " ".join([_QUICK] if _is_quick(results) else map(_step_finding, rows)),
        "Open endpoints. The second step starts where the first ends.",
        "By era: on one side of the step, client and server share no revision. By a flaw: on one side, the client "
        "refuses something that the server sends. An endpoint is unknown if its outcome on either side is.",
    )


def _trends(results: Results) -> list[Exhibit]:
    """A figure for each basis that has two scans to compare."""
    figures = []
    for basis in _OUTCOMES:
        rows = [row for row in where(results["client_trend"], basis=basis) if row["total"]]
        lines = {client: where(rows, client=client) for client in sorted({row["client"] for row in rows}, key=_name)}
        if lines := {client: line for client, line in lines.items() if len(line) > 1}:
            figures.append(_trend(basis, lines, len(results["trend"])))
    return figures


def _trend_finding(lines: dict[str, Rows]) -> str:
    changes = {client: round(abs(line[-1]["share"] - line[0]["share"]), 6) for client, line in lines.items()}
    if not any(changes.values()):
        return "Each share is the same in its latest scan as in its first."
    leaders = [lines[client] for client, change in changes.items() if change == max(changes.values())]
    line, names = leaders[0], _names([each[0] for each in leaders])
    courses = {(exhibits.moved(each), each[0]["unknown"], each[-1]["unknown"]) for each in leaders}
    if len(courses) > 1:
        return f"The share moved most for {names}, by {100 * max(changes.values()):.1f} points each."
    which = "Every share" if len(leaders) == len(lines) else f"The share moved most for {names}: it"
    finding = f"{which} {exhibits.moved(line)}."
    if line[0]["unknown"] or line[-1]["unknown"]:
        first, last = count(line[0]["unknown"], "endpoint"), number(line[-1]["unknown"])
        finding += f" The outcome was unknown for {first} at first, and for {last} at the end."
    return finding


def _trend(basis: str, lines: dict[str, Rows], all_scans: int) -> Exhibit:
    rows = [row for line in lines.values() for row in line]
    short = {_SHORT_NAMES.get(client, _name(client).replace(" SDK", "")): line for client, line in lines.items()}
    drawing = exhibits.curves(short, "Client", rows)
    cells = [
        (_with_id(line[0]), first, latest, f"{number(line[0]['unknown'])}, then {number(line[-1]['unknown'])}")
        for line, (_, first, latest) in zip(lines.values(), drawing.rows, strict=True)
    ]
    finding = _trend_finding(lines)
    if any(line[0]["is_sample"] or line[-1]["is_sample"] for line in lines.values()):
        finding += " That rests on a sample, so a small change may be chance."
    if any(row["marks"] for row in rows):
        finding += " Our own method changed in between."
    is_tested = basis == "tested"
    notes = ["Auto mode and No handshake are settings of the TypeScript SDK 2." if is_tested else _NOT_RUN]
    if missing := all_scans - len({row["scan_id"] for row in rows}):
        notes.append(
            f"There is no point for {of(missing, all_scans)} scans: a scan has none if it is quick, was graded "
            "without clients, or has no open endpoint."
        )
    if any("client" in row["marks"] for row in rows):
        notes.append("A new version of a client is a change in our method.")
    return exhibit(
        f"client_trend.{basis}",
        replace(drawing, columns=(*drawing.columns, "Unknown"), rows=cells),
        finding,
        "The endpoints that are open in each scan, including those whose outcome is unknown.",
        " ".join(notes),
        "How has the share that each client can use moved?"
        if is_tested
        else "How has the share within each API's documented limits moved?",
    )
