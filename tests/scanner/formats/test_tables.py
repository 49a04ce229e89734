"""The tables that answer the ecosystem's questions, and a researcher's own rules."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

import mcp_rollcall
from checks.observation.features import FEATURES
from mcp_rollcall.demo import content
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import Response, as_json, as_page
from mcp_rollcall.demo.registry import Registry, entry
from scanner.formats.records import read_records
from scanner.formats.tables import STORED_TABLES
from scanner.formats.visits import from_record
from scanner.grading.rows import visit_rows
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import cli, one_line_error
from tests.support.files import ROOT
from tests.support.handlers import error, on, reframed, result, server
from tests.support.scanning import Scanned
from tests.support.world import LOOPBACK, World

UI = "io.modelcontextprotocol/ui"
PLAIN = {"name": "caf\u00e9", "inputSchema": {"type": "object"}}
FANCY = PLAIN | {"icons": [{"src": "https://a.net/i.png"}], "_meta": {"ui": {"resourceUri": "ui://x"}}}


def instructed(body):
    message = json.loads(body)
    if "capabilities" in message.get("result", {}):
        message["result"]["instructions"] = "\u00e9t\u00e9"
    return as_json(message, headers={"fly-request-id": "x"})


def cut_short(request):
    if "cursor" in request.message.get("params", {}):
        return as_page(500)
    return result(request, {"tools": [FANCY], "nextCursor": "more"})


SERVERS = {
    "modern": reframed(instructed, server("modern", "deprecated.logging", extensions=(UI, "com.acme/x"))),
    "reordered": server("stateful", tools=[dict(reversed(tool.items())) for tool in reversed(content.tools())]),
    "plain": server("sse", offers=("tools",), tools=[PLAIN]),
    "cut-short": on("tools/list", cut_short),
    "gated": on("tools/list", lambda request: error(request, -32001, "Unauthorized", 401)),
    "hiccup": on("initialize", as_page(503), server("dual")),
    "wall": replace(flawed_server("wall", ["auth.cimd"]), registers_clients=True),
    "keyed": flawed_server("wall", ["auth.uses-oauth"]),
    "dead": lambda _: Response(410, headers={"x-vercel-id": "x", "cf-ray": "y"}),
}


@pytest.fixture(scope="module")
def census(tmp_path_factory):
    out = tmp_path_factory.mktemp("tables") / "scan"
    with World() as world, pytest.MonkeyPatch.context() as patch:
        patch.setattr("scanner.crawl.journal.SEGMENT_BYTES", 1)  # as in a large scan, no table comes from one piece
        urls = {name: world.add(name, handler, whole_host=True) for name, handler in SERVERS.items()}
        entries = [entry(f"net.acme/{name}", [url], needs_key=name in ("keyed", "gated")) for name, url in urls.items()]
        entries += [entry("net.acme/both", [urls["plain"]], packages=["oci", "npm", "npm"]), entry("net.acme/none", [])]
        entries += [entry("net.acme/local", [], packages=["pypi"]), entry("net.acme/old", [], status="deprecated")]
        entries += [entry("net.acme/spam", [world.add("spam", server())], status="deleted")]
        entries += [entry("net.acme/plain", [], "2026-09-01T00:00:00Z", "deleted")]
        entries[-1]["server"]["version"] = "2.0.0"
        registry = world.add("registry", Registry(entries), "", whole_host=True)
        run_scan(Settings(registry, host_rate=0, allow_network=(LOOPBACK,), timeout=2), out)
    return SimpleNamespace(folder=out, urls=urls, scanned=Scanned(out), query=mcp_rollcall.open_scan(out).query)


def rows(census, table, columns, name):
    id_ = census.scanned.rows[census.urls[name]]["endpoint_id"]
    return census.query(f"SELECT {columns} FROM {table} WHERE endpoint_id = '{id_}'").rows()


NO_ROW = None
EXPECTED_FEATURES = {
    "modern": {
        "capability.logging": True, "capability.tools.listChanged": True, "capability.resources.subscribe": False,
        f"extension.{UI}": True, "extension.other": True, "extension.io.modelcontextprotocol/events": False,
        "handshake": False, "session": False, "instructions": True, "cache.public": True, "transport.http_sse": False,
        "tools.header_parameters": True, "tools.output_schema": True, "tools.icons": False, "auth.iss": NO_ROW,
    },
    "reordered": {"handshake": True, "session": True, "cache.public": NO_ROW, "instructions": False},
    "plain": {"transport.http_sse": True, "capability.prompts": False, "tools.annotations": False},
    "cut-short": {"tools.icons": True, "tools.ui": True, "tools.annotations": NO_ROW, "session": False},
    "gated": {"capability.tools": True, "tools.icons": NO_ROW},
    "hiccup": {"capability.tools": True, "handshake": NO_ROW, "session": NO_ROW},
    "wall": {
        "auth.resource_metadata": True, "auth.iss": True, "auth.client_id_documents": False, "auth.dpop": False,
        "auth.dynamic_registration": True, "capability.tools": NO_ROW, "transport.http_sse": NO_ROW,
    },
    "keyed": {"auth.resource_metadata": False, "auth.dynamic_registration": NO_ROW},
    "dead": dict.fromkeys((feature.id for feature in FEATURES), NO_ROW),
}  # fmt: skip


@pytest.mark.parametrize("name", EXPECTED_FEATURES)
def test_a_feature_is_present_absent_or_has_no_row(census, name):
    found = dict(rows(census, "features", "feature, present", name))
    assert {feature: found.get(feature) for feature in EXPECTED_FEATURES[name]} == EXPECTED_FEATURES[name]


def test_features_point_at_their_evidence_and_their_record(census):
    sql = "SELECT DISTINCT method FROM features JOIN exchanges USING (endpoint_id, exchange) WHERE feature = "
    assert census.query(sql + "'tools.ui'").rows() == [("tools/list",)]
    removal = "SELECT status, earliest_removal::VARCHAR FROM feature_catalogue WHERE feature = 'capability.logging'"
    assert census.query(removal).rows() == [("deprecated", "2027-07-28")]


def test_each_key_is_unique_and_no_row_has_a_column_that_is_not_declared(census):
    for table in STORED_TABLES:
        keys = census.scanned.table(table.name).select(table.key)
        assert keys.height and keys.is_unique().all() and not any(keys.null_count().row(0)), table.name
    declared = {table.name: {column.name for column in table.columns} for table in STORED_TABLES}
    for line in read_records(census.folder / "raw/visits"):
        for name, made in visit_rows(from_record(line), "").items():
            assert all(row.keys() <= declared[name] for row in made)


def test_the_whole_registry_is_kept_and_the_funnel_counts_no_deleted_entry(census):
    entries = census.scanned.table("entries")["name", "status", "distribution", "package_registries"]
    by_name = {name.removeprefix("net.acme/"): tuple(rest) for name, *rest in entries.rows()}
    assert {name: row for name, row in by_name.items() if name == "plain" or name not in SERVERS} == {
        "plain": ("active", "remote", []),
        "both": ("active", "both", ["npm", "oci"]),
        "none": ("active", "none", []),
        "local": ("active", "local", ["pypi"]),
        "old": ("deprecated", "none", []),
        "spam": ("deleted", "remote", []),
    }
    funnel = census.scanned.manifest["funnel"]
    assert (funnel["entries"], funnel["active_latest"], funnel["endpoints"]) == (13, 12, 9)
    with_headers = "SELECT count(*) FILTER (requires_headers), count(requires_headers) FROM listings"
    assert census.query(with_headers).row(0) == (2, 10)


def test_a_catalogue_is_the_same_in_any_order_and_unknown_unless_it_was_read_whole(census):
    row = {name: census.scanned.rows[url] for name, url in census.urls.items()}
    assert row["modern"]["catalogue_hash"] == row["reordered"]["catalogue_hash"] != row["plain"]["catalogue_hash"]
    for name in ("cut-short", "gated"):
        assert row[name]["catalogue_hash"] is None and row[name]["catalogue_bytes"] is None
    assert row["plain"]["catalogue_bytes"] == len('{"inputSchema":{"type":"object"},"name":"caf\u00e9"}'.encode())
    assert [row[name]["instructions_bytes"] for name in ("modern", "plain", "wall")] == [5, 0, None]
    texts = (
        "SELECT name, input_schema FROM tool_texts SEMI JOIN tools USING (definition_hash) WHERE description IS NULL"
    )
    assert sorted(census.query(texts).rows()) == [("caf\u00e9", '{"type":"object"}')] * 2
    assert census.scanned.table("tool_texts").height == 6


def test_prompts_resources_exchanges_and_the_hosting_of_a_dead_endpoint(census):
    assert rows(census, "prompts", "name, argument_count", "modern") == [("review", 1)]
    assert rows(census, "resources", "uri, is_template", "modern") == [
        ("notes://welcome", False),
        ("notes://by-key/{key}", True),
    ]
    assert ("method-mismatch", 400, -32020) in rows(census, "exchanges", "probe, status, error_code", "modern")
    census.scanned.assert_row(census.urls["dead"], platform="vercel", edge="cloudflare", peer_address="127.0.0.1")
    assert sorted(rows(census, "traits", "kind, name", "dead")) == [("edge", "cloudflare"), ("platform", "vercel")]


ANSWERS = {  # how a question in docs/research/queries.md starts: some columns of its answer here
    "Who declares logging": ("host", [("modern.localhost",)]),
    "Which entries would have no endpoint left": ("name", [("net.acme/both",), ("net.acme/plain",)]),
    "Which walls offer dynamic registration": ("host", [("wall.localhost",)]),
    "How ready is each SDK": ("name ready open", [("fly", 1, 1)]),
    "What share of the registry": ("local active", [(1, 12)]),
    "Which entries declare a required header": ("name", [("net.acme/gated",)]),
    "How many endpoints serve": ("tool_count endpoints", [(4, 3)]),
    "How many bytes": ("median catalogues", [(len(json.dumps(content.tools(), separators=(",", ":"))) - 5, 4)]),
    "Which tool names": ("name hosts definitions", [("caf\u00e9", 2, 2)]),
}


@pytest.mark.parametrize("question", ANSWERS)
def test_the_documented_query_gives_the_right_answer(census, question):
    sql = (ROOT / "docs/research/queries.md").read_text().partition(question)[2].split("```")[1].removeprefix("sql")
    columns, answer = ANSWERS[question]
    assert census.query(sql).select(columns.split()).rows() == answer


OWN_RULES = """
import sys
from mcp_rollcall import MUST, Problem, rule

