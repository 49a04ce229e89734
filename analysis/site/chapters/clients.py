"""The page for someone who builds a client: which clients can use the servers, and why they fail."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import exhibits
from analysis.site.chapters import client_causes, client_trends
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, counted, exhibit, in_percent
from analysis.site.labels import NO_API_CALLED, client_name
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import agree, count, interval, joined, listed, number, of, percent, share
from checks.protocol.revisions import HEADLINE

PATH = "clients.html"
FIGURES = {"client_reach", "client_causes", "client_readiness", "client_steps", "client_trend"}

_NAME = "Clients"
_TITLE = "Which clients can use these servers?"
_NO_DATA = "This scan has no data on clients, because it was graded without them. `mcp-rollcall regrade` adds them."
_NONE_OPEN = "No endpoint is open, so there is none that a client could be judged on."
_QUICK = "A quick scan reads no legacy server's tools, so it cannot say how many endpoints each client can use."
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
        return Page(PATH, _NAME, _TITLE, _finding(results), details=client_trends.figures(results))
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
            figures=[client_causes.flaws(results, flaws)],
            entries=client_causes.fixes("fixes", flaws),
        ),
    ]
    details = [
        _ready(results),
        client_causes.eras(where(causes, kind="era")),
        client_causes.doubts(where(causes, kind="doubt")),
    ]
    if where(results["client_reach"], basis="documented"):
        limits = where(results["client_causes"], basis="documented", kind="flaw")
        paragraph = (
            "An application passes a server's tools on to a model's API, which has limits of its own. We did not run "
            "these APIs. We compared each list with the limits that their vendors document or their users report. Many "
            "applications rewrite tools first, so a broken limit need not be a failure."
        )
        figures = [_reach(results, "documented"), client_causes.limits(results, limits)]
        fixes = client_causes.fixes("api-fixes", limits)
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
        details=[*details, *client_trends.figures(results)],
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


def _with_id(row: Row) -> str:
    return f"{client_name(row['client'])} (`{row['client']}`)"


def _estimate(row: Row) -> str:
    if row["wilson_low"] is None:
        return share(row)
    return f"{percent(row['share'])} ({of(row['n'], row['total'])}, 95% interval {interval(row)})"


def _range(rows: Rows, basis: str) -> str:
    """A sentence on the least and the most that a client can use."""
    fewest = min(rows, key=lambda row: row["n"])
    most = max(rows, key=lambda row: row["n"])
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
    """The figure of how many endpoints each tested, or each documented, client can use."""
    rows = where(results["client_reach"], basis=basis)
    outcomes = _OUTCOMES[basis]
    is_tested = basis == "tested"
    fewest = where(rows, n=min(row["n"] for row in rows))
    finding = _range(rows, basis)
    if results.is_quick:
        finding = _QUICK
    elif len(fewest) < len(rows):
        finding += f" The share is lowest for {listed([client_name(row['client']) for row in fewest])}."
    columns: list[Column] = [("Client", _with_id), ("Version" if is_tested else "Read on", lambda row: row["version"])]
    columns += [(outcomes[0][1], share), *(counted(name, column) for column, name, _ in outcomes[1:])]
    columns.append(in_percent("Each host once", "host_share"))
    if results.scan["is_sample"]:
        columns.append(("95% interval", interval))
    bars = []
    for row in rows:
        parts = {name: row[column] for column, name, _ in outcomes}
        bars.append(Bar(client_name(row["client"]), share(row), parts, row["total"]))
    key = "To lose tools is to connect, and then to refuse the list or drop part of it." if is_tested else NO_API_CALLED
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
        verb = agree(row["n"], "fails", "fail")
        finding = f"{among} {number(row['n'])} ({percent(row['share'])}) still {verb} a modern client"
    return f"{finding}, and for {number(row['unknown'])} it is unknown." if row["unknown"] else f"{finding}."


def _ready(results: Results) -> Exhibit:
    """The figure of the ready endpoints that still fail a modern client."""
    rows = results["client_readiness"]

    def name(row: Row) -> str:
        return "At least one modern client" if row["client"] == "any" else client_name(row["client"])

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
    gained = number(row["gained"]) if row["gained"] else "none"
    lost = number(row["lost"]) if row["lost"] else "none"
    finding = f"{_STEPS[row['after']]} gains {gained} and loses {lost} of {count(row['total'], 'open endpoint')}"
    return f"{finding}, with {number(row['unknown'])} unknown." if row["unknown"] else f"{finding}."


def _steps(results: Results) -> Exhibit:
    """The figure of what a client gains and loses by each step away from the handshake."""
    rows = results["client_steps"]
    fills = {
        "Gained": style.BLUE,
        "Lost: no revision in common": style.ORANGE,
        "Lost to a flaw": style.LIGHT_ORANGE,
        "Unknown": style.HATCHED,
    }
    bars = []
    for row in rows:
        step = _STEPS[row["after"]]
        total = row["total"]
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
