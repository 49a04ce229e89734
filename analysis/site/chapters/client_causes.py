"""The figures on why clients fail, for the page on clients."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import exhibits
from analysis.site.charts import style
from analysis.site.exhibits import Column, counted, exhibit
from analysis.site.findings import commonest, only_the_first
from analysis.site.labels import NO_API_CALLED, client_name
from analysis.site.parts import Exhibit
from analysis.site.prose import without_marks
from analysis.site.results import Results, Row
from analysis.site.words import listed, mid_sentence, share
from checks.clients.causes import CAUSES

_MOST_CAUSES = 8


def flaws(results: Results, rows: Rows) -> Exhibit:
    """The figure of the flaws that stop a tested client."""
    finding = _with_quick_caveat(_commonest(rows, "flaw") or "No flaw is known to stop a tested client.", results)
    key = "Mending the first obstacle can uncover another."
    return _by_cause("flaws", rows, finding, key, "Which flaws stop a tested client most often?", style.ORANGE)


def limits(results: Results, rows: Rows) -> Exhibit:
    """The figure of the limits of model APIs that are broken."""
    finding = _commonest(rows, "fault") or "No list of tools is known to break a documented limit."
    finding = _with_quick_caveat(finding, results)
    return _by_cause("limits", rows, finding, NO_API_CALLED, "Which limits are broken most often?", style.ORANGE)


def eras(rows: Rows) -> Exhibit:
    """The figure of the endpoints that share no revision with a client."""
    sides = {"no_modern_revision": "a client with no handshake", "no_handshake": "clients that need the handshake"}
    parts = [f"{sides[row['cause']]} cannot use {share(row)}" for row in rows]
    finding = "No tested client is known to fail for want of a common era."
    if parts:
        finding = f"Of the open endpoints, {', and '.join(parts)}."
    key = "These are no flaws. A server that speaks the old protocol and the new avoids them."
    return _by_cause("eras", rows, finding, key, "How often do client and server share no revision?", style.BLUE)


def doubts(rows: Rows) -> Exhibit:
    """The figure of the reasons why an outcome is unknown."""
    finding = _commonest(rows, "reason") or "No outcome of a tested client is unknown."
    key = "Where the recorded replies do not settle an outcome, we do not guess."
    return _by_cause("unknown", rows, finding, key, "Why are some outcomes unknown?", style.HATCHED)


def fixes(id_: str, rows: Rows) -> list[tuple[str, str, str]]:
    """The anchor, the title and the fix of each of the commonest causes."""
    return [
        (f"{id_}-{row['cause']}", f"{_meaning(row)} (`{row['cause']}`)", CAUSES[row["cause"]].fix)
        for row in rows[:_MOST_CAUSES]
        if row["cause"] in CAUSES
    ]


def _by_cause(part: str, rows: Rows, finding: str, key: str, question: str, fill: str) -> Exhibit:
    """A figure of the commonest causes among these rows. `key` goes under its chart."""
    shown = rows[:_MOST_CAUSES]
    columns: list[Column] = [("Cause", lambda row: f"{_meaning(row)} (`{row['cause']}`)"), ("Endpoints", share)]
    columns += [
        counted("Hosts", "hosts"),
        ("Clients", lambda row: listed([client_name(id_) for id_ in row["clients"]])),
    ]
    chart = exhibits.share_bars(shown, lambda row: without_marks(_meaning(row)), fill)
    note = only_the_first(shown, rows)
    denominator = "Open endpoints. One counts under each cause that some client meets first."
    drawing = exhibits.table(shown, columns, chart and replace(chart, key=key))
    return exhibit(f"client_causes.{part}", drawing, finding, denominator, note, question)


def _meaning(row: Row) -> str:
    """A cause in words. A scan that another release graded can have a cause that this one lacks."""
    return CAUSES[row["cause"]].meaning.removesuffix(".") if row["cause"] in CAUSES else str(row["cause"])


def _commonest(rows: Rows, noun: str) -> str:
    return commonest(rows, noun, lambda row: f"“{mid_sentence(_meaning(row))}”")


def _with_quick_caveat(finding: str, results: Results) -> str:
    if results.is_quick:
        return f"{finding} A quick scan misses what is wrong with the tools of legacy servers."
    return finding