@rule("own.mutating", MUST, fix="None.")
def mutating(seen):
    for tool in seen.tools:
        tool.definition.clear()
    sys.exit()

@rule("own.declares-prompts", MUST, fix="Declare them.")
def declares_prompts(seen):
    if not seen.declares("prompts"):
        yield Problem(seen.greeting, "no prompts")
"""


def test_own_rules_add_their_rows_and_can_cost_no_others(census, tmp_path):
    folder = shutil.copytree(census.folder, tmp_path / "scan")
    (tmp_path / "own.py").write_text(OWN_RULES)
    (tmp_path / "broken.py").write_text("\n1 / 0")
    said = cli("regrade", folder, "--rules", tmp_path / "broken.py", "--rules", tmp_path / "own.py").stderr
    assert "broken.py, line 2: ZeroDivisionError" in said and "own.mutating raised on 6 endpoints" in said
    after = Scanned(folder)
    assert "own.declares-prompts" in after.failures(census.urls["plain"]) - after.failures(census.urls["modern"])
    for table in STORED_TABLES:
        has_changed = not after.table(table.name).equals(census.scanned.table(table.name))
        assert has_changed == (table.name in ("findings", "rules")), table.name
    assert after.manifest["ruleset_version"] == census.scanned.manifest["ruleset_version"]
    assert after.manifest["summary"]["rule_errors"] == 0
    assert "no such file" in one_line_error("regrade", folder, "--rules", tmp_path / "absent.py")
