"""Servers at the edge of a rule, and the outcome that the specification gives each."""

import json
from dataclasses import replace

import pytest

from checks.judging.catalogue import CATALOGUE
from checks.observation.transcript import Depth
from checks.plan.probes import UNKNOWN_METHOD
from checks.protocol import message_shapes
from checks.protocol.revisions import REVISIONS
from checks.protocol.shape_language import find_mismatch
from checks.protocol.spec import META
from docs.requirements import REQUIREMENTS
from mcp_rollcall.cli.check_formats import RENDERERS
from mcp_rollcall.cli.commands.rules import depth_text
from mcp_rollcall.demo.loopback import Response, as_json, as_page
from mcp_rollcall.demo.server import event
from scanner.check.run import Check, run_check
from tests.support.handlers import SILENCE, error, on, reframed, result, server, stdio_command
from tests.support.odd_servers import PRM
from tests.support.scanning import check, outcomes, scan
from tests.support.world import OFF_LIMITS, World

pytestmark = pytest.mark.slow

RULES = {rule.id: rule for rule in CATALOGUE}
A, B, C, D, E = REVISIONS  # from 2024-11-05 to 2026-07-28
ISSUER = "/.well-known/oauth-authorization-server"
HEADER_RULES = ("header.method-mismatch", "header.method-required", "header.name-validated", "version.header-mismatch")


def refusing(answer, code=-32020, inner=None):
    """A modern server whose refusals with this code are replaced."""
    inner = inner or server("modern")

    def handle(request):
        response = inner(request)
        return answer(request) if str(code).encode() in response.body else response

    return handle


def with_tool(kind="legacy", version=D, **fields):
    return server(kind, version=version, tools=[{"name": "a", "inputSchema": {"type": "object"}} | fields])


def mirroring(schema, **root):
    properties = {"a": schema | {"x-mcp-header": "A"}}
    return with_tool("modern", inputSchema={"type": "object", "properties": properties, **root})


def rewritten(old, new, inner):
    return reframed(lambda body: Response(200, body.replace(old, new), {"content-type": "application/json"}), inner)


def walled(resource=None, issuer=None, *, at=PRM + "/mcp", refusal=None):
    """A wall with no pointer. In the documents, ORIGIN stands for its own."""
    resource = {"resource": "ORIGIN/mcp", "authorization_servers": ["ORIGIN"]} | (resource or {})
    documents = {at: resource, ISSUER: {"issuer": "ORIGIN", "response_types_supported": ["code"]} | (issuer or {})}

    def handle(request):
        if request.path in documents:
            text = json.dumps(documents[request.path]).replace("ORIGIN", f"http://{request.headers['host']}")
            return as_json(json.loads(text))
        if request.path.startswith("/.well-known"):
            return as_page(404)
        return refusal(request) if refusal else as_json({}, 401, {"www-authenticate": "Bearer"})

    return handle


def foreign_origin_draws(answer, inner):
    return lambda request: answer(request) if "origin" in request.headers else inner(request)


