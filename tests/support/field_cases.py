"""What real endpoints do, each with the right conclusion. test_field_cases.py scans them all."""

import gzip
import json
import zlib
from dataclasses import dataclass, field

import trio

from checks.limits import MAX_LIST_PAGES
from mcp_rollcall.demo import content
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.site import Response, as_json, as_page
from tests.support.handlers import SILENCE, error, on, reframed, result, server
from tests.support.world import OFF_LIMITS

LEGACY = {
    "access": "open",
    "era": "legacy",
    "readiness": "not_ready",
    "protocol_version": "2025-11-25",
    "tool_count": 4,
}
READY = {"access": "open", "readiness": "ready", "protocol_version": "2026-07-28"}
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}
PRM = "/.well-known/oauth-protected-resource"


@dataclass
class Case:
    handler: object
    row: dict
    musts: set = field(default_factory=set)  # exactly the must rules that fail
    outcomes: dict = field(default_factory=dict)


def closed(access, reason, **more):
    return {"access": access, "access_reason": reason, "readiness": "unknown", "era": None} | more


def always(response):
    return lambda _: response


async def pieces(*chunks, pause=0.01, then_hang=False, repeat=1):
    for chunk in chunks * repeat:
        yield chunk
        await trio.sleep(pause)
    if then_hang:
        await trio.sleep_forever()


def as_events(template, **options):
    return reframed(lambda body: Response(headers=EVENTS, stream=pieces(template.replace(b"@", body), **options)))


def edited(change, inner=None):
    """Replies whose envelope has gone through `change`."""
    return reframed(lambda body: as_json(change(json.loads(body))), inner)


def with_tool(**fields):
    return server(tools=[content.tools()[1] | fields])


def with_schema(**keywords):
    return with_tool(inputSchema={"type": "object"} | keywords)


def compressing(inner):
    """A proxy that holds a stream back to compress it, unless it is asked for no compression."""
    return lambda r: SILENCE if r.verb == "GET" and "gzip" in r.headers["accept-encoding"] else inner(r)


def lenient():
    return server("legacy", "legacy.version-header", version="2025-03-26")


def moved(status, location, inner=None):
    inner = inner or server("stateful")
    return lambda r: inner(r) if r.path == "/mcp/" else Response(status, headers={"location": location})


def paged(cursor_of, tools_of=lambda cursor: content.tools()):
    def answer(request):
        cursor = request.message.get("params", {}).get("cursor")
        return result(request, {"tools": tools_of(cursor), "nextCursor": cursor_of(cursor)})

    return on("tools/list", answer)


def walled(challenge, documents, header="www-authenticate", otherwise=None):
    def handle(request):
        origin = f"http://{request.headers['host']}"
        if request.path == "/mcp":
            return as_json({}, 401, {header: challenge.replace("@", origin)} if challenge else {})
        document = documents.get(request.path)
        if document is None:
            return otherwise or as_page(404)
        return as_json(json.loads(json.dumps(document).replace("@", origin)))

    return handle


def resource(name="@/mcp", issuer="@"):
    return {"resource": name, "authorization_servers": [issuer]}


def replicas():
    """The first session is unknown to whoever gets the next request."""
    inner = server("stateful")

    def forget(request):
        inner.sessions.clear()
        return as_page(404)

    return on("notifications/initialized", forget, inner, times=1)


def sticky():
    inner = server("stateful")

    def handle(request):
        if "mcp-session-id" in request.headers and request.headers.get("cookie") != "replica=b":
            return as_page(404)
        response = inner(request)
        response.headers = response.headers | {"set-cookie": "replica=b; Path=/"}
        return response

    return handle


def one_request_a_connection(farewell=b""):
    inner, used = server("stateful"), set()

    def handle(request):
        if request.connection in used:
            return Response(raw=farewell)
        used.add(request.connection)
        return inner(request)

    return handle


