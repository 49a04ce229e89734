"""The page for someone who wants to speed the move up: which step would make the most servers ready."""

from analysis.db.dataset import Rows
from analysis.site import exhibits
from analysis.site.chapters import failed_rules
from analysis.site.charts import style
from analysis.site.exhibits import Column, exhibit, shares
from analysis.site.findings import commonest, leaders
from analysis.site.labels import faults, label
from analysis.site.next_steps import advice_for_stack
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import count, mid_sentence, number, percent, share, some_of

_MOST_ADVISED = 2
# For each lever that is no SDK: its name in a chart, and in a sentence.
_LEVERS = {
    "finish": ("Speak the revision, but fail a test", "the servers that speak the revision but fail a test"),
    "largest_host": ("On the largest host, SDK unknown", "the servers on the largest host"),
    "other": ("Elsewhere, SDK unknown", "the scattered servers whose SDK we do not recognise"),
}
_WHY = (
    "An author seldom has to write the protocol: an SDK speaks it, or a host runs the server. Where that is so, one "
    "release or one operator's decision can move a whole group. Any other server has to be moved by its own author.",
    "An upgrade is not always enough. A server can speak the new revision and still fail a test, for instance behind a "
    "proxy that drops its headers.",
)


def page(results: Results) -> Page:
    levers = results["levers"]
    finding = f"No open endpoint is known to lag behind {results.revision}."
    if levers:
        lagging = some_of(sum(row["n"] for row in levers), levers[0]["total"], "open endpoint", ("is", "are"))
        finding = f"{lagging} not ready. {_largest_group(levers)}"
    must, *other_rules = failed_rules.figures(results)
    beyond = (
        "Readiness takes three tests, and the specification asks for much more. Here each server is judged by the "
        "revision that it speaks."
    )
    rules = [("Every rule, with its meaning and fix", "rules/index.html")]
    sections = [
        Section("steps", "What they get wrong", figures=[_blockers(results["blockers"], results.revision)]),
        Section("rules", "Faults beyond readiness", [beyond], [must], rules),
    ]
    return Page(
        "blockers.html",
        "Obstacles",
        "What holds servers back?",
        finding,
        sections,
        headline=_headline(levers),
        lead=_levers(levers),
        why=_WHY if levers else (),
        advice=_advice(levers, results.revision),
        details=[*other_rules, *_protocol(results), _declared_transport(results["declared_transport"])],
    )


def _on_sdks(levers: Rows) -> Rows:
    return [row for row in levers if row["lever"] not in _LEVERS]


def _headline(levers: Rows) -> str:
    lagging = sum(row["n"] for row in levers)
    if lagging < 2:
        return ""
    counts = {row["lever"]: row["n"] for row in levers}
    if sum(row["n"] for row in _on_sdks(levers)) > lagging / 2:
        return "Most endpoints that lag run on an SDK that needs an upgrade or a setting"
    if counts.get("largest_host", 0) > lagging / 2:
        return "One host holds most of the endpoints that lag"
    if counts.get("finish", 0) > lagging / 2:
        return "Most endpoints that lag speak the new protocol, but fail a test"
    if counts.get("other", 0) > lagging / 2:
        return "Most endpoints that lag are scattered, on no SDK that we recognise"
    return "No single step would make most of the lagging endpoints ready"


def _advice(levers: Rows, revision: str) -> list[Advice]:
    advice = []
    for row in _on_sdks(levers)[:_MOST_ADVISED]:
        if text := advice_for_stack(row["lever"], revision):
            advice.append(Advice(f"If you use {label(row['lever'])}", text))
    if levers:
        text = "`mcp-rollcall check URL` names your SDK if it can, with each failed test and its fix."
        advice.append(Advice("If you run any other server", text, ("Advice for every SDK", "stacks.html#advice")))
    return advice


def _in_a_sentence(row: Row) -> str:
    return _LEVERS[row["lever"]][1] if row["lever"] in _LEVERS else f"the servers on {label(row['lever'])}"


def _largest_group(levers: Rows) -> str:
    return commonest(
        levers, "group", _in_a_sentence, adjective="largest", value=lambda row: count(row["n"], "endpoint")
    )


def _levers(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return _LEVERS[row["lever"]][0] if row["lever"] in _LEVERS else f"On {label(row['lever'])}"

    finding = _largest_group(rows)
    by_host = leaders(rows, "host_share")
    if len(by_host) == 1 and by_host != leaders(rows):
        finding += f" If each host counts once, the largest is {_in_a_sentence(by_host[0])}."
    hosts: Column = ("Each host once", lambda row: f"{percent(row['host_share'])} of {number(row['total_hosts'])}")
    return exhibit(
        "levers",
        shares(rows, "Group", name, hosts, fill=style.ORANGE),
        finding,
        "Open endpoints. Each bar is what its group would add to the share that is ready.",
        "Each endpoint counts once, under the first that fits: it already speaks the revision, its SDK is recognised, "
        "it is on the largest host, or none of these. So a group can be smaller here than in the figures by SDK.",
        "Which endpoints are not ready?",
    )


def _blockers(rows: Rows, revision: str) -> Exhibit:
    def fault(row: Row) -> str:
        return faults(revision).get(row["rule"], f"Fails {row['rule']}")

    columns: list[Column] = [("Fault", lambda row: f"{fault(row)} (`{row['rule']}`)"), ("Endpoints", share)]
    return exhibit(
        "blockers",
        exhibits.table(rows, columns, exhibits.share_bars(rows, fault, style.ORANGE)),
        commonest(rows, "fault", lambda row: f"“{mid_sentence(fault(row))}”"),
        "Endpoints that are not ready. One can have several faults.",
        "The table links each fault to its fix.",
        "Why is an endpoint not ready?",
    )


def _protocol(results: Results) -> list[Exhibit]:
    def name(row: Row) -> str:
        return label(row["value"])

    def by(dimension: str, noun: str, question: str) -> Exhibit:
        by_host = {row["value"]: row for row in where(results["protocol"], dimension=dimension, unit="host")}
        rows = where(results["protocol"], dimension=dimension, unit="endpoint")
        hosts: Column = ("Each host once", lambda row: percent(by_host[row["value"]]["share"]))
        finding = commonest(rows, noun, lambda row: f"“{name(row)}”")
        drawing = shares(rows, dimension.title(), name, hosts)
        return exhibit(f"protocol.{dimension}", drawing, finding, "Open endpoints.", question=question)

    return [
        by("era", "answer", "Do servers speak the old protocol, the new, or both?"),
        by("version", "revision", "What is the newest revision that each speaks?"),
        by("transport", "transport", "Which transport do they use?"),
    ]


def _declared_transport(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return f"Listed as {label(row['declared'])}, speaks {label(row['observed'])}"

    finding = ""
    if rows:
        wrong = sum(row["n"] for row in rows if row["declared"] != row["observed"])
        listings = some_of(wrong, sum(row["n"] for row in rows), "listing", ("names", "name"))
        finding = f"{listings} another transport than the one that answered."
    denominator = "Listings of open endpoints that declare that transport."
    return exhibit("declared_transport", shares(rows, "Listing", name), finding, denominator)