MACHINES = {"grant_types_supported": ["client_credentials"], "token_endpoint": "https://login.example/token"}
UNSURE = dict.fromkeys(HEADER_RULES, "inconclusive")
# name: the server, the outcomes of rules (None: no row), and columns of its row
CASES = {
    "bare-400": (refusing(lambda _: Response(400, b"Bad Request")), UNSURE, {"readiness": "unknown"}),
    "gateway-422": (refusing(lambda _: as_json({"message": "No route"}, 422)), UNSURE, {"readiness": "unknown"}),
    "other-code": (
        refusing(lambda r: error(r, -32600, status=400)),
        dict.fromkeys(HEADER_RULES, "fail"),
        {"readiness": "not_ready"},
    ),
    "internal-error-for-a-mismatch": (refusing(lambda r: error(r, -32603)), UNSURE, {"readiness": "unknown"}),
    "internal-error-under-400": (refusing(lambda r: error(r, -32603, status=400)), {HEADER_RULES[0]: "fail"}, {}),
    "internal-error-for-a-list": (
        on("prompts/list", lambda r: error(r, -32603), server("modern")),
        {"list.declared-works": "inconclusive"},
        {"must_failures": 0},
    ),
    "internal-error-for-an-origin": (
        foreign_origin_draws(lambda r: error(r, -32603), server()),
        {"origin.validated": "inconclusive"},
        {},
    ),
    "read-needs-a-capability": (
        on(
            "resources/read",
            lambda r: error(r, -32021, status=400, requiredCapabilities={"roots": {}}),
            server("modern"),
        ),
        {"resources.not-found": "inconclusive"},
        {"must_failures": 0},
    ),
    "read-asks-first": (
        on(
            "resources/read",
            lambda r: result(r, {"resultType": "input_required", "requestState": "a"}),
            server("modern"),
        ),
        {"resources.not-found": "inconclusive"},
        {"must_failures": 0},
    ),
    "null-id": (refusing(lambda r: error(r, -32020, status=400, id_=None)), {"rpc.id-echo": "fail"}, {}),
    "null-id-for-an-origin": (
        foreign_origin_draws(lambda r: error(r, -32600, status=400, id_=None), server("modern")),
        {"rpc.id-echo": "pass"},
        {},
    ),
    "plain-text-on-2024": (
        reframed(lambda body: Response(200, body, {"content-type": "text/plain"}), server(version=A)),
        {"http.content-type": "fail", "http.notification-202": "pass"},
        {"protocol_version": A},
    ),
    "required-null": (
        with_tool(version=B, inputSchema={"type": "object", "required": None}),
        {"tools.shape": "fail"},
        {},
    ),
    "icon-too-early": (with_tool(version=C, icons=[{"sizes": 48}]), {"tools.shape": "pass"}, {}),
    "huge-number": (
        rewritten(b"12345", b"1e400", with_tool(inputSchema={"type": "object", "maximum": 12345, "maxLength": 12345})),
        {"tools.schemas-valid": "pass"},
        {},
    ),
    "huge-negative-length": (
        rewritten(b"12345", b"-1e400", with_tool(inputSchema={"type": "object", "maxLength": 12345})),
        {"tools.schemas-valid": "fail"},
        {},
    ),
    "mirrors-any-number": (
        mirroring({"anyOf": [{"type": "number"}, {"type": "null"}]}),
        {"tools.header-annotation": "fail"},
        {},
    ),
    "mirrors-any-string": (
        mirroring({"anyOf": [{"type": "string"}, {"type": "null"}]}),
        {"tools.header-annotation": "pass"},
        {},
    ),
    "mirrors-by-reference": (
        mirroring({"$ref": "#/$defs/a"}, **{"$defs": {"a": {"oneOf": [{"$ref": "#/$defs/a"}, {"type": "array"}]}}}),
        {"tools.header-annotation": "fail"},
        {},
    ),
    "discover-404": (
        on("server/discover", lambda r: error(r, -32601, status=404), server()),
        {"legacy.version-header": "pass"},
        {},
    ),
    "discover-400-for-its-method": (
        on("server/discover", Response(400, b"Not handled"), server("legacy", "legacy.version-header")),
        {"legacy.version-header": "fail"},
        {},
    ),
    "key-under-200": (lambda r: error(r, -32001, "Invalid API key"), {"auth.challenge": None}, {"must_failures": 0}),
    "oauth-under-200": (walled(refusal=lambda r: error(r, -32001, "Unauthorized")), {"auth.challenge": "fail"}, {}),
    "resource-array": (
        walled({"resource": ["https://other.example", "ORIGIN/mcp"]}),
        {"auth.prm-resource": "fail"},
        {"resource_match": "exact"},
    ),
    "resource-number": (walled({"resource": 7}), {"auth.prm-resource": "fail"}, {"resource_match": None}),
    "slash-kept": (walled({"resource": "ORIGIN/mcp/"}, at=PRM + "/mcp/"), {"auth.prm-resource": "pass"}, {}),
    "slash-dropped": (walled({"resource": "ORIGIN/mcp/"}), {"auth.prm-found": "pass"}, {}),
    "machines-only": (
        walled(issuer=MACHINES),
        {"auth.pkce": None, "auth.iss": None, "auth.as-fields": "pass", "auth.as-https": "pass"},
        {"pkce_s256": None},
    ),
    "no-endpoints": (
        walled(),
        {"auth.as-https": "fail", "auth.as-fields": "fail", "auth.pkce": "fail"},
        {"pkce_s256": False},
    ),
    "issuer-off-limits": (
        walled({"authorization_servers": [f"https://{OFF_LIMITS}"]}),
        {"auth.as-metadata": "not_probed", "auth.as-https": None},
        {"issuer_metadata": None},
    ),
}


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    with World() as world:
        urls = {
            name: world.add(name, handler, "/mcp/" if name.startswith("slash") else "/mcp", whole_host=True)
            for name, (handler, *_) in CASES.items()
        }
        return scan(tmp_path_factory.mktemp("readings"), urls.values(), timeout=20.0), urls


