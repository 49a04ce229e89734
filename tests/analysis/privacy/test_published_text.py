"""Text from a server stays text, and what is published names nobody."""

import csv
import hashlib
import io
import json
from types import SimpleNamespace

import polars as pl
import pytest

from checks.judging.catalogue import CATALOGUE
from mcp_rollcall.demo import content
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import as_json
from mcp_rollcall.demo.registry import entry
from tests.support.command import FAST, cli, one_line_error
from tests.support.files import read_json
from tests.support.handlers import OPT_OUT, reframed, server
from tests.support.scanning import Scanned
from tests.support.world import World

pytestmark = pytest.mark.slow

PLANTED = [
    "<script>alert('planted')</script>",
    "[planted](http://x.invalid) | **x**",
    '=HYPERLINK("planted")',
    "a;@planted",
    "\x1b[31mplanted\x1b]0;title\x07\u202e",
    "[bold red]planted[/]",
    "'); DROP TABLE planted; --",
]
PRIVATE = ("secret-host", "secret-path", "secret-key", "secret-publisher", "shy-host", "localhost", "planted")
UNSAID = ("acme.", "127.0.0.1", "Delete a note", "review", "welcome")  # own rules, addresses, texts and names
# Spelled out, so that making a column public takes a change here too.
ALLOWED = {
    "scans": """scan_id started_at finished_at status synthetic depth is_sample ruleset_version funnel series source
        plan_version vantage timeout robots""",
    "endpoints": """scan_id endpoint_id host domain publisher https probed_at access access_reason transport era
        protocol_version pre_release readiness blockers sdk_family capabilities extensions uses_session tool_count
        prompt_count resource_count lists_truncated lists_gated latency_ms framework platform edge catalogue_hash
        catalogue_bytes instructions_bytes tls_version tls_failure instructions_hash prompts_hash template_hash""",
    "findings": "scan_id endpoint_id rule level outcome",
    "readiness": "scan_id endpoint_id revision readiness blockers",
    "rules": "scan_id rule level revisions depth meaning fix spec_url",
    "clients": "scan_id client title version kind basis source",
    "compatibility": "scan_id endpoint_id client outcome cause only_cause tools_lost",
    "features": "scan_id endpoint_id feature present",
    "feature_catalogue": "scan_id feature meaning since status earliest_removal successor spec_url last_revision",
    "traits": "scan_id endpoint_id kind name",
    "tools": """scan_id endpoint_id position name description_length has_annotations read_only_hint destructive_hint
        idempotent_hint open_world_hint schema_dialect schema_hash schema_bytes parameter_count has_output_schema
        schemas_valid definition_hash description_hash output_schema_hash definition_bytes tool_id schema_keywords
        schema_depth""",
    "listings": "scan_id name version publisher published_at declared_transport endpoint_id requires_headers position",
    "entries": "scan_id name version publisher status published_at distribution package_registries repository",
    "packages": "scan_id name registry_type identifier version transport requires_secrets position",
    "lineage": "scan_id endpoint_id server_id",
    "servers": """server_id name first_seen last_seen last_answered first_ready left_because left_at ended_at
        already_there publisher series""",
    "events": "scan_id server_id endpoint_id event before after confirmed method_changed",
    "tool_changes": "scan_id server_id endpoint_id tool change version_changed position tool_id confirmed",
}
ALLOWED = {table: columns.split() for table, columns in ALLOWED.items()}
OWN_RULE = """
from mcp_rollcall import MUST, Problem, rule

@rule("acme.never", MUST, fix="Nothing helps.", public=True)
def never(seen):
    yield Problem(None, "no")
"""


def planting(kind, text):
    """A server that puts a hostile text wherever it can, and has a tool named for each of PLANTED."""
    inner = server(
        kind, "origin.validated", tools=[content.tools()[1] | {"name": name} for name in PLANTED], extensions=(text,)
    )

    def plant(body):
        message = json.loads(body.replace(b'"rollcall-demo"', json.dumps(text).encode()))
        message.get("result", {}).get("capabilities", {})[text] = {}
        if "protocolVersion" in message.get("result", {}):
            message["result"]["protocolVersion"] = text
        return as_json(message)

    return reframed(plant, inner)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    with World() as world:
        urls = [
            world.add(f"secret-host{n}", planting("legacy" if n % 2 else "modern", text), "/secret-path?k=secret-key")
            for n, text in enumerate(PLANTED)
        ]
        urls.append(
            world.add("secret-host-wall", flawed_server("wall", ["auth.pkce"]), "/secret-path", whole_host=True)
        )
        urls.append(world.add("shy-host", server()))
        world.add("shy-host", lambda _: OPT_OUT, "/robots.txt")
        names = [f"secret-publisher{n}/server" for n in range(len(urls) - 1)] + ["shy-host/server"]
        (folder / "secret-host.json").write_text(
            json.dumps([entry(n, [url]) for n, url in zip(names, urls, strict=True)])
        )
        (folder / "own.py").write_text(OWN_RULE)
        inputs = ["--targets", folder / "secret-host.json", "--rules", folder / "own.py"]
        cli("scan", *inputs, "--out", folder / "scan", *FAST)
    printed = cli("report", folder / "scan", "--out", folder / "report", env={}).stdout
    cli("export", folder / "scan", "--out", folder / "export")
    return SimpleNamespace(scan=folder / "scan", report=folder / "report", export=folder / "export", printed=printed)


