"""Naming what an endpoint is built and hosted on. Hosts here are only ever text: nothing resolves them."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Exchange, Fault, Peer, Transcript
from checks.traits import DEFINITIONS, LABELS, one_name_per_kind, traits_of, upgrade_advice
from mcp_rollcall.demo.loopback import Response, as_page
from tests.support.files import ROOT
from tests.support.handlers import redirect_to, server
from tests.support.scanning import scan

URL = "https://mcp.example.com/mcp"
HANDSHAKE = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "a", "version": "1"},
}
DRAFT_7 = {"name": "a", "inputSchema": {"type": "object", "$schema": "http://json-schema.org/draft-07/schema#"}}
TITLED = {"name": "a", "inputSchema": {"title": "aArguments"}}
TAGGED = {"name": "a", "inputSchema": {}, "_meta": {"fastmcp": {}}}
PYTHON_REFUSAL = {"jsonrpc": "2.0", "id": "server-error", "error": {"code": -32600, "message": "Bad Request"}}
METHODS = {"discover": "server/discover", "tools": "tools/list", "unknown-method": "x/y"}


def said(probe, body, status=200, **more):
    raw = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    sent = {"id": 1, "method": METHODS.get(probe, probe)}
    return Exchange(probe, **{"url": URL, "sent": sent, "status": status, "body": raw} | more)


def error(code, message, **more):
    return {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": message, **more}}


def observed(*exchanges, url=URL):
    return Observation(Transcript(url, Depth.CENSUS, exchanges))


def legacy(refusal, *more, tools=(), order=("jsonrpc", "id", "result"), handshake=HANDSHAKE, status=400):
    def served(probe, value):
        return said(probe, {key: {"jsonrpc": "2.0", "id": 1, "result": value}[key] for key in order})

    opening = said("discover", refusal, status), served("initialize", handshake)
    return observed(*opening, served("tools", {"tools": list(tools)}), *more)


def names(seen):
    return one_name_per_kind(traits_of(seen))


def walled(headers=None, url=URL, **more):
    return observed(said("discover", "", 401, headers=headers or {}, url=url, **more), url=url)


@pytest.mark.parametrize(
    "host, platform",
    [
        ("a.b.workers.dev", "cloudflare_workers"),
        ("A.Vercel.App.", "vercel"),
        ("a.up.railway.app", "railway"),
        ("a.onrender.com", "render"),
        ("a.fly.dev", "fly"),
        ("a-1.europe-west1.run.app", "cloud_run"),
        ("a.execute-api.us-east-1.amazonaws.com", "aws"),
        ("a.lambda-url.eu-west-1.on.aws", "aws"),
        ("a.b.eastus.azurecontainerapps.io", "azure"),
        ("a.herokuapp.com", "heroku"),
        ("a-b.hf.space", "hugging_face"),
        ("server.smithery.ai", "smithery"),
        ("a--b.apify.actor", "apify"),
        ("a.ngrok-free.app", "tunnel"),
        ("a.trycloudflare.com", "tunnel"),
        ("notvercel.app", None),
        ("a.vercel.app.example.com", None),
        ("a.s3.amazonaws.com", None),
        ("mcp.cloudflare.com", None),
    ],
)
def test_a_default_domain_names_the_platform_of_a_dead_endpoint(host, platform):
    url = f"https://{host}/a.fly.dev"
    traits = traits_of(observed(Exchange("discover", url=url, fault=Fault.DNS, requests=0), url=url))
    expected = [("platform", platform, None)] if platform else []
    assert [(trait.kind, trait.name, trait.exchange) for trait in traits] == expected


@pytest.mark.parametrize(
    "headers, platform, edge",
    [
        ({"cf-ray": "1", "server": "cloudflare"}, None, "cloudflare"),
        ({"rndr-id": "1", "server": "cloudflare"}, "render", "cloudflare"),
        ({"server": "Vercel"}, "vercel", None),
        ({"x-railway-edge": "sin1"}, "railway", None),
        ({"server": "Fly/da35c1382 (2025-08-20)"}, "fly", None),
        ({"via": "1.1 heroku-router"}, "heroku", None),
        ({"x-amzn-requestid": "1", "x-amz-cf-id": "1"}, "aws", "cloudfront"),
        ({"x-amz-cf-id": "1"}, None, "cloudfront"),
        ({"x-azure-ref": "1"}, None, "azure_front_door"),
        ({"x-proxied-replica": "a", "x-amzn-requestid": "1"}, "hugging_face", None),
        ({"x-vercel-id": "1", "fly-request-id": "1", "cf-ray": "1"}, None, "cloudflare"),  # one forwards to the other
        ({"server": "Google Frontend"}, None, None),  # App Engine says so too
        ({"server": "not vercel", "x-served-by": "cache-1"}, None, None),
    ],
)
def test_headers_name_the_hosts_of_a_wall(headers, platform, edge):
    found = names(walled(headers))
    assert (found.get("platform"), found.get("edge")) == (platform, edge)


def test_an_alias_counts_only_where_nothing_better_shows():
    peer = Peer(canonical_name="A-1.us-east-1.elb.amazonaws.com.")
    assert names(walled(peer=peer)) == {"platform": "aws"}
    assert names(walled({"x-railway-edge": "a"}, peer=peer)) == {"platform": "railway"}
    assert names(walled(peer=Peer(canonical_name="a.cdn.cloudflare.net"))) == {"edge": "cloudflare"}


def test_the_page_for_a_stopped_app_names_its_platform():
    assert names(observed(said("discover", "<h1>Error 403 - This web app is stopped.</h1>", 403))) == {
        "platform": "azure"
    }


def test_only_the_endpoints_own_replies_count(world, tmp_path):
    def marked(handler):
        def handle(request):
            response = handler(request)
            response.headers |= {"x-vercel-id": "1", "cf-ray": "1"}
            return response

        return handle

    page = marked(lambda request: as_page(200, "Sign in"))
    metadata = world.add("issuer", page, "/metadata")
    challenge = {"www-authenticate": f'Bearer resource_metadata="{metadata}"'}
    world.add("slash", marked(lambda request: Response(401)), "/mcp/")
    unnamed = [
        world.add("away", redirect_to(world.add("login", page))),
        world.add("near", redirect_to(world.add("near", page, "/login"))),
        world.add("wall", lambda request: Response(401, headers=challenge)),
    ]
    hosted = [
        world.add("open", marked(server())),
        world.add("gone", marked(lambda request: as_page(404))),
        world.add("old", redirect_to(world.add("new", marked(server("modern"))))),
        world.add("slash", redirect_to("/mcp/")),
    ]
    scanned = scan(tmp_path, unnamed + hosted)
    assert world.probes_to("issuer") and world.probes_to("login")
    for url in unnamed:
        scanned.assert_row(url, platform=None, edge=None)
    for url in hosted:
        scanned.assert_row(url, platform="vercel", edge="cloudflare")


TYPESCRIPT = ("result", "jsonrpc", "id")
SORTED = dict(sorted(HANDSHAKE.items()))
# The wording of these was read in the SDKs' sources; no recorded stack sends it.
FROM_SOURCE = {
    "go-sdk": "Bad Request: Unsupported protocol version (supported versions: 2025-06-18,2025-03-26,2024-11-05)\n",
    "rust": "Unexpected message, expect initialize request",
    "csharp": error(-32000, "Bad Request: A new session can only be created by an initialize request."),
    "csharp-2": error(
        -32022,
        "Bad Request: Starting with protocol version '2026-07-28', Streamable HTTP does not support sessions",
        data={"supported": ["2025-11-25"]},
    ),
}


@pytest.mark.parametrize("family", FROM_SOURCE)
def test_a_refusal_worded_as_in_an_sdks_source_names_that_sdk(family):
    assert names(legacy(FROM_SOURCE[family])) == {"sdk": family}


def test_rust_3_is_known_by_its_refusal_of_a_mismatched_header():
    discover = said("discover", {"jsonrpc": "2.0", "id": 1, "result": {"supportedVersions": ["2026-07-28"]}})
    mismatch = error(-32020, "Mcp-Method header `prompts/list` does not match body method `tools/list`")
    unknown = said("unknown-method", error(-32601, "x/y"), 404)
    assert names(observed(discover, said("method-mismatch", mismatch, 400), unknown)) == {"sdk": "rust-3"}


@pytest.mark.parametrize(
    "seen, expected",
    [
        (legacy(error(-32601, "Method server/discover not found"), tools=[{"name": "a", "inputSchema": {}}]), {}),
        (legacy(error(-32601, "Method not found"), tools=[DRAFT_7]), {}),
        (legacy(error(-32601, "MCP error -32601: Method not found")), {}),
        (legacy("No.", said("initialized", "null", 202)), {}),
        (legacy("No.", handshake=HANDSHAKE | {"serverInfo": {"name": "Toolbox", "version": "1.0.0"}}), {}),
        (legacy("No.", said("ghost-tool", PYTHON_REFUSAL)), {}),  # a census would not have seen it
        (legacy(PYTHON_REFUSAL, said("unknown-method", error(-32601, "Method 'x/y' is not available."))), {}),
        (legacy("No.", tools=[TITLED], order=TYPESCRIPT), {}),
        (legacy(FROM_SOURCE["go-sdk"], tools=[TAGGED, TITLED]), {"sdk": "go-sdk"}),
        (legacy(PYTHON_REFUSAL, order=("id", "jsonrpc", "result"), handshake=SORTED), {"sdk": "python-1"}),
        (observed(said("discover", PYTHON_REFUSAL, 401)), {}),
    ],
    ids=[
        "wording that many share",
        "zod without the SDK",
        "a prefix that two SDKs use",
        "null from any web framework",
        "a name that anyone may choose",
        "a probe of full depth",
        "two SDKs at once",
        "relayed tools",
        "a gateway's own SDK",
        "keys sorted on the way",
        "a wall",
    ],
)
def test_lookalikes_get_no_wrong_name(seen, expected):
    assert names(seen) == expected


def test_an_express_app_that_answers_404_itself_is_no_gateway():
    def framework(headers):
        seen = legacy("", tools=[DRAFT_7], order=TYPESCRIPT)
        refusal = said("discover", error(-32601, "Method not found"), 404, headers=headers)
        return names(observed(refusal, *seen.exchanges[1:])).get("framework")

    assert framework({"x-powered-by": "Express"}) == "supergateway"
    assert framework({"x-powered-by": "Express", "etag": "1"}) is None


KEYS = st.sampled_from("name title description inputSchema $schema type _meta adapter version extensions".split())
JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "2020-12", "Toolbox", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(JUNK, JUNK, st.sampled_from([TYPESCRIPT, ("jsonrpc", "id", "result")]))
def test_any_reply_gives_our_own_names_or_none(first, second, order):
    handshake = HANDSHAKE | {"serverInfo": first, "capabilities": second}
    seen = legacy(error(first, second, data=first), tools=[first, second], order=order, handshake=handshake)
    traits = traits_of(seen)
    assert {trait.name for trait in traits} <= LABELS.keys()
    assert bool(upgrade_advice(seen, traits)) == bool(one_name_per_kind(traits))


def test_the_definitions_fit_together_and_are_documented():
    documented = set(re.findall(r"`([\w-]+)`", (ROOT / "docs/reference/stacks.md").read_text()))
    for each in DEFINITIONS.values():
        assert each.name in documented
        assert all(DEFINITIONS[name].kind == each.kind for name in each.outranks)
        assert all(DEFINITIONS[name].kind == "sdk" for name in each.needs)
        assert each.kind != "sdk" or each.upgrade or each.setting
