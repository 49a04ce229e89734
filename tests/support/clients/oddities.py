"""Changes to how a server answers. Each takes a handler and gives another."""

import gzip
import json
import re
from dataclasses import replace

import trio

from mcp_rollcall.demo.loopback import Response, as_json, as_page
from tests.support.handlers import SILENCE, error, on, result
from tests.support.odd_servers import EVENTS

NOTICE = b'{"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "a"}}'


def _body(text, kind="application/json", status=200, **headers):
    return Response(status, text, {"content-type": kind} | {k.replace("_", "-"): v for k, v in headers.items()})


def _events(text, before=b"", start=b"data: ", end=b"\n\n", kind="text/event-stream"):
    return _body(before + start + text + end, kind)


def _members(**changes):
    def change(text):
        message = json.loads(text) | changes
        return json.dumps({key: value for key, value in message.items() if value is not ...}).encode()

    return change


def _with_id(change):
    return lambda text: _members(id=change(json.loads(text)["id"]))(text)


def _in_result(member):
    return lambda text: text.replace(b'"result": {', b'"result": {' + member + b", ", 1)


async def _forever():
    await trio.sleep_forever()
    yield b""


# From the text of a response to other text.
MESSAGES = {
    "null error": _members(error=None),
    "extra member": _members(sessionId="a"),
    "no jsonrpc": _members(jsonrpc=...),
    "jsonrpc 1.0": _members(jsonrpc="1.0"),
    "no id": _members(id=...),
    "null id": _members(id=None),
    "other id": _members(id="other"),
    "id as text": _with_id(str),
    "id as a fraction": _with_id(lambda id_: id_ if isinstance(id_, str) else float(id_)),
    "array": lambda text: b"[" + text + b"]",
    "byte order mark": lambda text: b"\xef\xbb\xbf" + text,
    "NaN": _in_result(b'"a": NaN'),
    "huge number": _in_result(b'"a": 1e400'),
    "Latin-1": _in_result(b'"a": "\xe9"'),
    "half a pair": _in_result(rb'"a": "\ud83d"'),
    "whole pair": _in_result(rb'"a": "\ud83d\ude00 \\ud83d"'),
    "line separators": _in_result('"a": "\u2028\x85"'.encode()),
    "__proto__": _in_result(b'"a": {"__proto__": 1}'),
    "over 1 MiB": _in_result(b'"a": "' + b"a" * 2**20 + b'"'),
}
# From the text of a response to a reply.
FRAMES = {
    "JSON": _body,
    "events": _events,
    "text/plain": lambda text: _body(text, "text/plain"),
    "no type": lambda text: Response(200, text),
    "charset": lambda text: _body(text, "application/json; charset=UTF-8"),
    "json-rpc type": lambda text: _body(text, "application/json-rpc"),
    "type in capitals": lambda text: _body(text, "Application/JSON"),
    "JSON called events": lambda text: _body(text, "text/event-stream"),
    "status 201": lambda text: _body(text, status=201),
    "status 202": lambda text: _body(text, status=202),
    "status 400": lambda text: _body(text, status=400),
    "gzip": lambda text: _body(gzip.compress(text), content_encoding="gzip"),
    "gzip in two members": lambda text: _body(
        gzip.compress(text[:9]) + gzip.compress(text[9:]), content_encoding="gzip"
    ),
    "two lengths": lambda text: _body(text, **{"Content-Length": str(len(text))}),
    "events called JSON": lambda text: _events(text, kind="application/json"),
    "events in capitals": lambda text: _events(text, kind="Text/Event-Stream"),
    "named event": lambda text: _events(text, start=b"event: result\ndata: "),
    "unfinished event": lambda text: _events(text, end=b"\n"),
    "CRLF": lambda text: _events(text, start=b"event:message\r\ndata:", end=b"\r\n\r\n"),
    "CR": lambda text: _events(text, start=b"event: message\rdata: ", end=b"\r\r"),
    "data on many lines": lambda text: _events(text.replace(b', "result"', b',\ndata: "result"')),
    "marked data": lambda text: _events(text, b"\xef\xbb\xbf"),
    "marked event": lambda text: _events(text, b"\xef\xbb\xbfevent: message\n"),
    "comment first": lambda text: _events(text, b": hello\n\nid: 1\ndata:\n\n"),
    "ping event first": lambda text: _events(text, b"event: ping\ndata: 1\n\n"),
    "text first": lambda text: _events(text, b"data: hello\n\n"),
    "other JSON first": lambda text: _events(text, b'data: {"status": "connected"}\n\n'),
    "notification first": lambda text: _events(text, b"data: " + NOTICE + b"\n\n"),
    "text last": lambda text: _events(text, end=b"\n\ndata: [DONE]\n\n"),
    "stream stays open": lambda text: replace(_events(text), stream=_forever()),
}


