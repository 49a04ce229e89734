"""Request handlers that behave in the odd ways of real endpoints.

In a template, @ stands for the body of a reply or for the server's origin.
"""

import gzip
import json
from urllib.parse import quote

import trio

from mcp_rollcall.demo import content
from mcp_rollcall.demo.loopback import Response, as_json, as_page
from mcp_rollcall.demo.server import event
from tests.support.handlers import SILENCE, error, on, reframed, result, server

JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream"}
DISCOVER = "server/discover"
PRM = "/.well-known/oauth-protected-resource"
CHUNKED = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"


def always(response):
    return lambda _: response


async def pieces(*chunks, pause=0.01, then_hang=False, repeat=1):
    """A response stream that sends these chunks with a pause after each."""
    for chunk in chunks * repeat:
        yield chunk
        await trio.sleep(pause)
    if then_hang:
        await trio.sleep_forever()


def as_events(template, **options):
    """A server that sends each reply as an event stream, in the form of the template."""
    return reframed(lambda body: Response(headers=EVENTS, stream=pieces(template.replace(b"@", body), **options)))


def edited(change, inner=None):
    """A server whose JSON-RPC messages have gone through `change`."""
    return reframed(lambda body: as_json(change(json.loads(body))), inner)


def with_tool(**fields):
    return server(tools=[content.tools()[1] | fields])


def with_schema(**keywords):
    return with_tool(inputSchema={"type": "object"} | keywords)


def compressing(inner):
    """A proxy that holds a stream back to compress it, unless it is asked for no compression."""
    return lambda r: SILENCE if r.verb == "GET" and "gzip" in r.headers["accept-encoding"] else inner(r)


def lenient():
    """A legacy server that serves any version header."""
    return server("legacy", "legacy.version-header", version="2025-03-26")


def moved(status, location, inner=None):
    """A server at /mcp/ that redirects every other path to `location`."""
    inner = inner or server("stateful")
    return lambda r: inner(r) if r.path == "/mcp/" else Response(status, headers={"location": location})


def paged(cursor_of, tools_of=lambda cursor: content.tools()):
    """A server whose page of tools and next cursor are functions of the cursor that it was given."""

    def answer(request):
        cursor = request.message.get("params", {}).get("cursor")
        return result(request, {"tools": tools_of(cursor), "nextCursor": cursor_of(cursor)})

    return on("tools/list", answer)


def walled(challenge, documents, header="www-authenticate", otherwise=None):
    """A server that answers 401 with this challenge, and serves `documents` by their paths."""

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
    """A protected resource's metadata."""
    return {"resource": name, "authorization_servers": [issuer]}


def replicas():
    """A server that loses its first session, as if the next request had gone to another replica."""
    inner = server("stateful")

    def forget(request):
        inner.sessions.clear()
        return as_page(404)

    return on("notifications/initialized", forget, inner, times=1)


def sticky():
    """A server that knows a session only if its cookie comes back."""
    inner = server("stateful")

    def handle(request):
        if "mcp-session-id" in request.headers and request.headers.get("cookie") != "replica=b":
            return as_page(404)
        response = inner(request)
        response.headers = response.headers | {"set-cookie": "replica=b; Path=/"}
        return response

    return handle


def one_request_a_connection(farewell=b""):
    """A server that answers a connection's second request with `farewell`, and closes it."""
    inner = server("stateful")
    used = set()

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
    """A server that gives `answer` when the Mcp-Method header differs from the body's method."""
    return lambda r: answer(r) if r.headers.get("mcp-method", r.method) != r.method else inner(r)


def only_listed(versions, inner):
    """A server whose discover result lists these versions."""
    return on("server/discover", lambda r: result(r, {"supportedVersions": versions, "capabilities": {}}), inner)


def announces(url):
    """An HTTP+SSE server whose endpoint event names `url`, and which refuses every POST."""
    return on(
        "GET",
        lambda r: Response(200, b"event: endpoint\ndata: %s\n\n" % url.encode(), EVENTS, pieces(then_hang=True)),
        always(as_page(405)),
    )


def endpoint_event_on_post():
    inner = server("sse")

    def handle(request):
        if request.verb == "POST" and "?" not in request.target:
            return Response(200, b"event: endpoint\ndata: /x\n\n", EVENTS, pieces(then_hang=True))
        return inner(request)

    return handle


