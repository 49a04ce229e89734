"""The packages of entries, and the columns that say how tools are built without saying what they are."""

import json
import shutil

import polars as pl
import pytest

import mcp_rollcall
from checks.tools.definition import Definition
from checks.tools.digests import list_hash
from checks.tools.outline import outline_of, structure_of
from mcp_rollcall.demo.loopback import as_json
from mcp_rollcall.demo.registry import Registry, entry
from scanner.formats.listings import Package
from scanner.formats.scans import find_scans
from scanner.grading.regrade import regrade
from scanner.scan.run import run_scan
from scanner.settings import Settings
from scanner.sources.entries import read_entry
from tests.support.command import cli
from tests.support.exports import ANONYMOUS_KEY, exported
from tests.support.files import ROOT, files_naming
from tests.support.handlers import on, reframed, result, server
from tests.support.scanning import scan
from tests.support.world import LOOPBACK, World

SECRET = {"name": "KEY", "isSecret": True, "isRequired": True}
TEXT = {"type": "string"}


def package_of(raw):
    (package,) = read_entry({"name": "a/b", "version": "1", "packages": [raw]}).packages
    return package


@pytest.mark.parametrize(
    "raw, expected",
    [
        (
            {"registryType": "NPM", "identifier": "@a/b", "version": "1.0", "transport": {"type": "stdio"}},
            Package("npm", "@a/b", "1.0", "stdio", False),
        ),
        (
            {"registry_type": "oci", "identifier": "a/b", "transport": {"type": "streamable-http"}},
            Package("oci", "a/b", None, "streamable_http", False),
        ),
        ({"registry_name": "pypi", "name": "b", "version": 2}, Package("pypi", "b", "2", None, False)),
        (
            {"registryType": "a b", "identifier": [], "transport": "Pigeon"},
            Package("other", None, None, "other", False),
        ),
        (7, Package("other", None, None, None, False)),
    ],
)
def test_a_package_is_read_in_current_older_and_malformed_shapes(raw, expected):
    assert package_of(raw) == expected


@pytest.mark.parametrize(
    "raw, expected",
    [
        ({"environmentVariables": [None, SECRET]}, True),
        ({"environment_variables": [{"is_secret": True, "is_required": True}]}, True),
        ({"packageArguments": [SECRET]}, True),
        ({"runtimeArguments": [{"variables": {"key": SECRET}}]}, True),
        ({"transport": {"headers": [{"isRequired": True, "variables": {"key": {"isSecret": True}}}]}}, True),
        ({"environmentVariables": [{"isSecret": True}, {"isRequired": True}]}, False),
        ({"environmentVariables": "KEY"}, False),
    ],
)
def test_a_package_requires_secrets_if_one_input_is_both_required_and_secret(raw, expected):
    assert package_of(raw).requires_secrets is expected


IDENTIFIERS = {
    "@scope/tool": True,
    "some_tool": True,
    "ghcr.example:5000/a/b:1.0@sha256:ab": True,
    "tool:1.0": True,
    "https://files.example/v1/a.mcpb": True,
    "https://files.example/a.mcpb?token=private": False,
    "https://me:private@files.example/a.mcpb": False,
    "me:private@files.example/a": False,
    "<b>private</b>": False,
}


@pytest.fixture(scope="module")
def packaged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packaged") / "scans"
    local = entry("org.local/many", [])
    local["server"]["packages"] = [{"registryType": "mcpb", "identifier": each} for each in IDENTIFIERS]
    with World() as world:
        entries = [
            entry("org.kept/both", [world.add("kept", server())], packages=["npm", "oci"], needs_key=True),
            entry("org.shy/remote", [world.add("shy", server())], packages=["pypi"]),
            entry("org.quiet/local", [], packages=["nuget"]),
            local,
        ]
        url = world.add("registry", Registry(entries), "/v0.1/servers").removesuffix("/v0.1/servers")
        run_scan(Settings(url, timeout=2.0, host_rate=0, allow_network=(LOOPBACK,)), folder / "scan")
    return folder


def test_an_export_has_plain_identifiers_and_no_package_of_whoever_opted_out(packaged, tmp_path):
    exported(find_scans([packaged]), tmp_path, "shy.localhost", "org.quiet/local")
    packages = pl.read_parquet(tmp_path / "packages.parquet")
    assert packages.filter(name="org.kept/both").drop("scan_id", "name").rows() == [
        ("npm", "org.kept/both", "1.0.0", "stdio", True, 0),
        ("oci", "org.kept/both", "1.0.0", "stdio", True, 1),
    ]
    assert set(packages["name"]) == {"org.kept/both", "org.local/many"}
    kept = packages.filter(name="org.local/many").sort("position")["identifier"].to_list()
    assert kept == [identifier if is_plain else None for identifier, is_plain in IDENTIFIERS.items()]


def test_anonymous_packages_have_no_name_identifier_or_version_and_are_ordered_by_content(packaged, tmp_path):
    exported(find_scans([packaged]), tmp_path, "shy.localhost", key=ANONYMOUS_KEY)
    packages = pl.read_parquet(tmp_path / "packages.parquet").drop("scan_id").sort("position")
    assert packages.select("name", "identifier", "version").unique().rows() == [(None, None, None)]
    assert packages["registry_type"].to_list() == [*["mcpb"] * len(IDENTIFIERS), "npm", "nuget", "oci"]
    assert packages["position"].to_list() == list(range(packages.height))


