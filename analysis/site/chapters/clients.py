"""The page for someone who builds a client: which clients can use the servers, and why they fail."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import exhibits, over_time
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, counted, exhibit, in_percent
from analysis.site.findings import commonest, moved_most
from analysis.site.labels import CLIENT_NAMES
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.prose import without_marks
from analysis.site.results import Results, Row, where
from analysis.site.words import count, interval, joined, listed, mid_sentence, number, of, percent, share
from checks.clients.causes import CAUSES
from checks.protocol.revisions import HEADLINE
from checks.util.text import printable

PATH = "clients.html"
FIGURES = {"client_reach", "client_causes", "client_readiness", "client_steps", "client_trend"}

_NAME, _TITLE = "Clients", "Which clients can use these servers?"
_MOST_CAUSES = 8
_NO_DATA = "This scan has no data on clients, because it was graded without them. `mcp-rollcall regrade` adds them."
_NONE_OPEN = "No endpoint is open, so there is none that a client could be judged on."
_QUICK = "A quick scan reads no legacy server's tools, so it cannot say how many endpoints each client can use."
_NOT_RUN = "No API was called: this rests on documented limits alone."
_STEPS = {"typescript-2-auto": "Turning on auto mode", "modern-only": "Dropping the handshake"}
# For tested and for documented clients: each outcome's column, its name and its fill.
_OUTCOMES = {
    "tested": (
        ("n", "Works", style.BLUE),
        ("unknown", "Unknown", style.HATCHED),
        ("loses_tools", "Loses tools", style.LIGHT_ORANGE),
        ("cannot_connect", "Cannot connect", style.ORANGE),
    ),
    "documented": (
        ("n", "Within the limits", style.LIGHT_BLUE),
        ("unknown", "Unknown", style.HATCHED),
        ("loses_tools", "Breaks a limit", style.ORANGE),
    ),
}
_WHY = (
    "A client is the part of an AI application that talks to servers. What its users notice is whether it connects, "
    "and gets every tool. A ready server can fail at that, and one that is not ready can work.",
    "We work each outcome out from the replies that the scan recorded, and test that reasoning against the real "
    "clients on synthetic servers. No tool is called.",
)
_ADVICE = (
    Advice(
        "If you build a client", "Weigh what each step away from the old handshake gains and loses, as shown below."
    ),
    Advice("If you run a server", "`mcp-rollcall check URL` gives the outcome and the fix for each of these clients."),
)


def page(results: Results) -> Page:
    if not _has_outcomes(results):
        return Page(PATH, _NAME, _TITLE, _finding(results), details=_trends(results))
    causes = where(results["client_causes"], basis="tested")
    flaws = where(causes, kind="flaw")
    steps = (
        "The TypeScript SDK 2 opens with the old handshake by default. In auto mode it tries the new way first, and it "
        "can be told to drop the handshake."
    )
    sections = [
        Section("steps", "The cost of leaving the handshake behind", [steps], [_steps(results)]),
        Section(
            "causes",
            "Why clients fail, and the fixes",
            figures=[_flaws(results, flaws)],
            entries=_fixes("fixes", flaws),
        ),
    ]
    details = [_ready(results), _eras(where(causes, kind="era")), _doubts(where(causes, kind="doubt"))]
    if where(results["client_reach"], basis="documented"):
        limits = where(results["client_causes"], basis="documented", kind="flaw")
        paragraph = (
            "An application passes a server's tools on to a model's API, which has limits of its own. We did not run "
            "these APIs. We compared each list with the limits that their vendors document or their users report. Many "
            "applications rewrite tools first, so a broken limit need not be a failure."
        )
        figures = [_reach(results, "documented"), _limits(results, limits)]
        fixes = _fixes("api-fixes", limits)
        sections.append(
            Section(
                "apis", "Do the tools suit the APIs of models?", [paragraph], figures, entries=fixes, is_folded=True
            )
        )
    return Page(
        PATH,
        _NAME,
        _TITLE,
        _finding(results),
        sections,
        headline=_headline(results),
        lead=_reach(results, "tested"),
        why=_WHY,
        advice=_ADVICE,
        details=[*details, *_trends(results)],
    )


def beside_the_headline(results: Results) -> Section:
    """The overview's section on clients."""
    title = "Ready is not the same as usable"
    if not _has_outcomes(results):
        return Section("clients", title, [_finding(results)])
    paragraph = (
        "Ready means that a server passes tests from the specification. Whether a real client can connect to it and "
        "get its tools is another question."
    )
    figure = replace(_reach(results, "tested"), id="client_reach.overview")
    return Section("clients", title, [paragraph], [figure], [("Why clients fail, and the fixes", PATH)])


def _has_outcomes(results: Results) -> bool:
    return any(row["total"] for row in results["client_reach"])


def _headline(results: Results) -> str:
    rows = where(results["client_reach"], basis="tested")
    if results.is_quick or rows[0]["total"] < 2:
        return ""
    if all(row["n"] == row["total"] for row in rows):
        return "Every tested client can use every open endpoint"
    if all(row["loses_tools"] or row["cannot_connect"] for row in rows):
        return "No tested client can use every open endpoint"
    if any(row["loses_tools"] or row["cannot_connect"] for row in rows):
        return "How many servers you can use depends on your client"
    return ""


