"""What holds servers back, and which rules they fail."""

from analysis.db.dataset import Rows
from analysis.privacy.policy import WITHHELD
from analysis.site.chapters.rules import RULES
from analysis.site.exhibits import Column, counted, exhibit, largest, shares
from analysis.site.labels import LEVELS, faults, label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.prose import without_marks
from analysis.site.results import Results, Row, where
from analysis.site.words import mid_sentence, number, percent, share

MOST_FAILED = 12
GUARDED = "Each host counts once, and a total of fewer than 20 hosts, or of all, is not published."

# Each lever's name in a chart and in a sentence, with a place for the revision.
_LEVERS = {
    "finish": ("Mend those that already speak {}", "servers that already speak {} but fail a test"),
    "largest_host": ("Bring the largest host's servers to {}", "the servers on the largest host"),
    "other": ("Bring the rest, on no known SDK, to {}", "scattered servers on no SDK that we recognise"),
}


def page(results: Results) -> Page:
    levers, rules = results["levers"], [("Every rule, with its meaning and fix", "rules/index.html")]
    revision = results.revision
    finding = f"No open endpoint is known to lag behind {revision}."
    if levers:
        legacy = sum(row["n"] for row in where(results["protocol"], unit="endpoint", value="legacy"))
        finding = (
            f"{number(sum(row['n'] for row in levers))} of {number(levers[0]['total'])} open endpoints are not ready, "
            f"and {number(legacy)} speak only the old protocol. The largest group is "
            f"{_lever(levers[0], revision)[1]}: bringing them to {revision} could add "
            f"{100 * levers[0]['share']:.1f} points to the share ready."
        )
    conformance = "These are apart from readiness: each server is judged by the rules of the revision that it speaks."
    steps = [_levers(levers, revision), _blockers(results["blockers"], revision)]
    sections = [
        Section("steps", "What would move the number", figures=steps),
        Section("spoken", "What servers speak", figures=_protocol(results)),
        Section("rules", "The most failed rules", [conformance], _failed_rules(results), rules),
    ]
    return Page("blockers.html", "What holds servers back", "What holds servers back?", finding, sections)


def _lever(row: Row, revision: str) -> list[str]:
    if row["lever"] in _LEVERS:
        return [name.format(revision) for name in _LEVERS[row["lever"]]]
    sdk = label(row["lever"])
    return [f"Upgrade from {sdk} to an SDK with {revision}", f"the servers on {sdk}"]


def _levers(rows: Rows, revision: str) -> Exhibit:
    hosts: Column = ("Each host once", lambda row: f"{percent(row['host_share'])} of {number(row['total_hosts'])}")
    finding = largest(rows, "The largest group is {name}, at {share}.", lambda row: _lever(row, revision)[1])
    if rows and (by_host := max(rows, key=lambda row: row["host_share"])) is not rows[0]:
        name = _lever(by_host, revision)[1]
        finding += f" If each host counts once, it is {name}, at {percent(by_host['host_share'])}."
    return exhibit(
        "levers",
        shares(rows, "Step", lambda row: _lever(row, revision)[0], hosts),
        finding,
        "Open endpoints. The bars add up to the share that is not ready.",
        f"Each endpoint counts once, under the first that fits: it already speaks {revision}, its SDK is recognised, "
        "it is on the largest host, or none of these. So a group can be smaller here than in the figures by SDK. An "
        "upgrade alone may not make every server ready.",
        "Which step would make the most servers ready?",
    )


def _blockers(rows: Rows, revision: str) -> Exhibit:
    def fault(row: Row) -> str:
        return faults(revision).get(row["rule"], f"Fails {row['rule']}")

    return exhibit(
        "blockers",
        shares(rows, "Fault", lambda row: f"{fault(row)} (`{row['rule']}`)", fault=fault),
        largest(rows, "The commonest fault, at {share}: the server {name}.", lambda row: mid_sentence(fault(row))),
        "Endpoints that are not ready. One can have several faults.",
        f"The fixes are under {', '.join('`' + row['rule'] + '`' for row in rows)}.",
        "What is wrong with those that are not ready?",
    )


def _protocol(results: Results) -> list[Exhibit]:
    def name(row: Row) -> str:
        return label(row["value"])

    def by(dimension: str, question: str, finding: str, note: str = "") -> Exhibit:
        hosts = {row["value"]: row for row in where(results["protocol"], dimension=dimension, unit="host")}
        rows = where(results["protocol"], dimension=dimension, unit="endpoint")
        column: Column = ("Each host once", lambda row: percent(hosts[row["value"]]["share"]))
        drawing = shares(rows, dimension.title(), name, column)
        id_ = f"protocol.{dimension}"
        return exhibit(id_, drawing, largest(rows, finding, name), "Open endpoints.", note, question)

    eras = "Legacy is the old protocol, with a handshake, and modern is the new. A server can speak both."
    declared = results["declared_transport"]
    wrong = sum(row["n"] for row in declared if row["declared"] != row["observed"])
    total = sum(row["n"] for row in declared)
    misnamed = f"{number(wrong)} of {number(total)} listings name another transport than the one that answered."
    return [
        by("era", "Which era do servers speak?", "The largest group is “{name}”, at {share}.", eras),
        by("version", "What is the newest revision that each speaks?", "The commonest is {name}, at {share}."),
        by("transport", "Which transport do they use?", "The commonest is {name}, at {share}."),
        exhibit(
            "declared_transport",
            shares(
                declared, "Listing", lambda row: f"Listed {label(row['declared'])}, speaks {label(row['observed'])}"
            ),
            misnamed if declared else "",
            "Listings of open endpoints that declare that transport.",
        ),
    ]


def _failed_rules(results: Results) -> list[Exhibit]:
    def wanted(row: Row) -> str:
        return RULES[row["rule"]].meaning if row["rule"] in RULES else ""

    def top(part: str, question: str, rows: Rows, note: str = "") -> Exhibit:
        drawing = shares(
            rows[:MOST_FAILED],
            "Rule",
            lambda row: f"`{row['rule']}` {wanted(row)}",
            ("Level", lambda row: LEVELS[row["level"]]),
            counted("Undecided", "undecided"),
            fault=lambda row: f"Fails “{without_marks(wanted(row)).rstrip('.') or row['rule']}”",
        )
        finding = "No failure of such a rule is published for this scan."
        if rows:
            finding = f"The rule with the most failures is `{rows[0]['rule']}`, at {share(rows[0])}."
        if results.is_guarded and any(row["rule"] in WITHHELD for row in rows):
            note += f" For Origin and authorization rules: {mid_sentence(GUARDED)}"
        if len(rows) > MOST_FAILED:
            note += f" The CSV has all {len(rows)}."
        denominator = "Endpoints on which the rule applies at that level, and was decided. The table links each rule."
        return exhibit(f"failed_rules.{part}", drawing, finding, denominator, note.strip(), question)

    rows = [row for row in results["failed_rules"] if row["level"] != "readiness"]
    origin = [row for row in rows if row["rule"].startswith("origin.")]
    rest = [row for row in rows if row not in origin]
    figures = [
        top("must", "Which requirements are broken most?", where(rest, level="must")),
        top("other", "Which advice is ignored most?", [row for row in rest if row["level"] != "must"]),
    ]
    note = "These stand apart, because the specification does not say which origins are invalid."
    if results.shows("authorization"):
        figures.append(top("origin", "Do servers check a request's Origin?", origin, note))
    return figures
