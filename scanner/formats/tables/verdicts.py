"""Findings, readiness, and the rules behind them."""

from checks.judging.catalogue import CATALOGUE
from checks.util.text import storable
from scanner.formats.table import COUNT, ENDPOINT_ID, FLAG, TEXT, TEXTS, Column, Rows, scan_table, sql_in, visit_table
from scanner.formats.table_inputs import GradedVisit, ScanInputs

_NOT_OWN = "(scan_id, rule) NOT IN (SELECT (scan_id, rule) FROM rules WHERE own)"


@visit_table(
    "an endpoint and a rule that applies to it",
    ("endpoint_id", "rule"),
    ENDPOINT_ID,
    Column("rule", TEXT, "The rule's id", public=True),
    Column(
        "level",
        TEXT,
        "`must`, `should`, `practice` or `readiness`, for the revision that the server speaks",
        public=True,
    ),
    Column("outcome", TEXT, "`pass`, `fail`, `inconclusive`, `not_probed` or `error` (our bug)", public=True),
    Column("count", COUNT, "How many problems or doubtful cases the rule found"),
    Column("message", TEXT, "The message for the first of them. It may quote the server"),
    Column("exchange", COUNT, "The exchange that shows it: its index, from 0, in the endpoint's final record in raw/"),
    # A private rule's passes go too: otherwise a missing row would mean a failure.
    public=f"{sql_in('rule', (rule.id for rule in CATALOGUE if rule.public))} AND {_NOT_OWN}",
)
def findings(graded: GradedVisit) -> Rows:
    for finding in graded.verdict.findings:
        message = finding.message
        yield {
            "rule": finding.rule,
            "level": finding.level,
            "outcome": finding.outcome,
            "count": finding.occurrences,
            "message": storable(graded.scrub(message)) if message else message,
            "exchange": finding.exchange,
        }


@visit_table(
    "an endpoint and a revision that has readiness tests",
    ("endpoint_id", "revision"),
    ENDPOINT_ID,
    Column("revision", TEXT, "The protocol revision, such as `2026-07-28`", public=True),
    Column("readiness", TEXT, "`ready`, `not_ready`, `ahead` or `unknown`, for that revision", public=True),
    Column("blockers", TEXTS, "The ids of the rules that keep it from being ready", public=True),
    public=True,
)
def readiness(graded: GradedVisit) -> Rows:
    for revision, standing in graded.verdict.by_revision.items():
        yield {"revision": revision, "readiness": standing.readiness.value, "blockers": list(standing.blockers)}


@scan_table(
    "a rule, as it was at grading",
    ("rule",),
    Column("rule", TEXT, "The rule's id", public=True),
    Column("level", TEXT, "Its level in the newest revision that it covers", public=True),
    Column("revisions", TEXTS, "The revisions that it covers", public=True),
    Column("depth", TEXT, "The least depth that sends the probes it needs: `quick`, `census` or `full`", public=True),
    Column("meaning", TEXT, "When it passes", public=True),
    Column("fix", TEXT, "What to change if it fails", public=True),
    Column("spec_url", TEXT, "The clause of the specification that it checks", public=True),
    Column("own", FLAG, "Whether it came from a file given with `--rules`"),
    public="own IS NOT TRUE",
)
def rules(inputs: ScanInputs) -> Rows:
    for place, rule in enumerate((*CATALOGUE, *inputs.own_rules)):
        yield {
            "rule": rule.id,
            "level": rule.level.value,
            "revisions": list(rule.levels),
            "depth": rule.depth.value,
            "meaning": rule.meaning,
            "fix": str(rule.fix),
            "spec_url": rule.url or None,
            "own": place >= len(CATALOGUE),
        }
