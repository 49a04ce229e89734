"""The clients' outcomes in a scan's tables, in `check` and in `explain`."""

import json
import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import jsonschema
import pytest

import mcp_rollcall
from checks.clients import CLIENTS
from checks.clients.sdks import SDKS
from checks.errors import RollcallError
from mcp_rollcall.cli.check_formats import as_junit, as_markdown, as_plain_text
from mcp_rollcall.demo import content
from mcp_rollcall.demo.loopback import as_page
from mcp_rollcall.routines.explain import explain
from scanner.formats.scans import find_scans
from tests.support.command import cli, one_line_error
from tests.support.files import ROOT, blocks, read_json
from tests.support.handlers import on, server
from tests.support.scanning import scan
from tests.support.world import World

KEY = "k3y-0123456789"
NULL_DESCRIPTION = content.tools()[1] | {"name": f"\x1b[31m`{KEY}", "description": None}
SERVERS = {
    "good": server("dual"),
    "uncached": server("dual", "cache.ttl"),
    "crashing": on("server/discover", as_page(500), server("legacy", "legacy.version-header")),
    "null": server(tools=[NULL_DESCRIPTION]),
    "twice-flawed": server("dual", "cache.ttl", tools=[NULL_DESCRIPTION]),
    "closed": lambda _: as_page(401),
}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """One scan of SERVERS, which go on running."""
    with World() as world:
        urls = {name: world.add(name, handler, f"/mcp?room={KEY}") for name, handler in SERVERS.items()}
        folder = scan(tmp_path_factory.mktemp("clients"), urls.values()).folder
        yield SimpleNamespace(urls=urls, folder=folder, query=mcp_rollcall.open_scan(folder).query)


def test_each_open_endpoint_has_a_row_for_each_client_that_points_at_its_evidence(scenario):
    assert scenario.query("SELECT count(*), count(DISTINCT endpoint_id) FROM compatibility").row(0) == (
        5 * len(CLIENTS),
        5,
    )
    bases = scenario.query("SELECT DISTINCT kind, basis FROM clients JOIN compatibility USING (client) ORDER BY kind")
    assert bases.rows() == [("model_api", "documented"), ("sdk", "tested")]
    rows = scenario.query(
        "SELECT split_part(host, '.', 1), outcome, cause, tools_lost, method FROM compatibility "
        "JOIN endpoints USING (endpoint_id) LEFT JOIN exchanges USING (endpoint_id, exchange) "
        "WHERE client = 'typescript-2-auto' ORDER BY host"
    )
    assert rows.rows() == [
        ("crashing", "cannot_connect", "discover_status", 4, "server/discover"),
        ("good", "works", None, 0, None),
        ("null", "loses_tools", "null_field", 1, "tools/list"),
        ("twice-flawed", "loses_tools", "cache_hints", 1, "tools/list"),
        ("uncached", "loses_tools", "cache_hints", 4, "tools/list"),
    ]


def test_the_documented_queries_give_the_right_answers(scenario):
    moving, leniency = (
        scenario.query(sql) for sql in blocks("docs/research/queries.md", "sql") if "compatibility" in sql
    )
    assert moving["host", "cause"].rows() == [
        ("crashing.localhost", "discover_status"),
        ("uncached.localhost", "cache_hints"),
    ]
    best = {client: (cause, won) for client, cause, won in leniency["client", "cause", "endpoints_won"].rows()}
    assert best["typescript-1"] == ("null_field", 2)
    assert best["python-2"] == ("cache_hints", 2)
    assert best["typescript-2-auto"] == ("cache_hints", 1)  # the twice-flawed one would still fail


