"""The rankings of the rules that fail most often."""

from analysis.db.dataset import Rows
from analysis.privacy.policy import WITHHELD
from analysis.site import exhibits
from analysis.site.chapters.rules import RULES, is_readiness_test
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, counted, exhibit
from analysis.site.findings import commonest, only_the_first
from analysis.site.labels import GUARDED, LEVELS
from analysis.site.parts import Exhibit
from analysis.site.prose import without_marks
from analysis.site.results import Results, Row, find
from analysis.site.words import count, joined, mid_sentence, of, some_of

_MOST_SHOWN = 8
_NONE = "No failure of such a rule is published for this scan."


def figures(results: Results) -> list[Exhibit]:
    """The broken requirements, the ignored advice and, where it may be shown, the check of a request's Origin."""
    requirements = []
    advice = []
    origin = []
    for row in results["failed_rules"]:
        if row["rule"].startswith("origin."):
            origin.append(row)
        elif row["level"] == "must":
            requirements.append(row)
        elif row["level"] != "readiness" or not is_readiness_test(row["rule"], results.revision):
            advice.append(row)
    found = [
        _ranking(results, "must", "Which requirements do the most endpoints break?", requirements),
        _ranking(results, "other", "Which advice do the most endpoints ignore?", advice),
    ]
    if results.shows("authorization"):
        found.append(_origin(results, origin))
    return found


def _wanted(row: Row) -> str:
    """What a rule asks for. A scan that another release graded can have a rule that this one lacks."""
    return RULES[row["rule"]].meaning.removesuffix(".") if row["rule"] in RULES else str(row["rule"])


def _counts_hosts(row: Row, results: Results) -> bool:
    return results.is_guarded and row["rule"] in WITHHELD


def _ranking(results: Results, part: str, question: str, rows: Rows, finding: str = "", note: str = "") -> Exhibit:
    def failures(row: Row) -> str:
        return f"{of(row['n'], row['total'])}{' hosts' if _counts_hosts(row, results) else ''}"

    shown = rows[:_MOST_SHOWN]
    bars = []
    for row in shown:
        unit = "Hosts that fail" if _counts_hosts(row, results) else "Endpoints that fail"
        bars.append(Bar(without_marks(_wanted(row)), f"failed by {failures(row)}", {unit: row["n"]}))
    fills = dict.fromkeys(("Endpoints that fail", "Hosts that fail"), style.ORANGE)
    columns: list[Column] = [("Rule", lambda row: f"{_wanted(row)} (`{row['rule']}`)"), ("Fail", failures)]
    columns += [("Level", lambda row: LEVELS[row["level"]]), counted("Undecided", "undecided")]
    finding = finding or commonest(
        rows,
        "rule",
        lambda row: f"“{_wanted(row)}”",
        adjective="most failed",
        value=lambda row: count(row["n"], "failure"),
    )
    denominator = "Endpoints that the rule applies to, and on which it was decided."
    if any(_counts_hosts(row, results) for row in shown):
        denominator += " Origin and authorization rules count hosts instead."
        note = joined(note, f"For Origin and authorization rules: {mid_sentence(GUARDED)}")
    note = joined(note, only_the_first(shown, rows))
    drawing = exhibits.table(shown, columns, exhibits.bars(bars, fills, has_legend=False))
    return exhibit(f"failed_rules.{part}", drawing, finding or _NONE, denominator, note, question)


def _origin(results: Results, rows: Rows) -> Exhibit:
    finding = ""
    if row := find(rows, rule="origin.validated"):
        noun = "tested host" if _counts_hosts(row, results) else "tested endpoint"
        finding = (
            f"{some_of(row['n'], row['total'], noun, ('serves', 'serve'))} a request that comes from a foreign "
            "website. That matters most for a server that trusts its network, since any page that its user visits "
            f"can then call it. {RULES['origin.validated'].fix}"
        )
    note = "These stand apart, because the specification does not say which origins are invalid."
    return _ranking(results, "origin", "Do servers turn away requests from other websites?", rows, finding, note)
