"""A page for each rule, and their index."""

from itertools import groupby

from analysis.site import exhibits
from analysis.site.exhibits import counted, exhibit, in_percent
from analysis.site.labels import LEVELS, faults, label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.prose import rule_path
from analysis.site.results import Results, Row, where
from analysis.site.words import count, listed, mid_sentence, number, of, percent, share
from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Rule
from checks.observation.transcript import Depth

RULES = {rule.id: rule for rule in CATALOGUE}

_GROUPS = {
    "auth": "Authorization",
    "cache": "Caching",
    "discover": "Discovery",
    "http": "HTTP",
    "meta": "Request metadata",
    "page": "Pagination",
    "rpc": "JSON-RPC",
    "sse": "Event streams",
    "tls": "TLS",
}


def pages(results: Results) -> list[Page]:
    return [_page(rule, results) for rule in CATALOGUE]


def index(results: Results) -> Page:
    def entry(rule: Rule) -> tuple[str, str, str]:
        decided = [row for row in _totals(rule, results) if row["total"]]
        failed = f"Failed by {listed([share(row) for row in decided])}." if decided else ""
        return rule.id, f"`{rule.id}`", f"{rule.meaning} {LEVELS[rule.level]}. {failed}"

    sections = [
        Section(f"group-{group}", _GROUPS.get(group, group.capitalize()), entries=[entry(rule) for rule in rules])
        for group, rules in groupby(sorted(CATALOGUE, key=_heading), lambda rule: rule.group)
    ]
    failed = len({row["rule"] for row in results["failed_rules"]})
    finding = f"Servers in this scan fail {failed} of the {count(len(CATALOGUE), 'rule')}. Each rule has a page with "
    finding += "its meaning, its fix and its clause in the specification."
    return Page("rules/index.html", "Rules", "What are servers tested on?", finding, sections)


def _heading(rule: Rule) -> str:
    return _GROUPS.get(rule.group, rule.group).lower()


def _totals(rule: Rule, results: Results) -> list[Row]:
    if rule.public:
        return where(results["rule_outcomes"], rule=rule.id, family="all")
    return where(results["failed_rules"], rule=rule.id)


def _finding(rule: Rule, results: Results) -> str:
    rows = [row for row in _totals(rule, results) if row["total"]]
    if rows:
        unit = "hosts" if results.is_guarded and not rule.public else "endpoints"
        return " ".join(
            f"{of(row['n'], row['total'])} {unit} ({percent(row['share'])}) fail this rule"
            + (f" where it is {mid_sentence(LEVELS[row['level']])}." if len(rows) > 1 else ".")
            for row in rows
        )
    if rule.depth is Depth.FULL:
        return "A scan does not test this rule, because that takes more than a stranger should send."
    if not rule.public:
        return "No failure of this rule is published here: there was none, or its results are withheld."
    return "This rule was decided on no endpoint in this scan."


def _figure(rule: Rule, results: Results) -> Exhibit:
    if rule.public:
        id_, rows = "rule_outcomes", where(results["rule_outcomes"], rule=rule.id)
        name = ("SDK", lambda row: "All" if row["family"] == "all" else label(row["family"]))
    else:
        id_, rows, name = "failed_rules", _totals(rule, results), ("Level", lambda row: LEVELS[row["level"]])
    columns = [
        name,
        ("Fail", lambda row: of(row["n"], row["total"])),
        in_percent("Share"),
        counted("Undecided", "undecided"),
    ]
    unit = "Hosts" if results.is_guarded and not rule.public else "Endpoints"
    denominator = f"{unit} to which the rule applies, and on which it was decided."
    return exhibit(id_, exhibits.table(rows, columns), "", denominator, question="Who fails it?")


def _page(rule: Rule, results: Results) -> Page:
    levels = [
        f"{LEVELS[level]} for a server that speaks {listed([revision for revision, _ in revisions])}."
        for level, revisions in groupby(rule.levels.items(), lambda item: item[1])
    ]
    asks = f"It asks this: {rule.meaning}"
    entries = [("fix", "The fix", str(rule.fix)), ("level", "How much it matters", " ".join(levels))]
    if blocked := where(results["blockers"], rule=rule.id):
        fault = mid_sentence(faults(results.revision).get(rule.id, "fails it"))
        text = f"A server that {fault} is not ready. That is so of {number(blocked[0]['n'])} in this scan."
        entries.append(("readiness", "Readiness", text))
    entries.append(("check", "Test your own server", "Run `mcp-rollcall check URL`, which gives the evidence too."))
    figure, links = _figure(rule, results), [("The clause that it rests on", rule.url)] if rule.url else []
    sections = [Section("rule", "What to do", entries=entries, links=[*links, ("All rules", "rules/index.html")])]
    if figure.rows:
        sections.append(Section("outcomes", "In this scan", figures=[figure]))
    return Page(rule_path(rule.id), "Rules", f"The rule {rule.id}", f"{_finding(rule, results)} {asks}", sections)
