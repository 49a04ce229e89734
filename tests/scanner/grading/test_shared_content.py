"""What endpoints share is judged once, and never makes one endpoint's rows depend on another's."""

import json
from dataclasses import replace
from unittest.mock import patch

import pytest

from checks.access.intermediaries import recognise
from checks.judging.rule import MUST, Problem, rule
from checks.observation.transcript import Depth, Exchange, Transcript
from checks.tools import definition
from checks.tools.definition import Schema
from checks.util.memo import Memo
from scanner.formats.listings import Target
from scanner.formats.visits import Visit
from scanner.grading import rows
from scanner.grading.watchdog import Watchdog

URL = "https://a.example/mcp"
KEY = "a-long-secret"
TOOL = {"name": "a", "description": "A tool", "inputSchema": {"type": "object"}}


def asked(probe, method, id_, answered_id=None, **result):
    body = json.dumps({"jsonrpc": "2.0", "id": answered_id or id_, "result": result}).encode()
    sent = {"jsonrpc": "2.0", "id": id_, "method": method}
    headers = {"content-type": "application/json"}
    return Exchange(probe, url=URL, sent=sent, status=200, headers=headers, body=body)


def visit(*listed, url=URL, version="2025-11-25", id_=3, answered_id=None, **changes):
    greeting = {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}}
    exchanges = (
        Exchange("discover", url=URL, status=400),
        asked("initialize", "initialize", 2, **greeting),
        replace(asked("tools", "tools/list", id_, answered_id, tools=listed or [TOOL]), **changes),
    )
    return Visit(
        Target("id", url, "a.example", "a.example", None),
        Transcript(url, Depth.CENSUS, exchanges),
        "2026-01-01T00:00:00Z",
    )


def graded(visit, **options):
    fresh = replace(visit.transcript, exchanges=tuple(map(replace, visit.transcript.exchanges)))
    return rows.visit_rows(replace(visit, transcript=fresh), "", **options)


def outcome(made, rule):
    return next(row["outcome"] for row in made["findings"] if row["rule"] == rule)


@pytest.fixture
def clear_memos(monkeypatch):
    def clear_memos():
        monkeypatch.setattr(rows, "_replies", Memo(rows.SHARED_BODY_BYTES))
        monkeypatch.setattr(rows, "_definitions", Memo(rows.SHARED_TOOL_BYTES))

    clear_memos()
    return clear_memos


def schema(**keywords):
    return TOOL | {"inputSchema": {"type": "object", **keywords}}


LOOKALIKES = {
    "revision": (visit(TOOL | {"title": 1}), visit(TOOL | {"title": 1}, version="2025-03-26")),
    "request id": (visit(id_=3), visit(id_=4, answered_id=3)),
    "header": (visit(), visit(headers={"content-type": "text/plain"})),
    "status": (visit(), visit(status=429)),
    "secret": (visit(TOOL | {"name": f"{KEY}!"}), visit(TOOL | {"name": f"{KEY}!"}, url=f"{URL}?key={KEY}")),
    "place in the list": (visit(TOOL, TOOL | {"name": "b"}), visit(TOOL | {"name": "b"}, TOOL)),
    "order of keys": (visit(TOOL | {"title": 1, "icons": 1}), visit(TOOL | {"icons": 1, "title": 1})),
    "true or 1": (visit(schema(uniqueItems=True)), visit(schema(uniqueItems=1))),
    "1 or 1.0": (visit(schema(default=1)), visit(schema(default=1.0))),
    "huge numbers": (visit(schema(default=10**30)), visit(schema(default=10**30 + 1))),
    "half pairs": (visit(schema(default="\ud800")), visit(schema(default="\ud801"))),
}


@pytest.mark.parametrize("difference", LOOKALIKES)
def test_endpoints_that_differ_in_one_thing_keep_their_own_rows(clear_memos, difference):
    alone = []
    for each in LOOKALIKES[difference]:
        clear_memos()
        alone.append(graded(each))
    assert alone[0]["endpoints"][0]["access"] == "open" and alone[0] != alone[1]
    for first, second in ((0, 1), (1, 0)):
        clear_memos()
        for place in (first, first, first, second, second, second, first):
            assert graded(LOOKALIKES[difference][place]) == alone[place]


def test_work_does_not_grow_with_the_endpoints_that_share_a_body_or_a_tool(clear_memos):
    with (
        patch.object(definition, "_meta_validator", wraps=definition._meta_validator) as validator,
        patch.object(rows, "parse_body", wraps=rows.parse_body) as parse,
    ):
        for id_ in range(3, 13):
            assert outcome(graded(visit(id_=id_)), "tools.schemas-valid") == "pass"
    assert validator.call_count == 2
    assert len([call for call in parse.call_args_list if b"serverInfo" in call.args[0]]) == 2


def test_an_own_rule_that_changes_what_it_reads_changes_no_other_endpoint(clear_memos):
    @rule("own.mutating", MUST, fix="None.")
    def mutating(seen):
        if seen.tools[0].definition != TOOL or not seen.capabilities:
            yield Problem(None, "it was changed")
        seen.tools[0].definition["inputSchema"].clear()
        seen.capabilities.clear()

    first, *later = (graded(visit(), own_rules=[mutating]) for _ in range(4))
    assert outcome(first, "own.mutating") == "pass" and later == [first] * 3


def test_a_barred_rule_is_barred_whether_or_not_its_result_is_known(clear_memos, tmp_path):
    watchdog = Watchdog(tmp_path / "progress", frozenset({("barred", "tools.shape")}), 60)
    for name, expected in [*[("free", "pass")] * 3, ("barred", "error"), ("free", "pass")]:
        with watchdog.watching(replace(visit().target, endpoint_id=name)):
            assert outcome(graded(visit(), watch=watchdog.watch_rules), "tools.shape") == expected


def test_one_page_under_another_status_or_header_has_another_signature():
    page = b"Application failed to respond"
    replies = [(502, {}), (404, {}), (502, {"x-render-routing": "suspend"}), (502, {"x-render-routing": "fine"})]
    signatures = [recognise(status, headers, page) for status, headers in replies]
    names = [signature.name if signature else None for signature in signatures]
    assert names == ["railway", None, "render", "railway"]


def test_a_memo_holds_no_more_than_its_bytes():
    memo = Memo(10_000)
    keys = [bytes([number]) * 1_000 for number in range(100)]
    for key in (*keys, bytes(20_000)):
        memo.offer(key, "once")
        memo.offer(key, "again")
    assert memo.get(keys[-1]) == "again" and memo.get(bytes(20_000)) is None
    assert sum(len(key) for key in keys if memo.get(key)) <= 10_000


def test_of_many_faults_in_a_schema_every_process_names_the_same():
    schema = Schema("inputSchema", {"properties": {f"p{n:02}": {"type": "text"} for n in range(40, 0, -1)}}, None)
    assert schema.explain().endswith("at $.properties.p01.type")
