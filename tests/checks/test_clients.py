"""Our outcome for each client is what the real one does, for the right cause."""

import json
import subprocess
from dataclasses import replace

import jsonschema
import pytest

from checks.clients import CLIENTS, js_regex, judge_clients, strictest
from checks.clients.causes import CAUSES
from checks.clients.sdks import SDKS, TYPESCRIPT_1
from checks.observation.observe import Observation
from checks.observation.transcript import Depth
from checks.protocol.revisions import NEWEST
from checks.protocol.shape_language import find_mismatch
from mcp_rollcall.demo import content
from mcp_rollcall.demo.loopback import LoopbackServer, Response
from scanner.formats.visits import Visit, from_record, to_record
from scanner.sources.funnel import Target
from tests.support.clients import contents, real
from tests.support.clients.contents import GONE
from tests.support.clients.servers import LOOKS_FRAGILE, OPENING, Case, recorded_cases, varied
from tests.support.files import ROOT, read_json
from tests.support.handlers import error, on, server
from tests.support.schemas import of

TESTED = {client.id for client in SDKS}
TYPESCRIPT = {"typescript-1", "typescript-2", "typescript-2-auto"}
MODERN = {"typescript-2-auto", "modern-only", "python-2"}
WITH_HANDSHAKE = TESTED - {"modern-only"}
APIS = {"openai-api", "anthropic-api", "gemini-api"}


def judged(case):
    (seen,) = real.visit_all([case])
    return judge_clients(seen)


def failures_of(case, among=TESTED):
    """The outcome, cause and tools lost of each client that does not work."""
    found = {client: each for client, each in judged(case).items() if client in among and each.obstacle}
    return {client: (each.outcome, each.obstacle.cause.id, each.tools_lost) for client, each in found.items()}


def with_tool(kind, **fields):
    return varied(kind, [("tools/list", ("tools", 0, key), value) for key, value in fields.items()])


def test_our_outcomes_never_contradict_the_recorded_clients_and_most_are_decided():
    recording = real.load_recording()
    assert recording["versions"] == {client.id: client.version for client in SDKS}, "record again"
    cases = [case for case in recorded_cases() if not case.is_slow]
    differences, tally = real.compare(cases, real.visit_all(cases), recording["cases"])
    assert not differences, "\n".join(differences)
    assert tally["right"] > 0.9 * tally.total() > 2000


@pytest.mark.needs_extra_software
def test_our_outcomes_never_contradict_the_real_clients_and_most_are_decided():
    cases = recorded_cases()
    observations = real.visit_all(cases)
    experiences = real.run_clients(cases, observations, real.commands())
    differences, tally = real.compare(cases, observations, experiences)
    assert not differences, "\n".join(differences)
    assert tally["right"] > 0.9 * tally.total()
    obstacles = [each.obstacle for seen in observations for each in judge_clients(seen).values() if each.obstacle]
    of_apis_alone = {"tool_name", "property_name", "array_without_items", "root_combinator", "too_many_tools"}
    failures = {cause.id for cause in CAUSES.values() if not cause.is_doubt}
    assert failures - {obstacle.cause.id for obstacle in obstacles} <= of_apis_alone


@pytest.mark.needs_extra_software
def test_the_installed_clients_are_the_versions_that_we_name():
    def of_node(package):
        return read_json(real.DRIVERS / "node_modules" / package / "package.json")["version"]

    def of_python(client):
        code = "from importlib.metadata import version; print(version('mcp'))"
        return subprocess.check_output([real.commands()[client][0], "-c", code], text=True).strip()

    installed = {
        "typescript-1": of_node("@modelcontextprotocol/sdk"),
        "typescript-2": of_node("@modelcontextprotocol/client"),
        "typescript-2-auto": of_node("@modelcontextprotocol/client"),
        "modern-only": of_node("@modelcontextprotocol/client"),
        "ai-sdk-1": of_node("@ai-sdk/mcp"),
        "python-1": of_python("python-1"),
        "python-2": of_python("python-2"),
    }
    assert installed == {client.id: client.version for client in SDKS}


