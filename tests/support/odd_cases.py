"""More of what real endpoints do: others answering in their place, odd handshakes, streams and framing."""

import gzip
import json
from urllib.parse import quote

import brotli
import trio

from checks.limits import MAX_RESUMPTIONS
from mcp_rollcall.demo.server import event
from mcp_rollcall.demo.site import Response, as_json, as_page
from scanner.net.transport.inflate import zstd
from tests.support.cases import (
    DISCOVER,
    ENVELOPE,
    EVENTS,
    JSON,
    LEGACY,
    READY,
    Case,
    always,
    announces,
    closed,
    moved,
    pieces,
)
from tests.support.handlers import error, on, reframed, server
from tests.support.world import OFF_LIMITS

SIGN_IN, GONE = closed("auth_required", "sign_in"), closed("unreachable", "app_gone")
INFERRED, BLOCKED = closed("auth_required", "inferred"), closed("blocked", "bot_filter")
UNLISTED = LEGACY | {"tool_count": None}
CHUNKED = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"


def sends_to(location, page, status=302):
    return lambda r: Response(status, headers={"location": location}) if r.path == "/mcp" else page


def speaks_only(version, refusal, kind="legacy"):
    inner = server(kind, version=version)
    offered = lambda request: request.message["params"]["protocolVersion"]  # noqa: E731
    return on("initialize", lambda r: inner(r) if offered(r) == version else refusal(r), inner)


def falls_to_its_oldest():
    newer, oldest = server(version="2025-06-18"), server(version="2025-03-26")
    spoken = ["2025-03-26", "2025-06-18"]

    def greet(request):
        return (newer if request.message["params"]["protocolVersion"] == "2025-06-18" else oldest)(request)

    inner = on("initialize", greet, newer)
    return on(DISCOVER, lambda r: error(r, -32602, "Protocol version mismatch", 400, expectedVersion=spoken), inner)


def greets_by_post_too():
    inner = server("sse")
    by_post = on("initialize", server(), lambda r: error(r, -32600, "toolset does not exist"))
    return lambda r: by_post(r) if r.verb == "POST" and "?" not in r.target else inner(r)


def lists_too(version, inner):
    def add(request):
        message = json.loads(inner(request).body)
        message["result"]["supportedVersions"].append(version)
        return as_json(message)

    return on(DISCOVER, add, inner)


def breaks_off(method, breaks=1, tail=b"", retry=10):
    """Ends the stream for one method early, and answers on the last of the GETs that resume it."""
    inner, waiting = server("stateful"), {}

    def primer(left, answer):
        waiting[f"e-{left}"] = left, answer
        return b"id: e-%d\nretry: %d\ndata:\n\n" % (left, retry) + tail

    def handle(request):
        if (key := request.headers.get("last-event-id")) and request.headers.get("mcp-session-id") in inner.sessions:
            left, answer = waiting.pop(key)
            if left > 1:
                return Response(200, primer(left - 1, answer), EVENTS)
            return Response(200, answer, EVENTS, pieces(then_hang=True))
        response = inner(request)
        if request.method == method:
            response.body = primer(breaks, response.body)
        return response

    return handle


def asks_first(method, question, kind="stateful"):
    """Holds its answer to one method back until its own request has been answered."""
    inner, answered = server(kind), trio.Event()
    asked = {"jsonrpc": "2.0", "id": "q", "method": question}

    async def events(answer):
        await answered.wait()
        yield answer

    async def shared(stream):
        async for chunk in stream:
            if b'"tools": [' in chunk:
                yield event(asked)
                await answered.wait()
            yield chunk

    def handle(request):
        if (message := request.message or {}).get("id") == "q":
            is_right = message.get("result") == {} if question == "ping" else message["error"]["code"] == -32601
            if is_right and (kind == "sse" or request.headers.get("mcp-session-id") in inner.sessions):
                answered.set()
            return Response(202)
        response = inner(request)
        if kind == "sse" and response.stream:
            response.stream = shared(response.stream)
        elif kind != "sse" and request.method == method:
            response.body, response.stream = event(asked), events(response.body)
        return response

    return handle


def batched(version):
    return reframed(lambda body: Response(200, b"data: [" + body + b"]\n\n", EVENTS), server(version=version))


def coded(coding, pack, trickle=False):
    def frame(body):
        packed, headers = pack(body), JSON | {"content-encoding": coding}
        if trickle:
            return Response(headers=headers, stream=pieces(packed[:1], packed[1:30], packed[30:]))
        return Response(200, packed, headers)

    return reframed(frame)


def in_two(pack):
    return lambda body: pack(body[:9]) + pack(body[9:])


def raw(template):
    return reframed(lambda body: Response(raw=template.replace(b"#", b"%d" % len(body)).replace(b"@", body)))


def in_chunks(extension):
    def frame(body):
        last = b"%x%s\r\n%s\r\n" % (len(body) - 9, extension, body[9:])
        return Response(raw=CHUNKED + b"9\r\n" + body[:9] + b"\r\n" + last + b"0\r\n\r\n")

    return reframed(frame)


def at_a_raw_path(path):
    inner, away = server(), Response(307, headers={"location": path.decode("latin-1")})
    return lambda request: inner(request) if request.path == quote(path) else away


def sets_a_cookie():
    inner = server()

    def handle(request):
        if request.method == "tools/list" and request.headers.get("cookie") != "a=b":
            return as_page(400)
        response = inner(request)
        response.headers = response.headers | {"set-cookie": "a=b"}
        return response

    return handle


SPACES = b" " * 2**25
PASSWORD = Response(200, b'<form><input name="p" type="password"></form>', {"content-type": "text/html"})
LINK = Response(200, b'<a href="/login">Sign in</a>', {"content-type": "text/html"})
BAN = {"error_code": 1010, "error_name": "browser_signature_banned", "cloudflare_error": True}

ODD_CASES = {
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