@pytest.mark.parametrize("name", CASES)
def test_a_server_at_the_edge_of_a_rule_gets_its_outcome(scanned, name):
    tables, urls = scanned
    _, wanted, row = CASES[name]
    findings = tables.findings(urls[name])
    assert {rule: findings.get(rule, {}).get("outcome") for rule in wanted} == wanted
    tables.assert_row(urls[name], **row)


IDENTITY = {"name": "a", "version": "1"}
GREETING = {"protocolVersion": D, "serverInfo": IDENTITY, "supportedVersions": [E], "capabilities": {}}
NOTE = {"name": "a", "uri": "notes://a"}


@pytest.mark.parametrize(
    "shape, value, wrong_in, place",
    [
        (message_shapes.DISCOVER, GREETING | {"capabilities": {"extensions": ["a"]}}, [E], "capabilities.extensions"),
        (
            message_shapes.INITIALIZE,
            GREETING | {"capabilities": {"completions": True}},
            [B, C, D, E],
            "capabilities.comp",
        ),
        (
            message_shapes.INITIALIZE,
            GREETING | {"capabilities": {"tasks": {"list": 1}}},
            [D],
            "capabilities.tasks.list",
        ),
        (message_shapes.INITIALIZE, GREETING | {"capabilities": {"tools": {"subscribe": 1}}}, [], ""),
        (
            message_shapes.DISCOVER,
            GREETING | {"_meta": {META + "serverInfo": IDENTITY | {"icons": [{}]}}},
            [E],
            "_meta.",
        ),
        (message_shapes.TOOL, {"name": "a", "icons": [{"src": "a:b", "sizes": "48x48"}]}, [D, E], "icons[0].sizes"),
        (message_shapes.TOOL, {"name": "a", "annotations": {"title": None}}, [B, C, D, E], "annotations.title"),
        (message_shapes.TOOL, {"name": "a", "outputSchema": {"type": "array"}}, [C, D], "outputSchema.type"),
        (message_shapes.TOOL, {"name": "a", "inputSchema": {"properties": {"a": 1}}}, [A, B, C, D], "inputSchema.prop"),
        (
            message_shapes.PROMPT,
            {"name": "a", "arguments": [{"name": "b", "title": 1}]},
            [C, D, E],
            "arguments[0].title",
        ),
        (message_shapes.RESOURCE, NOTE | {"annotations": {"priority": 5}}, [A, B, C, D, E], "annotations.priority"),
        (message_shapes.RESOURCE, NOTE | {"size": True}, [A, B, C, D, E], "size"),
        (message_shapes.READ, {"contents": [NOTE | {"text": "a", "blob": None}]}, [], ""),
        (message_shapes.READ, {"contents": [NOTE | {"blob": None}]}, [A, B, C, D, E], "contents[0].blob"),
        (message_shapes.CALLED, {"content": [NOTE | {"type": "resource_link"}]}, [A, B], "content[0].type"),
        (message_shapes.CALLED, {"content": [{"type": []}]}, [A, B, C, D, E], "content[0].type"),
    ],
)
def test_a_shape_is_that_of_its_revision(shape, value, wrong_in, place):
    flaws = {revision: flaw for revision in REVISIONS if (flaw := find_mismatch(value, shape, revision))}
    assert list(flaws) == wrong_in
    assert all(str(flaw).startswith(place) for flaw in flaws.values())
    assert bool(find_mismatch(value, shape, "2031-01-01")) == (E in wrong_in)


@pytest.mark.parametrize(
    "rule, revision, place",
    [
        ("origin.validated", B, f"{B}/basic/transports#security-warning"),
        ("origin.validated", E, f"{E}/basic/transports/streamable-http#security--endpoint"),
        ("rpc.id-echo", A, f"{A}/basic/messages#responses"),
        ("tools.shape", B, f"{B}/server/tools#tool"),
        ("legacy.ping", C, f"{C}/basic/utilities/ping#behavior-requirements"),
        ("http.content-type", A, f"{B}/basic/transports#sending-messages-to-the-server"),
        ("auth.as-https", C, f"{C}/basic/authorization#communication-security"),
        ("auth.pkce", None, f"{E}/basic/authorization/security-considerations#authorization-code-protection"),
        ("discover.implemented", C, f"{E}/basic/versioning#protocol-version-negotiation"),
    ],
)
def test_a_link_names_the_revision_that_governs(rule, revision, place):
    assert RULES[rule].url_for(revision) == f"https://modelcontextprotocol.io/specification/{place}"