# a dual-era or a legacy server: the clients that it fails, and how
CAUSED = {
    "a crash on discover": (
        varied("legacy", reply=("server/discover", "page 500")),
        {"typescript-2-auto"},
        ("cannot_connect", "discover_status", 4),
    ),
    "an empty reply to discover": (
        varied("legacy", reply=("server/discover", "empty 200")),
        {"typescript-2-auto"},
        ("cannot_connect", "discover_unanswered", 4),
    ),
    "a null error": (
        varied("legacy", framing=(OPENING, "null error", "JSON")),
        TYPESCRIPT | {"ai-sdk-1"},
        ("cannot_connect", "envelope", 4),
    ),
    "a null description": (
        with_tool("legacy", description=None),
        TYPESCRIPT | {"ai-sdk-1"},
        ("loses_tools", "null_field", 4),
    ),
    "a Python pattern": (
        with_tool("dual", outputSchema=of(a={"pattern": "(?P<a>b)"})),
        {"typescript-1"},
        ("loses_tools", "output_schema_pattern", 4),
    ),
    "a dangling reference": (
        with_tool("legacy", outputSchema=of(a={"$ref": "#/$defs/a"})),
        {"typescript-1"},
        ("loses_tools", "output_schema_reference", 4),
    ),
    "a ring of references": (
        with_tool("legacy", outputSchema=of(a={"$ref": "#/properties/b"}, b={"$ref": "#/properties/a"})),
        {"typescript-1"},
        ("loses_tools", "output_schema_reference", 4),
    ),
    "no input type": (
        with_tool("dual", inputSchema={}),
        TESTED - {"python-1"},
        ("loses_tools", "input_schema_type", 4),
    ),
    "no cache hints": (varied("dual", [("tools/list", ("ttlMs",), GONE)]), MODERN, ("loses_tools", "cache_hints", 4)),
    "a header on an object": (
        with_tool("dual", inputSchema=of(a={"type": "object", "x-mcp-header": "A"})),
        MODERN,
        ("loses_tools", "header_annotation", 1),
    ),
    "older versions only": (
        varied("legacy", wrapper="older versions only"),
        WITH_HANDSHAKE,
        ("cannot_connect", "version_refused", 4),
    ),
    "no handshake": (varied("modern"), TESTED - MODERN, ("cannot_connect", "no_handshake", 4)),
    "two pages": (
        varied("dual", pages="two pages"),
        {"typescript-1", "python-1", "python-2"},
        ("unknown", "pages_left_to_caller", None),
    ),
    "HTTP+SSE": (varied("sse"), MODERN, ("unknown", "discover_not_sent", None)),
    "an output that only the modern era allows": (
        with_tool("dual", outputSchema={"type": "array"}),
        {"typescript-1", "typescript-2"},
        ("unknown", "not_sent", None),
    ),
}


@pytest.mark.parametrize("name", CAUSED)
def test_an_odd_reply_fails_the_right_clients_for_its_cause(name):
    case, clients, trouble = CAUSED[name]
    expected = dict.fromkeys(clients, trouble)
    if case.name.startswith("legacy"):
        expected["modern-only"] = ("cannot_connect", "no_modern_revision", 4)
    assert failures_of(case) == expected