def wants_older_version(request):
    if request.message["params"]["protocolVersion"] != "2025-03-26":
        return error(request, -32602, "Unsupported protocol version", supported=["2024-11-05", "2025-03-26"])
    return server(version="2025-03-26")(request)


def pre_release(message):
    message.get("result", {})["serverInfo"] = content.IDENTITY
    return message


def mismatch_draws(answer, inner):
    return lambda r: answer(r) if r.headers.get("mcp-method", r.method) != r.method else inner(r)


def only_listed(versions, inner):
    return on("server/discover", lambda r: result(r, {"supportedVersions": versions, "capabilities": {}}), inner)


def announces(url):
    return on(
        "GET",
        lambda r: Response(200, b"event: endpoint\ndata: %s\n\n" % url.encode(), EVENTS, pieces(then_hang=True)),
        always(as_page(405)),
    )


def endpoint_event_on_post():
    inner = server("sse")
    opened = lambda: Response(200, b"event: endpoint\ndata: /x\n\n", EVENTS, pieces(then_hang=True))  # noqa: E731
    return lambda request: opened() if request.verb == "POST" and "?" not in request.target else inner(request)


def with_message_query(extra):
    inner = server("sse")

    def handle(request):
        request.target = request.target.removesuffix(extra)
        response = inner(request)
        if request.verb == "GET":
            response.body = response.body.rstrip() + extra.encode() + b"\n\n"
        return response

    return handle


def gzipped(body, **headers):
    return Response(200, gzip.compress(body), JSON | {"content-encoding": "gzip"} | headers)


def nested(depth):
    schema = {"type": "string"}
    for _ in range(depth):
        schema = {"type": "object", "properties": {"a": schema}}
    return schema


BOMB = gzip.compress(b" " * 2**26, 1)
DISCOVER = "server/discover"
ENVELOPE = {"rpc.envelope"}
FOUND = {"access": "auth_required", "resource_metadata": True, "uses_oauth": True}

