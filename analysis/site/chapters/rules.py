"""A page for each rule, and their index."""

from itertools import groupby

from analysis.site import exhibits
from analysis.site.exhibits import Column, Drawing, counted, exhibit
from analysis.site.labels import LEVELS, faults, label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.prose import rule_path
from analysis.site.results import Results, Row, where
from analysis.site.words import count, joined, listed, mid_sentence, number, some_of
from checks.judging.catalogue import CATALOGUE
from checks.judging.rule import Rule
from checks.observation.transcript import Depth
from checks.protocol.revisions import REVISIONS

RULES = {rule.id: rule for rule in CATALOGUE}
INDEX = "rules/index.html"

# The subjects of the index, with the first part of the ids of their rules. Any other rule is under the last.
_SUBJECTS = {
    "Discovery and versions": ("discover", "modern", "version", "meta"),
    "HTTP and its headers": ("http", "header", "session"),
    "Messages and errors": ("rpc",),
    "Streams and notifications": ("stream", "sse", "listen", "logging", "stdio"),
    "Lists and caching": ("list", "page", "cache"),
    "Tools": ("tools", "client", "icons"),
    "Resources and prompts": ("resources", "prompts", "completion"),
    "The old protocol": ("legacy", "deprecated"),
    "Authorization and other websites": ("auth", "origin"),
    "Health and the rest": (),
}


def is_readiness_test(rule: str, revision: str) -> bool:
    """Whether failing a rule keeps a server from being ready. Other rules can have the level `readiness` too."""
    return rule in REVISIONS[revision].readiness_tests or rule in faults(revision)


def pages(results: Results) -> list[Page]:
    return [_page(rule, results) for rule in CATALOGUE]


def index(results: Results) -> Page:
    """The rules that fail, and then all of them, folded by subject."""
    failures = {rule.id: sum(row["n"] for row in _totals(rule, results)) for rule in CATALOGUE}
    failing = sorted((rule for rule in CATALOGUE if failures[rule.id]), key=lambda rule: -failures[rule.id])
    entries = [(f"failed-{rule.id}", f"{rule.meaning} `{rule.id}`", _finding(rule, results)) for rule in failing]
    sections = []
    if entries:
        sections.append(Section("failed", "Rules that servers fail", entries=entries))
    sections.append(Section("all", "All rules, by subject", ["Each has a page with its fix and its clause."]))
    for place, subject in enumerate(_SUBJECTS, 1):
        rules = [rule for rule in CATALOGUE if _subject(rule) == subject]
        entries = [(rule.id, f"{rule.meaning} `{rule.id}`", _level(rule, results.revision)) for rule in rules]
        sections.append(Section(f"group-{place}", f"{subject} ({len(rules)})", entries=entries, is_folded=True))
    return Page(INDEX, "Rules", "What are servers tested on?", coverage(results).finding, sections)


def coverage(results: Results) -> Exhibit:
    """How many of the rules were decided anywhere, and how many of those were failed."""
    (row,) = results["rule_coverage"]
    finding = f"None of our {len(CATALOGUE)} rules could be decided on any endpoint."
    if row["total"]:
        failed = f"{count(row['n'], 'was', 'were')} failed at least once" if row["n"] else "none was failed"
        finding = (
            f"Of the {count(row['total'], 'rule')} that this scan could decide on some endpoint, {failed}. "
            f"There are {len(CATALOGUE)} rules in all. The others did not apply, or this scan did not settle them."
        )
    if results.is_guarded or results.is_narrowed:
        finding += " Rules whose results are withheld are not counted."
    drawing = Drawing(("Rules", "Count"), [("Decided", number(row["total"])), ("Failed", number(row["n"]))])
    return exhibit(
        "rule_coverage", drawing, finding, "The built-in rules.", question="How many of the rules could be tested?"
    )


def _subject(rule: Rule) -> str:
    return next(subject for subject, groups in _SUBJECTS.items() if rule.group in groups or not groups)


def _level(rule: Rule, revision: str) -> str:
    if is_readiness_test(rule.id, revision):
        return "Needed to be ready"
    return LEVELS[rule.level]