def test_what_fits_the_strictest_types_fits_the_shapes_of_every_client():
    def fitting(template, kind):
        edits = [[("", path, value)] for path in contents.paths_in(template) for value in contents.VALUES]
        results = [each for each in (contents.apply(e, "", template) for e in edits) if strictest.fits(each, kind)]
        assert len(results) > 100
        return results

    def refused(results, shapes):
        return [result for result in results for shape in shapes if find_mismatch(result, shape, NEWEST)]

    legacy = {client.handshake.shapes for client in SDKS if client.handshake}
    modern = {client.discovery.shapes for client in SDKS if client.discovery}
    greeting = {"protocolVersion": "", "serverInfo": contents.IDENTITY, "instructions": "", "_meta": {}}
    capabilities = {key: value for key, value in contents.CAPABILITIES.items() if key not in ("tasks", "elicitation")}
    handshakes = fitting(greeting | {"capabilities": capabilities}, strictest.InitializeResult)
    assert not refused(handshakes, [shapes.greeting for shapes in legacy])
    page = {"tools": [json.loads(json.dumps(contents.TOOL))], "nextCursor": "", "_meta": {}} | contents.CACHING
    for kind, readers in ((strictest.LegacyPage, legacy), (strictest.ModernPage, legacy | modern)):
        pages = fitting(page, kind)
        assert not refused(pages, [shapes.page for shapes in readers])
        assert not refused([tool for each in pages for tool in each["tools"]], [shapes.tool for shapes in readers])


def test_a_client_that_offers_an_older_version_is_not_judged_by_the_answer_to_our_offer(monkeypatch):
    older = replace(TYPESCRIPT_1, id="older", handshake=replace(TYPESCRIPT_1.handshake, versions=("2025-06-18",)))
    monkeypatch.setitem(CLIENTS, older.id, older)
    assert failures_of(varied("legacy"), {"older"}) == {}
    refusing = varied("legacy", wrapper="older versions only")
    assert failures_of(refusing, {"older"}) == {"older": ("unknown", "not_sent", None)}


def test_a_withheld_discover_leaves_its_clients_unknown_and_says_why():
    found = judged(varied("legacy", LOOKS_FRAGILE))
    for client in ("typescript-2-auto", "python-2"):
        assert found[client].outcome == "unknown"
        assert "withheld: it can crash Python `mcp`" in found[client].obstacle.detail
    assert (found["modern-only"].outcome, found["python-1"].outcome) == ("cannot_connect", "works")


def test_what_may_pass_or_was_not_read_is_unknown():
    def doubts(make, depth=Depth.CENSUS):
        found = failures_of(Case("", make, depth=depth), WITH_HANDSHAKE | APIS)
        assert found.keys() == WITH_HANDSHAKE | APIS
        return set(found.values())

    assert doubts(server, Depth.QUICK) == {("unknown", "list_not_read", None)}
    assert doubts(lambda: on("tools/list", lambda r: error(r, -32603))) == {("unknown", "not_answered", None)}
    assert doubts(lambda: on("tools/list", lambda r: error(r, 1, status=401))) == {("unknown", "list_gated", None)}
    no_tools = on("tools/list", lambda r: error(r, -32601), server(offers=("prompts",)))
    assert doubts(lambda: no_tools) == {("unknown", "no_tool_list", None)}
    forgetful = on("tools/list", lambda r: error(r, -32600, status=404), server("stateful"), times=1)
    assert set(failures_of(Case("", lambda: forgetful), WITH_HANDSHAKE).values()) == {("unknown", "session_lost", None)}


def test_a_cause_is_the_only_one_if_nothing_else_stands_in_the_way():
    edits = [("initialize", ("serverInfo",), GONE), ("tools/list", ("tools", 0, "description"), None)]
    found = judged(varied("legacy", edits))
    assert {found[client].obstacle.cause.id for client in WITH_HANDSHAKE} == {"server_info"}
    assert {client for client in WITH_HANDSHAKE if found[client].is_only_cause} == {"python-1", "python-2"}


def test_a_bug_costs_only_the_clients_that_meet_it(monkeypatch):
    monkeypatch.setattr(js_regex, "compiles", lambda _: 1 / 0)
    case = with_tool("dual", outputSchema=of(a={"pattern": "a"}))
    assert failures_of(case) == {"typescript-1": ("unknown", "scanner_error", None)}


def as_stored(seen, without=None):
    """The outcomes from a visit's line in raw/, which may lack a key as older lines do."""
    line = to_record(Visit(Target("id", seen.transcript.url, "h", "d", None), seen.transcript, "2026-01-01T00:00:00Z"))
    jsonschema.validate(line, read_json(ROOT / "scanner/formats/raw.schema.json"))
    for exchange in line["exchanges"]:
        exchange.pop(without, None)
    found = judge_clients(Observation(from_record(line).transcript))
    return {client: each.outcome for client, each in found.items()}