@pytest.mark.slow
def test_forget_erases_packages(packaged, tmp_path):
    scans = shutil.copytree(packaged, tmp_path / "scans")
    assert "scan/packages.parquet" in files_naming("org.quiet", scans) & files_naming("org.shy", scans)
    cli("forget", "org.quiet/local", "shy.localhost", "--in", scans, "--yes")
    assert files_naming("org.quiet", scans) | files_naming("org.shy", scans) == {"exclude.txt"}
    assert pl.read_parquet(scans / "scan/packages.parquet").height == len(IDENTIFIERS) + 2


@pytest.mark.parametrize(
    "schema, keywords, depth",
    [
        ({}, "", 1),
        ({"type": "object", "additionalProperties": False, "x-acme": {"enum": [1]}}, "additionalProperties type", 1),
        ({"properties": {"enum": TEXT, "oneOf": True}}, "properties type", 2),
        ({"properties": {"a": {"default": {"items": {"not": {}}}}}}, "default properties", 2),
        ({"properties": {"a": {"items": {"anyOf": [TEXT, {"$ref": "#"}]}}}}, "$ref anyOf items properties type", 4),
        ({"$defs": {"a": {"title": "A"}}, "dependencies": {"a": ["b"]}}, "$defs dependencies title", 2),
        ({"properties": [TEXT], "required": [1, "a", {}]}, "properties required", 1),
    ],
)
def test_keywords_and_depth_count_schemas_and_never_names_or_data(schema, keywords, depth):
    outline = outline_of(schema)
    assert (outline.keywords, outline.depth) == (keywords.split(), depth)


def tool(name="search", words="Search.", **properties):
    described = {key: value | {"description": words, "title": name} for key, value in properties.items()}
    schema = {"type": "object", "title": f"{name}Arguments", "properties": described, "required": list(described)}
    return {"name": name, "title": words, "description": words, "inputSchema": schema, "annotations": {"title": name}}


def template_of(*tools):
    return list_hash(structure_of(Definition(each)).template for each in tools)


def test_a_template_ignores_tool_names_wording_and_order_but_not_structure():
    ours = template_of(tool(query=TEXT, title=TEXT), tool("fetch"))
    assert ours == template_of(tool("fetch_acme", "Fetch."), tool("search_acme", "Find.", title=TEXT, query=TEXT))
    others = [
        template_of(tool(query=TEXT, title=TEXT)),
        template_of(tool(query=TEXT), tool("fetch")),
        template_of(tool(query=TEXT, description=TEXT), tool("fetch")),
        template_of(tool(query={"type": "integer"}, title=TEXT), tool("fetch")),
        template_of(tool(query=TEXT, title=TEXT), tool("fetch") | {"outputSchema": {}}),
        template_of(tool(query=TEXT, title=TEXT), tool("fetch") | {"annotations": {"destructiveHint": True}}),
    ]
    assert len({ours, *others}) == len(others) + 1


def test_a_scan_has_the_hashes_of_what_it_read_whole(world, tmp_path):
    def instructed(body):
        message = json.loads(body)
        message.get("result", {})["instructions"] = "Be brief."
        return as_json(message)

    def unending(request):
        return result(
            request, {"prompts": [{"name": str(request.message["id"])}], "nextCursor": str(len(world.requests))}
        )

    ours = world.add("ours", reframed(instructed, server(tools=[tool(query=TEXT)])))
    copy = world.add("copy", server(tools=[tool("find", "Find.", query=TEXT)]))
    long = world.add("long", on("prompts/list", unending, server(tools=[tool(), {"name": 7}])))
    scanned = scan(tmp_path, [ours, copy, long])
    ours, copy, long = (scanned.rows[url] for url in (ours, copy, long))
    assert ours["template_hash"] == copy["template_hash"] != long["template_hash"]
    assert ours["catalogue_hash"] != copy["catalogue_hash"]
    assert ours["instructions_hash"] and copy["instructions_hash"] is None
    assert ours["prompts_hash"] == copy["prompts_hash"] is not None
    assert long["prompts_hash"] is None and long["lists_truncated"]
    tools = scanned.table("tools")
    assert tools.filter(name="search")["tool_id"].n_unique() == 1 and tools["tool_id"].drop_nulls().n_unique() == 2
    assert tools.filter(name="find").select("schema_keywords", "schema_depth").rows() == [
        (["description", "properties", "required", "title", "type"], 2)
    ]
    assert tools.filter(position=1).select("tool_id", "schema_keywords", "schema_depth").rows() == [(None, None, None)]


@pytest.mark.slow
@pytest.mark.parametrize("fixture", ["format-1", "format-2"])
def test_a_regrade_fills_them_in_for_an_old_scan(fixture, tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures" / fixture, tmp_path / "scan")
    counts = """SELECT (SELECT count(template_hash) FROM endpoints), count(tool_id), count(schema_keywords),
        count(schema_depth), (SELECT count(*) FROM packages) FROM tools"""
    expected = """SELECT (SELECT count(catalogue_hash) FROM endpoints), count(*) AS a, a AS b, a AS c,
        (SELECT sum(len(package_registries))::INT FROM entries) FROM tools"""
    assert not any(mcp_rollcall.open_scan(folder).query(counts).row(0))
    regrade(folder)
    scans = mcp_rollcall.open_scan(folder)
    assert scans.query(counts).row(0) == scans.query(expected).row(0)
    assert all(scans.query(counts).row(0)[:4])