def test_a_legacy_server_is_sent_to_the_modern_text_for_readiness_alone():
    findings = check(server("stateful", version=C)).findings
    assert all(f"/{E if f.level == 'readiness' else C}/" in f.spec_url for f in findings if f.spec_url)


def test_the_requirements_name_every_binding_rule_and_no_other():
    rows = [each for section in REQUIREMENTS.values() for each in section]
    binding = {rule.id for rule in CATALOGUE if rule.levels.get(E) in ("must", "should")}
    assert {rule for each in rows for rule in each.rules} == binding | {"deprecated.http-sse"}
    for each in (each for each in rows if each.level == "must"):
        assert all(RULES[rule].levels[E] == "must" for rule in each.rules), each.text


def test_origin_and_authorization_rules_are_private():
    assert not [rule.id for rule in CATALOGUE if rule.public and rule.group in ("origin", "auth")]


def test_the_depth_of_a_rule_says_what_http_sse_is_spared():
    assert (depth_text(RULES["origin.validated"]), depth_text(RULES["cache.ttl"])) == (
        "census; full on HTTP+SSE",
        "quick",
    )


def test_a_missing_version_header_needs_the_right_code():
    inner = server("modern")

    def handle(request):
        is_bare = "mcp-protocol-version" not in request.headers and request.method == "tools/list"
        return error(request, -32600, status=400) if is_bare else inner(request)

    assert outcomes(check(handle)) == {"version.header-required"}


def test_a_server_with_tools_alone_has_its_name_header_tried_at_full_depth():
    handler = server("modern", offers=("tools",))
    checked = check(handler)
    assert not outcomes(checked, "inconclusive") and "header.name-validated" in outcomes(checked, "pass")
    assert "header.name-validated" in outcomes(check(server("modern", "header.name-validated", offers=("tools",))))


@pytest.mark.parametrize("offer", ["prompts", "resources"])  # one name has padding in Base64, the other has none
def test_an_encoded_name_is_shown_and_not_taken_for_a_secret(offer):
    checked = check(server("modern", offers=(offer,)), only=["header"])
    names = [line for each in checked.exchanges for line in each["wire"] if line.startswith("> Mcp-Name: =?")]
    assert len(names) == 2 and all("?bWNw" in line and line.endswith("?=") for line in names)


def test_the_first_line_says_why_there_is_no_verdict():
    assert RENDERERS["text"](check(lambda _: as_page(200))).splitlines()[0].endswith("not_mcp (web_page)")


@pytest.mark.parametrize("flaw", ["stream.no-requests", "stream.no-unasked"])
def test_standard_output_is_a_stream_too(flaw):
    assert outcomes(run_check(Check(stdio_command("modern", flaw), Depth.CENSUS, timeout=30))) == {flaw}


@pytest.mark.parametrize(
    "method, outcome",
    [("notifications/com.example/quota/updated", "pass"), ("notifications/resources/updated", "fail")],
)
def test_only_the_standard_notifications_need_asking_for(method, outcome):
    def with_notification(body):
        events = event({"jsonrpc": "2.0", "method": method, "params": {"uri": "a://b"}}) + event(json.loads(body))
        return Response(body=events, headers={"content-type": "text/event-stream"})

    checked = check(reframed(with_notification, server("modern")), depth=Depth.QUICK)
    assert "stream.no-unasked" in outcomes(checked, outcome)


@pytest.mark.parametrize(
    "answer, outcome",
    [
        (lambda request: result(request, {"resultType": "complete"}), "pass"),
        (lambda request: error(request, -32602, status=400), "pass"),
        (lambda request: error(request, -32600, status=400), "inconclusive"),
        (lambda request: error(request, -32601), "fail"),
    ],
)
def test_a_removed_method_owes_a_404_only_where_it_is_not_implemented(answer, outcome):
    checked = check(on("ping", answer, server("modern")), only=["http.removed-methods-404"])
    assert outcomes(checked, outcome) == {"http.removed-methods-404"}


@pytest.mark.parametrize("code, outcome", [(-32023, "inconclusive"), (-32027, "inconclusive"), (-32028, "fail")])
def test_a_reserved_code_that_a_proposal_uses_is_no_proven_breach(code, outcome):
    checked = check(on("resources/read", lambda request: error(request, code), server("modern")), depth=Depth.CENSUS)
    assert "rpc.reserved-codes" in outcomes(checked, outcome)


