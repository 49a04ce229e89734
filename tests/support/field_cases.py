"""What real endpoints do, each with the right conclusion. test_field_cases.py scans them all."""

import gzip
import json
import zlib
from dataclasses import dataclass, field

import brotli

from checks.limits import MAX_LIST_PAGES, MAX_RESUMPTIONS
from mcp_rollcall.demo import content
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import Response, as_json, as_page
from scanner.net.transport.inflate import zstd
from tests.support.handlers import SILENCE, error, on, reframed, result, server
from tests.support.odd_servers import (
    DISCOVER,
    EVENTS,
    JSON,
    PRM,
    always,
    announces,
    as_events,
    asks_first,
    at_a_raw_path,
    batched,
    breaks_off,
    coded,
    compressing,
    edited,
    endpoint_event_on_post,
    falls_to_its_oldest,
    greets_by_post_too,
    gzipped,
    in_chunks,
    in_two,
    lenient,
    lists_too,
    mismatch_draws,
    moved,
    nested,
    one_request_a_connection,
    only_listed,
    paged,
    pieces,
    pre_release,
    raw,
    replicas,
    resource,
    sends_to,
    sets_a_cookie,
    speaks_only,
    sticky,
    walled,
    wants_older_version,
    with_message_query,
    with_schema,
    with_tool,
)
from tests.support.world import OFF_LIMITS

LEGACY = {
    "access": "open",
    "era": "legacy",
    "readiness": "not_ready",
    "protocol_version": "2025-11-25",
    "tool_count": 4,
}
READY = {"access": "open", "readiness": "ready", "protocol_version": "2026-07-28"}


@dataclass
class Case:
    """A server, the columns that its row of `endpoints` must have, and the outcomes of some rules."""

    handler: object
    row: dict
    musts: set = field(default_factory=set)  # exactly the must rules that fail
    outcomes: dict = field(default_factory=dict)


def closed(access, reason, **more):
    """The columns of an endpoint that is not open."""
    return {"access": access, "access_reason": reason, "readiness": "unknown", "era": None} | more