def test_the_report_names_nobody_and_holds_no_server_text(planted):
    about_localhost = {f"{rule.id}.html" for rule in CATALOGUE if "localhost" in rule.fix}
    files = [path for path in planted.report.rglob("*.*") if path.suffix != ".png"]  # each is made from an SVG here
    texts = [path.read_text() for path in files if path.name not in about_localhost]
    texts.append(planted.printed.replace(str(planted.report), ""))
    assert "4 of 7 open MCP endpoints" in texts[-1] and len(texts) > 50
    assert not [word for word in PRIVATE for text in texts if word in text]


def test_even_a_tampered_table_stays_text_in_the_report(planted, tmp_path):
    for file in planted.export.iterdir():
        (tmp_path / file.name).write_bytes(file.read_bytes())
    tampered = pl.read_parquet(tmp_path / "endpoints.parquet").with_columns(sdk_family=pl.lit(" ".join(PLANTED)))
    tampered.write_parquet(tmp_path / "endpoints.parquet")
    assert "endpoints.parquet is damaged" in one_line_error("report", tmp_path, "--out", tmp_path / "report")
    (tmp_path / "SHA256SUMS").unlink()
    printed = cli("report", tmp_path, "--out", tmp_path / "report", env={}).stdout
    page = (tmp_path / "report/stacks.html").read_text()
    assert "&lt;script&gt;" in page.partition("<svg")[2].partition("</svg>")[0] and "<script>" not in page
    assert "\x1b" not in page and "\u202e" not in page
    assert "a;'@planted" in (tmp_path / "report/figures/sdk_families.csv").read_text()
    assert r"\[planted\](http://x.invalid) \| \*\*x\*\*" in (tmp_path / "report/report.md").read_text()
    assert "\x1b" not in printed


def test_query_keeps_text_as_text(planted):
    sql = "SELECT name, -1 AS number FROM tools GROUP BY name, position ORDER BY position"
    assert [row["name"] for row in json.loads(cli("query", sql, planted.scan, "--format", "json").stdout)] == PLANTED
    table = cli("query", sql, planted.scan, env={"FORCE_COLOR": ""}).stdout
    assert "[bold red]planted[/]" in table and "\x1b[31mplanted" not in table and "\u202e" not in table
    _, *rows = csv.reader(io.StringIO(cli("query", sql, planted.scan, "--format", "csv").stdout))
    assert rows[2:4] == [["'" + PLANTED[2], "-1"], ["a;'@planted", "-1"]]


def test_query_explains_mistakes(planted):
    assert "The tables are scans, endpoints" in one_line_error("query", "FROM hosts", planted.scan)
    assert '"readiness"' in one_line_error("query", "SELECT readyness FROM endpoints", planted.scan)


def test_an_export_holds_only_what_is_allowed(planted):
    tables = {file.stem: pl.read_parquet(file) for file in planted.export.glob("*.parquet")}
    assert {name: table.columns for name, table in tables.items()} == ALLOWED
    everything = str([table.to_dicts() for table in tables.values()])
    everything += "".join(
        (planted.export / name).read_text() for name in ("scans.json", "datapackage.json", "METHOD.md")
    )
    assert not [word for word in ("secret-path", "secret-key", "shy-host", "planted", *UNSAID) if word in everything]
    assert len(tables["endpoints"]) == len(tables["entries"]) == 8
    assert Scanned(planted.scan).table("findings").filter(rule="acme.never").height == 7
    assert Scanned(planted.scan).table("findings").filter(pl.col("rule").str.contains("^(origin|auth)")).height
    assert not tables["findings"].filter(pl.col("rule").str.contains("^(origin|auth)")).height
    assert Scanned(planted.scan).table("features").filter(feature="auth.iss").height == 1
    assert not tables["features"].filter(pl.col("feature").str.starts_with("auth.")).height
    assert '"auth.iss"' in (planted.export / "scans.json").read_text()
    assert not {"must_failures", "request_count", "resource_metadata", "url"} & set(tables["endpoints"].columns)


def test_an_export_describes_itself(planted):
    for line in (planted.export / "SHA256SUMS").read_text().splitlines():
        digest, name = line.split()
        assert hashlib.sha256((planted.export / name).read_bytes()).hexdigest() == digest
    resources = read_json(planted.export / "datapackage.json")["resources"]
    assert {each["name"]: [field["name"] for field in each["schema"]["fields"]] for each in resources} == ALLOWED


def test_an_export_gives_the_same_report(planted, tmp_path):
    cli("report", planted.export, "--out", tmp_path)
    assert (tmp_path / "aggregates.json").read_text() == (planted.report / "aggregates.json").read_text()
    assert "holds other files" in one_line_error("export", planted.scan, "--out", planted.scan)