def test_the_record_keeps_how_a_url_redirects_and_an_older_one_leaves_it_unknown():
    kept, as_get = real.visit_all([varied("dual", wrapper=f"redirect {status}") for status in (307, 301)])
    assert (as_stored(kept)["python-1"], as_stored(as_get)["python-1"]) == ("works", "cannot_connect")
    older = as_stored(kept, without="redirect_hops")
    assert (older["python-1"], older["ai-sdk-1"]) == ("unknown", "cannot_connect")


def test_a_redirect_to_an_inner_port_stops_clients_although_we_mend_it():
    def redirect(request):
        if request.path.endswith("/"):
            return behind(request)
        return Response(307, headers={"location": f"http://127.0.0.1:{inner.port}{request.path}/"})

    behind = server("dual")
    with LoopbackServer(behind) as inner:
        assert failures_of(Case("", lambda: redirect)) == dict.fromkeys(TESTED, ("cannot_connect", "redirect", 4))


def test_the_record_keeps_that_a_gzip_body_had_several_members():
    (seen,) = real.visit_all([varied("dual", framing=(OPENING, None, "gzip in two members"))])
    assert {client for client, outcome in as_stored(seen).items() if outcome != "works"} == {"python-1"}


def test_references_that_would_take_too_long_to_follow_are_unknown():
    chain = {f"p{n}": {"$ref": f"#/properties/p{n + 1}"} for n in range(20)} | {"p20": {}}
    long = {"a": {"$ref": "#/properties/" + "b" * 400}, "b" * 400: {}}
    for properties in (chain, long):
        case = with_tool("dual", outputSchema=of(**properties))
        assert failures_of(case) == {"typescript-1": ("unknown", "not_modelled", None)}


@pytest.mark.parametrize("pattern", ["(?i:a)", "(?<a>b)|(?<a>c)", r"\p{Script=Tamil}"])
def test_a_pattern_that_depends_on_the_engine_is_unknown(pattern):
    assert js_regex.compiles(pattern) is None


@pytest.mark.parametrize(
    "fields, refusing, cause",
    [
        ({"name": "notes.lookup"}, {"openai-api", "anthropic-api"}, "tool_name"),
        ({"name": "a" * 65}, {"openai-api"}, "tool_name"),
        ({"name": "a" * 64}, set(), None),
        ({"name": "3d"}, {"gemini-api"}, "tool_name"),
        ({"name": "erase"}, {"anthropic-api"}, "duplicate_name"),
        ({"inputSchema": {}}, {"openai-api", "anthropic-api"}, "input_schema_type"),
        ({"inputSchema": of() | {"anyOf": [{}]}}, {"openai-api", "anthropic-api"}, "root_combinator"),
        ({"inputSchema": of(a={"anyOf": [{"type": "array"}]})}, {"openai-api"}, "array_without_items"),
        ({"inputSchema": of(a={"type": "array", "items": {}, "default": {"type": "array"}})}, set(), None),
        ({"inputSchema": of(**{"ids[]": {}})}, {"anthropic-api"}, "property_name"),
        ({"inputSchema": of(a={"type": "str"})}, {"anthropic-api"}, "input_schema_invalid"),
    ],
)
def test_a_tool_past_a_documented_limit_fails_those_apis(fields, refusing, cause):
    assert failures_of(with_tool("legacy", **fields), APIS) == dict.fromkeys(refusing, ("loses_tools", cause, 4))


def test_the_documented_number_of_tools():
    def listing(count):
        return Case("", lambda: server(tools=[content.tools()[1] | {"name": f"t{n}"} for n in range(count)]))

    assert failures_of(listing(128), APIS) == {}
    assert failures_of(listing(129), APIS) == {"openai-api": ("loses_tools", "too_many_tools", 129)}