def _totals(rule: Rule, results: Results) -> list[Row]:
    """A rule's results over all endpoints. A private rule has a row for each level at which it was failed."""
    if rule.public:
        return where(results["rule_outcomes"], rule=rule.id, family="all")
    return where(results["failed_rules"], rule=rule.id)


def _finding(rule: Rule, results: Results) -> str:
    rows = [row for row in _totals(rule, results) if row["total"]]
    if rows:
        return _who_fails(rule, rows, results)
    if rule.depth is Depth.FULL:
        return "A scan does not test this rule, because that takes more than a stranger should send."
    if not rule.public:
        return "No failure of this rule is published here: there was none, or its results are withheld."
    return "This rule was decided on no endpoint in this scan."


def _who_fails(rule: Rule, rows: list[Row], results: Results) -> str:
    """Sentences on a rule's failures. One that applies only where it fails is set against all open endpoints."""
    failing = sum(row["n"] for row in rows)
    decided = sum(row["total"] for row in rows)
    if not rule.public:
        noun = "tested host" if results.is_guarded else "tested endpoint"
        return f"{some_of(failing, decided, noun, ('fails', 'fail'))} this rule."
    row = rows[0]
    applies_only_to_failures = failing == decided == row["open_n"] and not row["undecided"]
    if applies_only_to_failures and decided < row["open_endpoints"]:
        finding = some_of(failing, row["open_endpoints"], "open endpoint", ("fails", "fail"))
        return f"{finding} this rule. It applies to no other."
    return f"{some_of(failing, decided, 'tested endpoint', ('fails', 'fail'))} this rule."


def _figure(rule: Rule, results: Results) -> Exhibit:
    name: Column
    if rule.public:
        id_ = "rule_outcomes"
        rows = where(results["rule_outcomes"], rule=rule.id)
        name = ("SDK", lambda row: "All" if row["family"] == "all" else label(row["family"]))
    else:
        id_ = "failed_rules"
        rows = _totals(rule, results)
        name = ("Level", lambda row: LEVELS[row["level"]])
    columns = [name, counted("Fail", "n"), ("Pass", lambda row: number(row["total"] - row["n"]))]
    columns.append(counted("Undecided", "undecided"))
    unit = "Hosts" if results.is_guarded and not rule.public else "Endpoints"
    return exhibit(
        id_, exhibits.table(rows, columns), "", f"{unit} that the rule applies to.", question="Who fails it?"
    )


def _importance(rule: Rule, revision: str) -> str:
    """How much a rule matters: for readiness, and in each revision."""
    sentences = []
    if is_readiness_test(rule.id, revision):
        sentences.append(f"A server that {mid_sentence(faults(revision).get(rule.id, 'fails it'))} is not ready.")
    for level, items in groupby(rule.levels.items(), lambda item: item[1]):
        if level != "readiness":
            sentences.append(f"{LEVELS[level]} for a server that speaks {listed([each for each, _ in items])}.")
    if rule.unclaimed == "readiness" and not is_readiness_test(rule.id, revision):
        sentences.append(
            "A server that needs credentials does not show its revision, so we do not call its failure a violation. "
            "It has no bearing on readiness."
        )
    return joined(*sentences)


def _page(rule: Rule, results: Results) -> Page:
    entries = [
        ("fix", "The fix", str(rule.fix)),
        ("level", "How much it matters", _importance(rule, results.revision)),
        ("check", "Test your own server", f"Run `mcp-rollcall check URL`. It calls this rule `{rule.id}`."),
    ]
    links = [("All rules", INDEX)]
    if rule.url:
        links.insert(0, ("The clause that it rests on", rule.url))
    sections = [Section("rule", "What to do", entries=entries, links=links)]
    figure = _figure(rule, results)
    if figure.rows:
        sections.append(Section("outcomes", "In this scan", figures=[figure]))
    headline = f"Rule: {rule.meaning.removesuffix('.')}"
    return Page(rule_path(rule.id), "Rules", rule.id, _finding(rule, results), sections, headline=headline)