def with_message_query(extra):
    """An HTTP+SSE server with `extra` at the end of its message URL."""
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
    """A schema of objects inside objects."""
    schema = {"type": "string"}
    for _ in range(depth):
        schema = {"type": "object", "properties": {"a": schema}}
    return schema


def sends_to(location, page, status=302):
    """A server that redirects /mcp to `location`, and serves `page` on any other path."""
    return lambda r: Response(status, headers={"location": location}) if r.path == "/mcp" else page


def speaks_only(version, refusal, kind="legacy"):
    """A server that answers `initialize` with `refusal` unless it is offered this version."""
    inner = server(kind, version=version)

    def greet(request):
        is_spoken = request.message["params"]["protocolVersion"] == version
        return inner(request) if is_spoken else refusal(request)

    return on("initialize", greet, inner)


def falls_to_its_oldest():
    """A server that answers an unknown version with the oldest of its two, and names both on discover."""
    newer = server(version="2025-06-18")
    oldest = server(version="2025-03-26")
    spoken = ["2025-03-26", "2025-06-18"]

    def greet(request):
        return (newer if request.message["params"]["protocolVersion"] == "2025-06-18" else oldest)(request)

    inner = on("initialize", greet, newer)
    return on(DISCOVER, lambda r: error(r, -32602, "Protocol version mismatch", 400, expectedVersion=spoken), inner)


def greets_by_post_too():
    """An HTTP+SSE server that also answers `initialize` by POST, but nothing after it."""
    inner = server("sse")
    by_post = on("initialize", server(), lambda r: error(r, -32600, "toolset does not exist"))
    return lambda r: by_post(r) if r.verb == "POST" and "?" not in r.target else inner(r)


def lists_too(version, inner):
    """A server whose discover result also lists a version that it does not speak."""

    def add(request):
        message = json.loads(inner(request).body)
        message["result"]["supportedVersions"].append(version)
        return as_json(message)

    return on(DISCOVER, add, inner)


def breaks_off(method, breaks=1, tail=b"", retry=10):
    """A server that ends the stream for one method early, and answers on the last of the GETs that resume it."""
    inner = server("stateful")
    waiting = {}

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
    """A server that holds back its answer to one method until its own request has been answered."""
    inner = server(kind)
    answered = trio.Event()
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
            response.stream = events(response.body)
            response.body = event(asked)
        return response

    return handle


def batched(version):
    """A server that wraps each reply in a JSON-RPC batch."""
    return reframed(lambda body: Response(200, b"data: [" + body + b"]\n\n", EVENTS), server(version=version))


def coded(coding, pack, trickle=False):
    """A server whose replies have this content coding. With `trickle`, they come in three pieces."""

    def frame(body):
        packed = pack(body)
        headers = JSON | {"content-encoding": coding}
        if trickle:
            return Response(headers=headers, stream=pieces(packed[:1], packed[1:30], packed[30:]))
        return Response(200, packed, headers)

    return reframed(frame)


def in_two(pack):
    """A compressor that packs a body as two members or frames."""
    return lambda body: pack(body[:9]) + pack(body[9:])


def raw(template):
    """A server whose whole HTTP reply is the template, with # for the length of the body."""
    return reframed(lambda body: Response(raw=template.replace(b"#", b"%d" % len(body)).replace(b"@", body)))


def in_chunks(extension):
    """A server with chunked replies, whose second chunk has this extension."""

    def frame(body):
        last = b"%x%s\r\n%s\r\n" % (len(body) - 9, extension, body[9:])
        return Response(raw=CHUNKED + b"9\r\n" + body[:9] + b"\r\n" + last + b"0\r\n\r\n")

    return reframed(frame)


def at_a_raw_path(path):
    """A server that redirects to a path which is not percent-encoded."""
    inner = server()
    away = Response(307, headers={"location": path.decode("latin-1")})
    return lambda request: inner(request) if request.path == quote(path) else away


def sets_a_cookie():
    """A server that lists its tools only if its cookie comes back."""
    inner = server()

    def handle(request):
        if request.method == "tools/list" and request.headers.get("cookie") != "a=b":
            return as_page(400)
        response = inner(request)
        response.headers = response.headers | {"set-cookie": "a=b"}
        return response

    return handle