CASES = {
    # Legacy servers refuse discover in many ways, and none of them proves anything modern.
    "refuses-null-id": Case(on(DISCOVER, lambda r: error(r, -32000, status=400, id_=None)), LEGACY),
    "refuses-fixed-id": Case(on(DISCOVER, lambda r: error(r, -32600, status=400, id_="server-error")), LEGACY),
    "refuses-parse-error": Case(on(DISCOVER, lambda r: error(r, -32700, status=400, id_=None)), LEGACY),
    "refuses-404": Case(on(DISCOVER, lambda r: error(r, -32601, status=404)), LEGACY),
    "refuses-gateway": Case(on(DISCOVER, as_json({"error": {"code": "BAD", "message": "x"}}, 400)), LEGACY),
    "own-code-32020": Case(on(DISCOVER, lambda r: error(r, -32020), lenient()), {"era": "legacy"}),
    "discover-500": Case(
        on(DISCOVER, as_json({"oops": {"code": 1}}, 500)), LEGACY, outcomes={"discover.implemented": "fail"}
    ),
    "discover-204": Case(on(DISCOVER, Response(204)), LEGACY, {"legacy.version-header"}),
    "discover-401": Case(on(DISCOVER, Response(401)), LEGACY | {"resource_metadata": None}),
    "discover-403": Case(on(DISCOVER, as_page(403)), LEGACY),
    "discover-silent": Case(on(DISCOVER, SILENCE), LEGACY),
    "modern-hiccup": Case(on(DISCOVER, as_page(503), server("dual"), times=1), READY | {"era": "dual"}),
    "modern-hiccup-404": Case(on(DISCOVER, as_page(404), server("dual"), times=1), READY | {"era": "dual"}),
    "wants-older-version": Case(on("initialize", wants_older_version), LEGACY | {"protocol_version": "2025-03-26"}),
    # Versions
    "echoes-version": Case(server("legacy", "legacy.version-negotiation"), LEGACY),
    "initialize-says-modern": Case(
        reframed(
            lambda b: Response(200, b.replace(b"2025-11-25", b"2026-07-28"), JSON),
            server("legacy", "legacy.version-header"),
        ),
        LEGACY | {"protocol_version": None},
        {"legacy.version-header"},
    ),
    "lists-old-versions": Case(only_listed(["2025-11-25"], lenient()), {"era": "legacy", "readiness": "not_ready"}),
    "offers-old-versions": Case(on(DISCOVER, lambda r: error(r, -32022, status=400, supported=["2025-11-25"])), LEGACY),
    "future-only": Case(
        lambda r: error(r, -32022, status=400, supported=["2027-06-01"], requested="x"),
        {"access": "open", "era": "modern", "protocol_version": None, "readiness": "ahead"},
    ),
    "no-cache-hints": Case(server("dual", "cache.ttl"), READY, {"cache.ttl"}),
    "empty-results": Case(on("POST", lambda r: result(r, {})), closed("not_mcp", "other_reply")),
    "pre-release": Case(
        mismatch_draws(lambda r: error(r, -32001, status=400), edited(pre_release, server("modern"))),
        {"readiness": "not_ready", "blockers": ["header.method-mismatch"], "pre_release": True},
        {"header.method-mismatch"},
    ),
    "draft-only": Case(
        lambda r: error(r, -32004, status=400, supported=["DRAFT-2026-v1"]),
        {"readiness": "not_ready", "pre_release": True},
    ),
    "code-32001-alone": Case(on(DISCOVER, lambda r: error(r, -32001, status=400)), LEGACY | {"pre_release": False}),
    # Event streams
    "preamble": Case(as_events(b'id: 1\ndata:\n\n: hi\n\ndata: {"jsonrpc":"2.0","method":"x"}\n\ndata: @\n\n'), LEGACY),
    "never-ends": Case(as_events(b"data: @\n\n", then_hang=True), LEGACY, outcomes={"stream.ends": "fail"}),
    "no-blank-line": Case(as_events(b"data: @\n", then_hang=True), LEGACY, ENVELOPE),
    "no-blank-line-eof": Case(as_events(b"data: @"), LEGACY, ENVELOPE),
    "cr-only": Case(as_events(b"event: message\rdata: @\r\r"), LEGACY),
    "crlf-across-chunks": Case(
        reframed(lambda b: Response(headers=EVENTS, stream=pieces(b"data: " + b + b"\r", b"\n\r", b"\n"))), LEGACY
    ),
    "unicode-breaks": Case(
        reframed(
            lambda b: Response(200, f"data: {json.dumps(json.loads(b), ensure_ascii=False)}\n\n".encode(), EVENTS),
            with_tool(description="a\u2028b\u2029c\u0085d"),
        ),
        {"tool_count": 1},
    ),
    "old-transport": Case(server("sse"), LEGACY | {"transport": "http_sse"}),
    "version-in-message-url": Case(with_message_query("&v=2025-11-25"), LEGACY),
    "endpoint-event-on-post": Case(endpoint_event_on_post(), LEGACY | {"transport": "http_sse"}),
    "old-transport-walled": Case(
        on("GET", Response(401, headers={"www-authenticate": "Bearer"}), always(as_page(405))),
        closed("auth_required", "http_401"),
    ),
    "html-on-get": Case(on("GET", as_page(200), always(as_page(405))), closed("not_mcp", "web_page")),
    "messages-off-limits": Case(
        announces(f"http://{OFF_LIMITS}:9/x"), closed("not_probed", "address_refused", transport="http_sse")
    ),
    # Redirects
    "slash-307": Case(moved(307, "/mcp/"), LEGACY | {"redirected": True, "request_count": 11}),
    "slash-301": Case(moved(301, "/mcp/", server("dual")), READY),
    "slash-wrong-port": Case(moved(307, "http://slash-wrong-port.localhost:9/mcp/"), LEGACY),
    "redirect-loop": Case(moved(307, "/mcp"), closed("not_mcp", "redirect_loop", request_count=6)),
    "redirect-off-limits": Case(moved(307, f"http://{OFF_LIMITS}:9/mcp"), closed("not_probed", "address_refused")),
    "redirect-to-file": Case(moved(302, "file:///etc/passwd"), closed("not_mcp", "bad_redirect")),
    "redirect-bad-host": Case(moved(302, "http://[bad/"), closed("not_mcp", "bad_redirect")),
    # Front doors and loose envelopes
    "always-406": Case(always(Response(406)), closed("not_mcp", "misconfigured")),
    "always-421": Case(always(Response(421, b"Invalid Host header")), closed("not_mcp", "misconfigured")),
    "invalid-host-403": Case(
        on("POST", lambda r: error(r, -32000, "Invalid Host: x", 403)), closed("not_mcp", "misconfigured")
    ),
    "initialized-204": Case(on("notifications/initialized", Response(204)), LEGACY, {"http.notification-202"}),
    "initialized-stub": Case(on("notifications/initialized", as_json({"ok": True})), LEGACY, {"http.notification-202"}),
    "initialized-400": Case(on("notifications/initialized", Response(400)), LEGACY),
    "error-null": Case(edited(lambda message: {"error": None} | message), LEGACY, ENVELOPE),
    "array-wrapped": Case(edited(lambda message: [message]), LEGACY, ENVELOPE),
    "always-202": Case(always(Response(202)), closed("unreachable", "unexplained")),
    "events-held-back": Case(on("GET", SILENCE, server("sse")), closed("unreachable", "silent_stream", attempts=2)),
    "head-without-events": Case(
        on("GET", lambda _: Response(headers=EVENTS, stream=pieces(then_hang=True)), always(as_page(404))),
        closed("unreachable", "silent_stream"),
    ),
    "first-get-unanswered": Case(on("GET", SILENCE, server("sse"), times=1), LEGACY | {"attempts": 2}),
    "compressing-proxy": Case(compressing(server("sse")), LEGACY | {"attempts": 1}),
    "outage-in-json-rpc": Case(
        on("POST", lambda r: error(r, -32000, "Down for maintenance"), times=3), LEGACY | {"attempts": 2}
    ),
    "list-202": Case(on("tools/list", Response(202)), LEGACY | {"tool_count": None}, ENVELOPE),
    # The body outranks the status
    "auth-under-200": Case(
        on("POST", lambda r: error(r, -32001, "Invalid API key")),
        closed("auth_required", "inferred"),
    ),
    "auth-under-400": Case(always(Response(400, b"A bearer token is required")), closed("auth_required", "inferred")),
    "unexpected-token": Case(
        on("POST", lambda r: error(r, -32700, "Unexpected token in JSON", 400)), closed("unreachable", "rpc_error")
    ),
    "page-about-api-keys": Case(always(as_page(200, "Get your API key")), closed("not_mcp", "web_page")),
    "throttled-under-200": Case(on("initialize", lambda r: error(r, -32000, "Rate limit exceeded"), times=1), LEGACY),
    "result-under-400": Case(on("initialize", lambda r: Response(400, server()(r).body, JSON)), LEGACY),
    # Partial gates and walls
    "lists-gated": Case(
        on("tools/list", Response(401, headers={"www-authenticate": "Bearer"})),
        LEGACY | {"tool_count": None, "lists_gated": True},
    ),
    "modern-tools-gated": Case(
        on("tools/list", Response(401, headers={"www-authenticate": "Bearer"}), server("modern")),
        READY | {"lists_gated": True},
    ),
    "only-get-gated": Case(on("GET", Response(401), server("modern")), READY | {"lists_gated": False}),
    "payment": Case(always(as_json({}, 402)), closed("auth_required", "payment", resource_metadata=None)),
    "bot-page": Case(always(as_page(403)), closed("blocked", "bot_filter", resource_metadata=None)),
    "bot-code": Case(always(Response(403, b"error code: 1010")), closed("blocked", "bot_filter")),
    "bot-503": Case(always(as_page(503, "Just a moment...")), closed("blocked", "bot_filter")),
    "json-403": Case(always(as_json({"message": "Forbidden"}, 403)), closed("blocked", "bot_filter")),
    "json-rpc-403": Case(on("POST", lambda r: error(r, -32000, status=403)), closed("auth_required", "http_403")),
    "always-429": Case(
        always(Response(429, headers={"retry-after": "0"})), closed("blocked", "rate_limited", attempts=2)
    ),
    # Cold starts and replicas
    "boots-with-503": Case(on("*", as_page(503), times=4), LEGACY | {"attempts": 2}),
    "boots-with-404": Case(on("*", as_page(404), times=3), LEGACY | {"attempts": 2}),
    "stays-404": Case(always(as_page(404)), closed("not_mcp", "http_404", request_count=4)),
    "stays-502": Case(always(as_page(502)), closed("unreachable", "http_5xx", request_count=5)),
    "open-then-throttled": Case(
        on("POST", server(), always(Response(429, headers={"retry-after": "0"})), times=4), LEGACY | {"attempts": 2}
    ),
    "replicas": Case(replicas(), LEGACY),
    "sticky-cookie": Case(sticky(), LEGACY),
    "stale-connection": Case(one_request_a_connection(), LEGACY, outcomes={"health.survives": "pass"}),
    "stale-with-408": Case(one_request_a_connection(b"HTTP/1.1 408 -\r\ncontent-length: 0\r\n\r\n"), LEGACY),
    "http-1.0": Case(
        reframed(lambda body: Response(raw=b"HTTP/1.0 200 OK\nContent-Type: application/json\n\n" + body)), LEGACY
    ),
    "interim-reply": Case(
        reframed(
            lambda body: Response(
                raw=b"HTTP/1.1 103 -\r\n\r\nHTTP/1.1 200 -\r\ncontent-type: application/json\r\n\r\n" + body
            )
        ),
        LEGACY,
    ),
    # Resource metadata
    "metadata-suffix": Case(walled("Bearer", {PRM + "/mcp": resource()}), FOUND | {"resource_match": "exact"}),
    "metadata-root": Case(
        walled("Bearer", {PRM: resource("@")}, otherwise=as_page(200)),
        FOUND | {"resource_match": "origin_only"},
        outcomes={"auth.prm-resource": "pass"},
    ),
    "metadata-slash": Case(
        walled('Bearer resource_metadata="@/doc"', {"/doc": resource("@/mcp/")}, otherwise=Response(401)),
        FOUND | {"resource_match": "slash_only"},
        outcomes={"auth.prm-resource": "fail"},
    ),
    "metadata-foreign": Case(walled("Bearer", {PRM: resource("@/other")}), FOUND | {"resource_match": "foreign"}),
    "metadata-html-shell": Case(
        walled("Bearer", {}, otherwise=as_page(200)), {"resource_metadata": False, "uses_oauth": False}
    ),
    "metadata-503": Case(
        walled("Bearer", {}, otherwise=as_page(503)),
        {"resource_metadata": None},
        outcomes={"auth.uses-oauth": "inconclusive"},
    ),
    "metadata-off-limits": Case(
        walled(f'Bearer resource_metadata="http://{OFF_LIMITS}:9/"', {}), {"resource_metadata": False}
    ),
    "issuer-off-limits": Case(
        walled("Bearer", {PRM: resource(issuer=f"http://{OFF_LIMITS}:9")}), FOUND | {"issuer_metadata": None}
    ),
    "issuer-openid-path": Case(
        walled("Bearer", {PRM: resource(issuer="@/t"), "/t/.well-known/openid-configuration": {"issuer": "@/t"}}),
        FOUND | {"issuer_metadata": True, "pkce_s256": False},
        outcomes={"auth.as-metadata": "pass"},
    ),
    "issuer-at-origin": Case(
        walled("Bearer", {"/.well-known/oauth-authorization-server": {"issuer": "@"}}),
        {"uses_oauth": True, "resource_metadata": False},
    ),
    "pointer-twice": Case(
        walled('Bearer resource_metadata="@/dead", resource_metadata="@/doc"', {"/doc": resource()}),
        FOUND | {"repeated_pointer": True},
    ),
    "pointer-spaced": Case(walled("Bearer realm=x, resource_metadata = '@/doc'", {"/doc": resource()}), FOUND),
    "challenge-renamed": Case(
        walled('Bearer resource_metadata="@/doc"', {"/doc": resource()}, "x-amzn-remapped-www-authenticate"),
        FOUND,
        {"auth.challenge"},
    ),
    "challenge-absent": Case(
        walled("", {PRM + "/mcp": resource()}), FOUND, {"auth.challenge"}, {"auth.prm-found": "pass"}
    ),
    # Cursors
    "cursor-null": Case(paged(lambda _: None), LEGACY, {"tools.shape"}),
    "cursor-empty": Case(paged(lambda _: ""), LEGACY, outcomes={"page.cursor-works": "fail"}),
    "cursor-ignored": Case(paged(lambda cursor: f"{cursor}+"), LEGACY, outcomes={"page.cursor-works": "fail"}),
    "cursor-endless": Case(
        paged(lambda cursor: f"{cursor}x", lambda cursor: [content.tools()[1] | {"name": str(cursor)}]),
        {"tool_count": MAX_LIST_PAGES, "lists_truncated": True},
        outcomes={"tools.schemas-valid": "inconclusive"},
    ),
    # Schemas
    "draft-07-tuple": Case(
        with_schema(
            properties={"a": {"items": [{}], "pattern": r"^(?<w>\p{L}+)\:$"}},
            **{"$schema": "https://json-schema.org/draft-07/schema"},
        ),
        {"tool_count": 1},
        outcomes={"tools.schemas-valid": "pass"},
    ),
    "tuple-in-2020": Case(with_schema(properties={"a": {"items": [{}]}}), {"tool_count": 1}, {"tools.schemas-valid"}),
    "required-boolean": Case(
        with_schema(properties={"a": {"required": True}}), {"tool_count": 1}, {"tools.schemas-valid"}
    ),
    "unknown-dialect": Case(
        with_schema(**{"$schema": "https://dialect.example/1"}), {}, outcomes={"tools.schemas-valid": "inconclusive"}
    ),
    "remote-ref": Case(
        with_schema(properties={"a": {"$ref": "https://schemas.example/a"}, "b": {"$ref": "#"}}),
        {},
        outcomes={"tools.schemas-valid": "pass", "tools.schema-usable": "fail"},
    ),
    "deep-schema": Case(with_tool(inputSchema=nested(55)), {"tool_count": 1}, outcomes={"tools.schemas-valid": "pass"}),
    "huge-enum": Case(
        with_schema(properties={"a": {"enum": [{"n": n} for n in range(30_000)], "type": 1}}),
        {},
        {"tools.schemas-valid"},
    ),
    "many-tools": Case(
        server(tools=[content.tools()[0] | {"name": f"t{n}"} for n in range(1_500)]), {"tool_count": 1_500}
    ),
    # Encodings
    "gzip": Case(reframed(gzipped), LEGACY),
    "gzip-wrong-length": Case(reframed(lambda body: gzipped(body, **{"content-length": str(len(body) + 99)})), LEGACY),
    "deflate": Case(
        reframed(lambda b: Response(200, zlib.compress(b), JSON | {"content-encoding": "deflate"})), LEGACY
    ),
    "list-undecodable": Case(
        on("tools/list", Response(200, b"\x1f\x9d", JSON | {"content-encoding": "compress"})),
        LEGACY | {"tool_count": None},
    ),
    "bom": Case(reframed(lambda body: Response(200, b"\xef\xbb\xbf" + body, JSON)), LEGACY, ENVELOPE),
    "nan": Case(with_schema(properties={"a": {"default": float("nan")}}), {"tool_count": 1}, ENVELOPE),
    "latin-1": Case(reframed(lambda body: Response(200, body.replace(b"note.", b"not\xe9."), JSON)), LEGACY, ENVELOPE),
    "lone-surrogate": Case(
        with_tool(name="a\ud83d\x00", inputSchema={"type": "object", "title": "\ud83d"}), {"tool_count": 1}
    ),
    "jsonrpc-last": Case(edited(lambda m: {"padding": "x" * 99_000} | dict(reversed(m.items()))), LEGACY),
    # A refusal proves nothing without a control
    "refuses-every-ping": Case(on("ping", as_page(403)), LEGACY, {"legacy.ping"}, {"origin.validated": "inconclusive"}),
    "has-no-ping": Case(on("ping", lambda r: error(r, -32601)), LEGACY, {"legacy.ping", "origin.validated"}),
    "mismatch-draws-500": Case(
        mismatch_draws(always(as_page(500)), server("modern")),
        {"readiness": "unknown", "attempts": 2},
        outcomes={"header.method-mismatch": "inconclusive"},
    ),
    "mismatch-draws-bare-400": Case(mismatch_draws(always(Response(400)), server("modern")), {"readiness": "unknown"}),
    # Hostile replies
    "drips": Case(
        on(
            "initialize",
            lambda _: Response(headers=JSON, stream=pieces(b" ", pause=0.2, repeat=999)),
            always(as_page(405)),
        ),
        closed("unreachable", "timeout"),
    ),
    "floods": Case(
        lambda _: Response(headers=EVENTS, stream=pieces(b"x" * 2**16, pause=0, repeat=2**14)),
        closed("not_probed", "too_large"),
    ),
    "floods-events": Case(
        lambda _: Response(headers=EVENTS, stream=pieces(b"data: 1\n\n" * 99, pause=0, repeat=2**14)),
        closed("not_probed", "too_large"),
    ),
    "floods-values": Case(
        always(Response(200, b"[" + b"{}," * 600_000 + b"{}]", JSON)), closed("not_probed", "too_large")
    ),
    "floods-headers": Case(
        always(Response(headers={f"x-{n}": "y" * 999 for n in range(200)})), closed("not_probed", "too_large")
    ),
    "endless-page": Case(
        lambda _: Response(stream=pieces(b"<p>" * 9_999, pause=0, repeat=2**14)), closed("not_mcp", "web_page")
    ),
    "inflates": Case(
        always(Response(200, BOMB, JSON | {"content-encoding": "gzip"})), closed("not_probed", "too_large")
    ),
    "corrupt-gzip": Case(
        always(Response(200, b"nonsense", JSON | {"content-encoding": "gzip"})), closed("not_probed", "undecodable")
    ),
    "nests": Case(always(Response(200, b"[" * 200_000 + b"]" * 200_000, JSON)), closed("not_probed", "too_deep")),
    "huge-name": Case(reframed(lambda b: Response(200, b.replace(b"rollcall-demo", b"a?" * 400_000), JSON)), LEGACY),
    "huge-number": Case(
        always(Response(200, b'{"jsonrpc": ' + b"9" * 9_999 + b"}", JSON)), closed("not_mcp", "other_reply")
    ),
    "not-http": Case(always(Response(raw=b"220 mail ready\r\n")), closed("not_mcp", "not_http")),
    "hangs-up": Case(always(Response(raw=b"")), closed("unreachable", "reset")),
    "cut-short": Case(
        always(Response(raw=b'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"a"')), closed("unreachable", "reset")
    ),
    "api-key-wall": Case(
        flawed_server("wall", ["auth.uses-oauth"]),
        closed("auth_required", "http_401"),
        outcomes={"auth.uses-oauth": "fail"},
    ),
}
