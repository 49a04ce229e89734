"""The rows that a visit gives to each table."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from checks.judging.grade import Watch, grade
from checks.judging.rule import Rule
from checks.observation.observe import Observation
from checks.observation.transcript import Transcript
from checks.parse.rpc import Reply, parse_body
from checks.tools.definition import Definition, shared_definition
from checks.util.memo import Memo
from scanner.formats.table_inputs import GradedVisit
from scanner.formats.tables import STORED_TABLES
from scanner.formats.tables.verdicts import findings
from scanner.formats.visits import Visit
from scanner.grading.own_rules import own_findings
from scanner.secrets import Scrubber, query_values

RowsByTable = dict[str, list[Mapping[str, Any]]]

# Limits on the total size of each memo's keys. The parsed values take some ten times as much memory.
SHARED_BODY_BYTES = 2**20
SHARED_TOOL_BYTES = 2**20

_replies: Memo[Reply] = Memo(SHARED_BODY_BYTES)
_definitions: Memo[Definition] = Memo(SHARED_TOOL_BYTES)
_ROW_FUNCTIONS = {table.name: table.of_visit for table in STORED_TABLES if table.of_visit}


def visit_rows(visit: Visit, segment: str, own_rules: Iterable[Rule] = (), watch: Watch = iter) -> RowsByTable:
    """A visit's rows for each table. If a bug of ours stops that, they are the rows of a failure."""
    try:
        return _rows(visit, segment, own_rules, watch)
    except Exception:
        return rows_of_failure(visit, segment)


def rows_of_failure(visit: Visit, segment: str) -> RowsByTable:
    """The rows of an endpoint that could not be graded. The summary counts it, and raw/ keeps the evidence."""
    failed = replace(visit.transcript, exchanges=(), skipped="scanner_error")
    return _rows(replace(visit, transcript=failed), segment, (), iter)


def _rows(visit: Visit, segment: str, own_rules: Iterable[Rule], watch: Watch) -> RowsByTable:
    seen = _observe_shared(visit.transcript)
    scrub = Scrubber(query_values(visit.target.url)).clean
    graded = GradedVisit(visit, seen, grade(seen, watch=watch), scrub, segment)
    rows = {name: list(make(graded)) for name, make in _ROW_FUNCTIONS.items()}
    if own_rules:  # last, and on an observation of their own, because they may change what they read
        theirs = replace(graded.verdict, findings=own_findings(_observe_unshared(visit.transcript), own_rules))
        rows[findings.name] += _ROW_FUNCTIONS[findings.name](replace(graded, verdict=theirs))
    return rows


def _observe_shared(transcript: Transcript) -> Observation:
    """An observation that shares parsed bodies and tool definitions with other endpoints, and nothing else."""
    for exchange in transcript.exchanges:
        if not exchange.relayed:
            body = exchange.body
            exchange.reply = _replies.get(body) or _replies.offer(body, parse_body(body))
    return Observation(transcript, define=partial(shared_definition, _definitions))


def _observe_unshared(transcript: Transcript) -> Observation:
    """An observation that shares nothing with any other."""
    return Observation(replace(transcript, exchanges=tuple(map(replace, transcript.exchanges))))