def _finding(results: Results) -> str:
    if not _has_outcomes(results):
        return _NONE_OPEN if results["client_reach"] else _NO_DATA
    if results.is_quick:
        return _QUICK
    rows = where(results["client_reach"], basis="tested")
    return joined(_range(rows, "tested"), _unknown(rows), _ready_finding(results))


def _name(client: str) -> str:
    return CLIENT_NAMES.get(client, printable(client))


def _with_id(row: Row) -> str:
    return f"{_name(row['client'])} (`{row['client']}`)"


def _estimate(row: Row) -> str:
    if row["wilson_low"] is None:
        return share(row)
    return f"{percent(row['share'])} ({of(row['n'], row['total'])}, 95% interval {interval(row)})"


def _range(rows: Rows, basis: str) -> str:
    """A sentence on the least and the most that a client can use."""
    fewest, most = (pick(rows, key=lambda row: row["n"]) for pick in (min, max))
    if most["n"] == fewest["n"]:
        if basis == "tested":
            return f"Each tested client is known to work with {_estimate(most)} of open endpoints."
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
    fewest = where(rows, n=min(row["n"] for row in rows))
    finding = _range(rows, basis)
    if results.is_quick:
        finding = _QUICK
    elif len(fewest) < len(rows):
        finding += f" The share is lowest for {listed([_name(row['client']) for row in fewest])}."
    columns: list[Column] = [("Client", _with_id), ("Version" if is_tested else "Read on", lambda row: row["version"])]
    columns += [(outcomes[0][1], share), *(counted(name, column) for column, name, _ in outcomes[1:])]
    columns.append(in_percent("Each host once", "host_share"))
    if results.scan["is_sample"]:
        columns.append(("95% interval", interval))
    bars = []
    for row in rows:
        parts = {name: row[column] for column, name, _ in outcomes}
        bars.append(Bar(_name(row["client"]), share(row), parts, row["total"]))
    key = "To lose tools is to connect, and then to refuse the list or drop part of it." if is_tested else _NOT_RUN
    chart = exhibits.bars(bars, {name: fill for _, name, fill in outcomes}, key=key)
    return exhibit(
        f"client_reach.{basis}",
        exhibits.table(rows, columns, chart),
        joined(finding, _unknown(rows)),
        "Open endpoints, including those whose outcome is unknown.",
        question="How many endpoints can each client use?"
        if is_tested
        else "How many lists of tools suit each model API?",
    )


def _meaning(row: Row) -> str:
    """A cause in words. A scan that another release graded can have a cause that this one lacks."""
    return CAUSES[row["cause"]].meaning.removesuffix(".") if row["cause"] in CAUSES else str(row["cause"])


def _commonest(rows: Rows, noun: str) -> str:
    return commonest(rows, noun, lambda row: f"“{mid_sentence(_meaning(row))}”")


def _by_cause(part: str, rows: Rows, finding: str, key: str, question: str, fill: str) -> Exhibit:
    shown = rows[:_MOST_CAUSES]
    columns: list[Column] = [("Cause", lambda row: f"{_meaning(row)} (`{row['cause']}`)"), ("Endpoints", share)]
    columns += [counted("Hosts", "hosts"), ("Clients", lambda row: listed([_name(id_) for id_ in row["clients"]]))]
    chart = exhibits.share_bars(shown, lambda row: without_marks(_meaning(row)), fill)
    note = (
        f"These are the first {len(shown)} of {len(rows)}; the full result has all." if len(rows) > len(shown) else ""
    )
    denominator = "Open endpoints. One counts under each cause that some client meets first."
    drawing = exhibits.table(shown, columns, chart and replace(chart, key=key))
    return exhibit(f"client_causes.{part}", drawing, finding, denominator, note, question)


def _with_quick_caveat(finding: str, results: Results) -> str:
    if results.is_quick:
        return f"{finding} A quick scan misses what is wrong with the tools of legacy servers."
    return finding


def _flaws(results: Results, rows: Rows) -> Exhibit:
    finding = _with_quick_caveat(_commonest(rows, "flaw") or "No flaw is known to stop a tested client.", results)
    key = "Mending the first obstacle can uncover another."
    return _by_cause("flaws", rows, finding, key, "Which flaws stop a tested client most often?", style.ORANGE)


def _limits(results: Results, rows: Rows) -> Exhibit:
    finding = _commonest(rows, "fault") or "No list of tools is known to break a documented limit."
    finding = _with_quick_caveat(finding, results)
    return _by_cause("limits", rows, finding, _NOT_RUN, "Which limits are broken most often?", style.ORANGE)


def _eras(rows: Rows) -> Exhibit:
    sides = {"no_modern_revision": "a client with no handshake", "no_handshake": "clients that need the handshake"}
    parts = [f"{sides[row['cause']]} cannot use {share(row)}" for row in rows]
    finding = "No tested client is known to fail for want of a common era."
    if parts:
        finding = f"Of the open endpoints, {', and '.join(parts)}."
    key = "These are no flaws. A server that speaks the old protocol and the new avoids them."
    return _by_cause("eras", rows, finding, key, "How often do client and server share no revision?", style.BLUE)