@pytest.mark.slow
def test_check_ends_with_a_line_for_each_client_and_fails_only_for_one_that_is_named(scenario):
    url = scenario.urls["crashing"]
    shown = cli("check", url, "--only", "tools", "--client", "TypeScript-1, python-2").stdout.splitlines()
    lines = dict(line.split(maxsplit=1) for line in shown[-len(CLIENTS) :])
    assert list(lines) == list(CLIENTS)
    assert (lines["python-2"], lines["openai-api"]) == ("works", "within its documented limits")
    assert lines["typescript-2-auto"].startswith("cannot connect (discover_status): server/discover drew HTTP 500 [")
    assert lines["typescript-2-auto"].endswith("Fix: Answer a method that you lack with the JSON-RPC error -32601.")

    result = json.loads(
        cli("check", url, "--only", "tools", "--client", "typescript-2-auto", "--json", expect=1).stdout
    )
    jsonschema.validate(result, read_json(ROOT / "scanner/check/result.schema.json"))
    (failing,) = [client for client in result["clients"] if client["fails_run"]]
    assert result["exchanges"][failing["exchange"]]["status"] == 500
    assert "there is no client 'cursor'; choose from typescript-1," in one_line_error(
        "check", url, "--client", "cursor"
    )


def test_unknown_fails_a_named_client_and_a_closed_server_has_no_verdict(scenario):
    url = scenario.urls["crashing"]
    assert mcp_rollcall.check(url, depth="quick").exit_code == 0
    assert mcp_rollcall.check(url, depth="quick", clients=["python-1"]).exit_code == 1
    closed = mcp_rollcall.check(scenario.urls["closed"], clients=["python-1"])
    assert (closed.exit_code, closed.clients) == (2, [])


def test_text_markdown_junit_and_json_name_the_failure_without_escapes_or_secrets(scenario):
    result = mcp_rollcall.check(scenario.urls["null"], depth="census", clients=["typescript-1"])
    for text in (as_plain_text(result), as_markdown(result), as_junit(result), result.to_json()):
        assert "description is null, not a string" in text
        assert "\x1b" not in text and KEY not in text
    assert "breaks a documented limit (tool_name)" in as_plain_text(result)
    failed = ElementTree.fromstring(as_junit(result)).findall(".//testcase[@classname='clients'][failure]")
    assert [case.get("name") for case in failed] == ["typescript-1"]


def explained(folder, who, client):
    return "\n".join(explain(who, find_scans([folder]), client=client))


def test_explain_shows_the_evidence(scenario):
    shown = cli("explain", "null.localhost", scenario.folder, "--client", "typescript-2").stdout
    for part in ("typescript-2: loses_tools (null_field)", "description is null", "Fix: Leave out", "(tools)", "curl "):
        assert part in shown
    assert "\x1b" not in shown and KEY not in shown
    assert "(initialize) drew" in explained(scenario.folder, "good.localhost", "python-1")
    by_documents = explained(scenario.folder, "null.localhost", "openai-api")
    assert "the API was not called" in by_documents and "Source: https://github.com/openai/" in by_documents
    assert "not open" in explained(scenario.folder, "closed.localhost", "python-1")
    with pytest.raises(RollcallError, match="no client 'cursor'; choose from"):
        explained(scenario.folder, "good.localhost", "cursor")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_older_scan_opens_without_the_tables_and_regrade_fills_them(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures" / name, tmp_path / "scan")
    scans = mcp_rollcall.open_scan(folder)
    assert scans.query("FROM compatibility JOIN clients USING (scan_id, client)").is_empty()
    with pytest.raises(RollcallError, match="graded without clients; run `mcp-rollcall regrade"):
        explained(folder, scans.query("SELECT endpoint_id FROM endpoints").item(0, 0), "python-1")
    cli("regrade", folder)
    rows = mcp_rollcall.open_scan(folder).query(
        "SELECT era, transport, list(client ORDER BY client) FILTER (outcome <> 'works') FROM compatibility "
        "JOIN endpoints USING (endpoint_id) GROUP BY era, transport, endpoint_id ORDER BY ALL"
    )
    assert rows.rows() == [
        ("dual", "streamable_http", None),
        ("legacy", "http_sse", sorted(client.id for client in SDKS if client.discovery)),
        ("legacy", "streamable_http", ["modern-only"]),
        ("modern", "streamable_http", sorted(client.id for client in SDKS if not client.discovery)),
    ]