BOMB = gzip.compress(b" " * 2**26, 1)
ENVELOPE = {"rpc.envelope"}
FOUND = {"access": "auth_required", "resource_metadata": True, "uses_oauth": True}
SIGN_IN = closed("auth_required", "sign_in")
GONE = closed("unreachable", "app_gone")
INFERRED = closed("auth_required", "inferred")
BLOCKED = closed("blocked", "bot_filter")
UNLISTED = LEGACY | {"tool_count": None}
SPACES = b" " * 2**25
PASSWORD = Response(200, b'<form><input name="p" type="password"></form>', {"content-type": "text/html"})
LINK = Response(200, b'<a href="/login">Sign in</a>', {"content-type": "text/html"})
BAN = {"error_code": 1010, "error_name": "browser_signature_banned", "cloudflare_error": True}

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
    # Other ways to ask for credentials
    "access-proxy": Case(sends_to("/cdn-cgi/access/login/x?redirect_url=%2Fmcp", LINK), SIGN_IN),
    "authorize-url": Case(sends_to(f"http://{OFF_LIMITS}:9/x?client_id=a&response_type=code", LINK, 303), SIGN_IN),
    "password-form": Case(sends_to("/portal", PASSWORD), SIGN_IN),
    "sign-in-link": Case(sends_to("/welcome", LINK), closed("not_mcp", "web_page")),
    "mcp-under-login": Case(
        lambda r: server()(r) if r.path == "/login/mcp" else Response(307, headers={"location": "/login/mcp"}), LEGACY
    ),
    "envelope-refuses": Case(always(as_json({"code": 7, "msg": "authentication failed", "success": False})), INFERRED),
    "envelope-401": Case(always(as_json({"code": 401, "msg": "nope"})), INFERRED),
    "envelope-advertises": Case(
        always(as_json({"success": True, "msg": "Get an API key"})), closed("not_mcp", "other_reply")
    ),
    "unknown-token": Case(on("POST", lambda r: error(r, -32001, "Unknown API token")), INFERRED),
    "json-403-wants-key": Case(always(as_json({"error": "API key needed"}, 403)), closed("auth_required", "http_403")),
    # Edge networks and platforms; test_intermediaries.py has each signature
    "ban-as-json": Case(always(as_json(BAN, 403)), BLOCKED),
    "captcha-under-202": Case(always(Response(202, b"<html>", {"sg-captcha": "challenge"})), BLOCKED),
    "edge-rate-limit": Case(
        always(Response(403, b"error code: 1015", {"retry-after": "0"})), closed("blocked", "rate_limited")
    ),
    "dead-tunnel": Case(always(Response(530, b"error code: 1033")), GONE | {"request_count": 2}),
    "disabled-under-402": Case(always(Response(402, b"", {"x-vercel-error": "DEPLOYMENT_DISABLED"})), GONE),
    "gone-on-get": Case(on("GET", as_page(404, "There isn't a GitHub Pages site here."), always(as_page(405))), GONE),
    "gone-midway": Case(on("tools/list", as_page(402, "DEPLOYMENT_DISABLED")), UNLISTED | {"lists_gated": False}),
    "worker-throws-on-discover": Case(on(DISCOVER, Response(500, b"error code: 1101")), LEGACY),
    # MCP, but no handshake
    "refuses-newer": Case(
        speaks_only("2025-03-26", lambda r: error(r, -32602, "Unsupported protocol version"), "stateful"),
        LEGACY | {"protocol_version": "2025-03-26"},
    ),
    "refuses-newer-in-text": Case(
        speaks_only("2025-06-18", always(Response(400, b"Invalid protocolVersion"))),
        LEGACY | {"protocol_version": "2025-06-18"},
    ),
    "refuses-every-version": Case(
        on("POST", lambda r: error(r, -32600, "Unsupported protocol version")),
        closed("unreachable", "version_refused", request_count=10),
    ),
    "session-taken": Case(
        on("initialize", lambda r: error(r, -32600, "Invalid Request: Server already initialized", 400)),
        closed("unreachable", "session_taken"),
    ),
    "message-url-is-dead": Case(
        on("POST", lambda r: as_page(404 if r.path == "/messages" else 405), announces("/messages?id=1")),
        closed("not_mcp", "misconfigured", transport="http_sse"),
    ),
    "falls-to-its-oldest": Case(falls_to_its_oldest(), LEGACY | {"protocol_version": "2025-06-18"}),
    "greets-by-post-too": Case(greets_by_post_too(), LEGACY | {"transport": "http_sse"}),
    "lists-an-unspoken-version": Case(lists_too("2031-01-01", server("modern")), READY, {"version.supported-agrees"}),
    # Legacy streams
    "batch": Case(batched("2025-03-26"), LEGACY | {"protocol_version": "2025-03-26"}),
    "batch-too-late": Case(batched("2025-11-25"), LEGACY, ENVELOPE),
    "resumes": Case(breaks_off("tools/list"), LEGACY | {"request_count": 11}, outcomes={"stream.ends": "pass"}),
    "resumes-initialize": Case(breaks_off("initialize"), LEGACY),
    "resumes-after-half-an-event": Case(breaks_off("tools/list", 3, b'id: lost\ndata: {"json'), LEGACY),
    "resumes-for-ever": Case(breaks_off("tools/list", 99), UNLISTED | {"request_count": 10 + MAX_RESUMPTIONS}),
    "resumes-tomorrow": Case(breaks_off("tools/list", retry=86_400_000), UNLISTED),
    "cannot-resume": Case(on("GET", Response(405), breaks_off("tools/list")), UNLISTED),
    "pings": Case(asks_first("tools/list", "ping"), LEGACY | {"request_count": 11}),
    "pings-in-initialize": Case(asks_first("initialize", "ping"), LEGACY),
    "asks-for-roots": Case(asks_first("tools/list", "roots/list"), LEGACY),
    "pings-over-http-sse": Case(asks_first("tools/list", "ping", "sse"), LEGACY | {"transport": "http_sse"}),
    "event-misnamed": Case(
        reframed(lambda b: Response(200, b"event: result\ndata: %s\n\n" % b, EVENTS)), LEGACY, ENVELOPE
    ),
    # Content codings
    "gzip-members": Case(coded("gzip", in_two(gzip.compress), trickle=True), LEGACY),
    "gzip-padded": Case(coded("gzip", lambda body: gzip.compress(body) + b"\0\0"), LEGACY),
    "brotli": Case(coded("br", brotli.compress, trickle=True), LEGACY),
    "zstd-frames": Case(coded("zstd", in_two(zstd.compress), trickle=True), LEGACY),
    "gzip-in-brotli": Case(coded("gzip, br", lambda body: brotli.compress(gzip.compress(body))), LEGACY),
    **{
        f"{coding}-bomb": Case(
            always(Response(200, bomb, JSON | {"content-encoding": coding})), closed("not_probed", "too_large")
        )
        for coding, bomb in {
            "br": brotli.compress(SPACES, quality=1),
            "zstd": zstd.compress(SPACES),
            "x-gzip": gzip.compress(b"") * 20_000,
        }.items()
    },
    "corrupt-zstd": Case(coded("zstd", lambda body: body), closed("not_probed", "undecodable")),
    # HTTP that only some parsers read
    "length-twice": Case(
        raw(b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: #\r\ncontent-length: #\r\n\r\n@"),
        LEGACY,
    ),
    "lengths-disagree": Case(
        raw(b"HTTP/1.1 200 OK\r\ncontent-length: #\r\ncontent-length: 1\r\n\r\n@"), closed("not_mcp", "not_http")
    ),
    "old-continue": Case(
        raw(b"HTTP/1.0 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\ncontent-type: application/json\r\n\r\n@"), LEGACY
    ),
    "chunk-extension": Case(in_chunks(b"; a=b"), LEGACY),
    "chunk-nonsense": Case(in_chunks(b"zz"), closed("unreachable", "reset")),
    "location-in-utf-8": Case(at_a_raw_path("/café".encode()), LEGACY),
    "location-in-latin-1": Case(at_a_raw_path(b"/caf\xe9"), LEGACY),
    "xn--ls8h": Case(sets_a_cookie(), LEGACY),
    "see-other": Case(moved(303, "/mcp/"), closed("not_mcp", "other_reply")),
}