def _doubts(rows: Rows) -> Exhibit:
    finding = _commonest(rows, "reason") or "No outcome of a tested client is unknown."
    key = "Where the recorded replies do not settle an outcome, we do not guess."
    return _by_cause("unknown", rows, finding, key, "Why are some outcomes unknown?", style.HATCHED)


def _fixes(id_: str, rows: Rows) -> list[tuple[str, str, str]]:
    return [
        (f"{id_}-{row['cause']}", f"{_meaning(row)} (`{row['cause']}`)", CAUSES[row["cause"]].fix)
        for row in rows[:_MOST_CAUSES]
        if row["cause"] in CAUSES
    ]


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

    bars = [Bar(name(row), share(row), {"Fails": row["n"], "Unknown": row["unknown"]}, row["total"]) for row in rows]
    chart = exhibits.bars(bars, {"Fails": style.ORANGE, "Unknown": style.HATCHED})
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
    fills = {
        "Gained": style.BLUE,
        "Lost: no revision in common": style.ORANGE,
        "Lost to a flaw": style.LIGHT_ORANGE,
        "Unknown": style.HATCHED,
    }
    bars = []
    for row in rows:
        step, total = _STEPS[row["after"]], row["total"]
        losses = {"Lost: no revision in common": row["lost_by_era"], "Lost to a flaw": row["lost"] - row["lost_by_era"]}
        bars.append(Bar(f"{step} gains", of(row["gained"], total), {"Gained": row["gained"]}, total))
        bars.append(Bar(f"{step} loses", of(row["lost"], total), losses | {"Unknown": row["unknown"]}, total))

    def changed(heading: str, change: str) -> Column:
        return heading, lambda row: f"{number(row[change])} ({number(row[f'{change}_by_era'])} by era)"

    columns: list[Column] = [("Step", lambda row: f"{_STEPS[row['after']]} (`{row['before']}` to `{row['after']}`)")]
    columns += [changed("Gains", "gained"), changed("Loses", "lost")]
    columns += [counted("No change", "same"), counted("Unknown", "unknown")]
    return exhibit(
        "client_steps",
        exhibits.table(rows, columns, exhibits.bars(bars, fills)),
        _QUICK if results.is_quick else joined(*map(_step_finding, rows)),
        "Open endpoints. The second step starts where the first ends.",
        "By era: on one side of the step, client and server share no revision. By a flaw: on one side, the client "
        "refuses something that the server sends. An endpoint is unknown if its outcome on either side is. Each URL "
        "counts here, even if its entry lists a newer one too.",
        "How many endpoints does a client gain and lose by each step?",
    )


def _trends(results: Results) -> list[Exhibit]:
    """A figure for the tested clients and one for the documented, where there are two scans to compare."""
    figures = []
    for basis in _OUTCOMES:
        rows = [row for row in where(results["client_trend"], basis=basis) if row["total"]]
        lines = {
            _name(client): where(rows, client=client) for client in sorted({row["client"] for row in rows}, key=_name)
        }
        lines = {name: line for name, line in lines.items() if len(line) > 1}
        if lines and results.has_history:
            figures.append(_trend(basis, lines, len(results["trend"])))
    return figures


def _trend(basis: str, lines: dict[str, Rows], all_scans: int) -> Exhibit:
    rows = [row for line in lines.values() for row in line]
    is_tested = basis == "tested"
    finding = moved_most(lines)
    unknown_at_first, unknown_at_last = (max(line[end]["unknown"] for line in lines.values()) for end in (0, -1))
    if unknown_at_first or unknown_at_last:
        finding += (
            f" The most outcomes that were unknown for one client: {number(unknown_at_first)} at first, "
            f"and {number(unknown_at_last)} at the end."
        )
    if any(row["marks"] for row in rows):
        finding += " Our own method changed in between."
    key = "" if is_tested else _NOT_RUN
    if any(row["unknown"] for row in rows):
        key = joined(key, "The shading adds those whose outcome is unknown.")
    notes = []
    if missing := all_scans - len({row["scan_id"] for row in rows}):
        notes.append(
            f"There is no point for {of(missing, all_scans)} scans: a scan has none if it is quick, was graded "
            "without clients, or has no open endpoint."
        )
    if any("client" in row["marks"] for row in rows):
        notes.append("A new version of a client is a change in our method.")
    question = "How has the share that each client can use moved?"
    if not is_tested:
        question = "How has the share within each API's documented limits moved?"
    points = {name: over_time.points(line, band=("share", "high")) for name, line in lines.items()}
    return exhibit(
        f"client_trend.{basis}",
        over_time.first_and_latest(lines, "Client", over_time.chart(points, rows, key, in_panels=True)),
        finding,
        "The endpoints that are open in each scan, including those whose outcome is unknown.",
        joined(*notes),
        question,
    )