def reframed(inner, methods, message, frame):
    """A server whose responses to some methods are rewritten, then framed anew."""

    def handle(request):
        response = inner(request)
        if request.method not in methods or response.status != 200 or not response.body:
            return response
        text = re.findall(rb"\{.*\}", response.body)[-1]
        framed = FRAMES[frame](MESSAGES[message](text) if message else text)
        return replace(framed, headers=framed.headers | {k: v for k, v in response.headers.items() if "session" in k})

    return handle


def _unsupported(status=400, **data):
    return lambda request: error(request, -32022, status=status, **data)


def _error_with(**members):
    answer = {"jsonrpc": "2.0", "error": {"code": -32601, "message": "No."}}
    return lambda request: as_json(answer | {"id": request.message["id"]} | members)


DISCOVER_REPLIES = {
    **{f"page {status}": as_page(status) for status in (200, 400, 401, 403, 404, 405, 500, 503)},
    **{f"empty {status}": Response(status) for status in (200, 202, 204)},
    **{f"error under {n}": lambda request, n=n: error(request, -32601, status=n) for n in (200, 400, 404, 401, 500)},
    "internal error": lambda request: error(request, -32603),
    "error with a null id": lambda request: error(request, -32601, id_=None),
    "error with a null result": _error_with(result=None),
    "error with no message": _error_with(error={"code": -32601}),
    "error as text": _error_with(error="No."),
    "other JSON": as_json({"ok": False}),
    "empty stream": Response(200, b"", EVENTS),
    "empty result": lambda request: result(request, {}),
    "null result": lambda request: result(request, None),
    "old versions": lambda request: result(request, {"supportedVersions": ["2025-11-25"], "capabilities": {}}),
    "supports the old": _unsupported(supported=["2025-11-25"], requested="2026-07-28"),
    "supports nothing": _unsupported(supported=[], requested="2026-07-28"),
    "supports the next": _unsupported(supported=["2027-03-30"], requested="2026-07-28"),
    "supports both": _unsupported(supported=["2027-03-30", "2025-11-25"], requested="2026-07-28"),
    "supports the next, briefly": _unsupported(200, supported=["2027-03-30"]),
    "hangs up": Response(raw=b""),
    "silence": SILENCE,
}
NOTIFICATION_REPLIES = {
    **{f"page {status}": as_page(status) for status in (200, 400, 404, 405, 500)},
    **{f"empty {status}": Response(status) for status in (200, 204)},
    "error under 200": lambda request: error(request, -32601),
    "error under 400": lambda request: error(request, -32600, status=400),
    "open stream": lambda _: Response(200, b"", EVENTS, _forever()),
}
LIST_REPLIES = {
    **{f"page {status}": as_page(status) for status in (200, 401, 404, 500)},
    "no such method": lambda request: error(request, -32601),
    "no tools": lambda request: result(request, {"tools": []}),
    "a bare list": lambda request: result(request, []),
}
REPLIES = {
    "server/discover": DISCOVER_REPLIES,
    "notifications/initialized": NOTIFICATION_REPLIES,
    "tools/list": LIST_REPLIES,
}


def _older_versions_only(inner):
    def handle(request):
        if request.method == "initialize" and request.message["params"]["protocolVersion"] > "2025-06-18":
            return error(request, -32602, "Unsupported protocol version", supported=["2025-06-18"])
        return inner(request)

    return handle


def _redirected(status, location=lambda request: request.path + "/"):
    def wrap(inner):
        def handle(request):
            is_there = request.path.endswith(("/", "moved")) or "?" in request.target
            return inner(request) if is_there else Response(status, headers={"location": location(request)})

        return handle

    return wrap


def _announcing(origin):
    def wrap(inner):
        def handle(request):
            response = inner(request)
            return replace(response, body=response.body.replace(b"data: /", f"data: {origin(request)}/".encode()))

        return handle

    return wrap


def _stream_as_text(inner):
    def handle(request):
        response = inner(request)
        return replace(response, headers={"content-type": "text/plain"}) if response.stream else response

    return handle


def _other_origin(request):
    return "http://localhost:" + request.headers["host"].rpartition(":")[2]


WRAPPERS = {
    "older versions only": _older_versions_only,
    **{f"redirect {status}": _redirected(status) for status in (301, 302, 307, 308)},
    "redirect elsewhere": _redirected(307, lambda request: f"{_other_origin(request)}{request.path}/moved"),
    "announces its origin": _announcing(lambda request: "http://" + request.headers["host"]),
    "announces another origin": _announcing(_other_origin),
    "stream as text": _stream_as_text,
}


def replying(inner, method, reply):
    return on(method, REPLIES[method][reply], inner)