def test_a_cancellation_may_end_a_subscription():
    assert outcomes(check(server("modern", "listen.graceful-end")), level="must") == set()


@pytest.mark.parametrize("sends_a_result, outcome", [(True, "pass"), (False, "fail")])
def test_a_server_that_closes_a_subscription_must_send_its_result_first(sends_a_result, outcome):
    def listen(request):
        tag = {"_meta": {META + "subscriptionId": request.message["id"]}}
        method = "notifications/subscriptions/acknowledged"
        last_result = {"resultType": "complete", **tag}
        messages = [{"method": method, "params": {"notifications": {}, **tag}}]
        if sends_a_result:
            messages.append({"id": request.message["id"], "result": last_result})
        body = b"".join(event({"jsonrpc": "2.0", **message}) for message in messages)
        return Response(200, body, {"content-type": "text/event-stream"})

    checked = check(on("subscriptions/listen", listen, server("modern")), only=["listen"])
    assert {f.rule: f.outcome for f in checked.findings} == {
        "listen.acknowledged": "pass",
        "listen.filtered": "pass",
        "listen.graceful-end": outcome,
    }


def test_every_list_is_compared_across_connections_at_full_depth():
    inner = server("modern")
    connections = []

    def handle(request):
        connections.append(request.connection)
        is_elsewhere = request.method == "prompts/list" and request.connection != connections[0]
        response = inner(request)
        return replace(response, body=response.body.replace(b'"review"', b'"other"')) if is_elsewhere else response

    assert outcomes(check(handle, only=["list"])) == {"list.same-set"}


def fragile(inner, ends_it, status):
    """One request ends the session; until the next `initialize`, every POST draws `status`."""
    is_over = False

    def handle(request):
        nonlocal is_over
        if request.verb == "GET" or request.method == "initialize":
            is_over = False
        if is_over and request.verb == "POST":
            return Response(status, b"No active session")
        is_over = ends_it(request)
        return inner(request)

    return handle


@pytest.mark.parametrize("kind, status", [("sse", 503), ("stateful", 400), ("stateful", 404)])
@pytest.mark.parametrize("method", ["notifications/cancelled", "tools/call"])
def test_a_probe_that_ends_the_session_does_not_spoil_the_next(kind, status, method):
    checked = check(fragile(server(kind, "origin.validated"), lambda request: request.method == method, status))
    assert outcomes(checked, level="must") == {"origin.validated"}
    assert "health.survives" in outcomes(checked)
    assert not outcomes(checked, "inconclusive")


@pytest.mark.parametrize("status", [400, 404])
def test_a_check_at_census_depth_starts_a_lost_session_again_too(status):
    handler = fragile(server("stateful", "origin.validated"), lambda request: request.method == UNKNOWN_METHOD, status)
    assert outcomes(check(handler, depth=Depth.CENSUS), level="must") == {"origin.validated"}


def dies_at(method, inner, answer):
    """A server that gives `answer` to every request after the first with this method."""
    requests = []

    def handle(request):
        requests.append(request.method)
        return answer if method in requests[:-1] else inner(request)

    return handle


@pytest.mark.parametrize(
    "kind, method, answer, depth",
    [
        ("sse", "notifications/cancelled", as_page(503), Depth.FULL),
        ("stateful", "notifications/cancelled", as_page(404), Depth.FULL),
        ("stateful", "resources/list", Response(400, b"No such session"), Depth.CENSUS),
        ("modern", "subscriptions/listen", as_page(502), Depth.FULL),
        ("modern", "resources/list", Response(429, headers={"retry-after": "0"}), Depth.FULL),
    ],
)
def test_a_server_that_stops_answering_gets_no_verdict(kind, method, answer, depth):
    skip = ["origin"] if kind == "modern" else []
    checked = check(dies_at(method, server(kind, "origin.validated"), answer), depth=depth, skip=skip)
    assert (checked.exit_code, outcomes(checked, level="must")) == (2, set())
    assert "could not be tried" in checked.error


@pytest.mark.parametrize(
    "answer",
    [
        SILENCE,
        Response(raw=b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"),
    ],
)
def test_a_list_that_never_came_gets_no_verdict(answer):
    checked = check(on("tools/list", answer), timeout=3, depth=Depth.CENSUS)
    assert checked.exit_code == 2 and checked.error.startswith("tools/list drew")
