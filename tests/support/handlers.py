"""Request handlers: the demo's server, and wrappers that change some of its replies."""

import sys
from dataclasses import replace

from mcp_rollcall.demo.loopback import Response, as_json
from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.server import Server

SILENCE = Response(delay=3600)
HANG_UP = Response(raw=b"")
OPT_OUT = Response(body=b"User-agent: mcp-rollcall\nDisallow: /")  # as robots.txt


def server(kind="legacy", *flaws, **methods):
    """The demo's server of this kind, with these flaws."""
    return Server(kind, Methods(frozenset(flaws), **methods))


def error(request, code, message="No.", status=200, id_=..., **data):
    """A JSON-RPC error as a response. It has the request's id unless `id_` is given."""
    body = {"code": code, "message": message}
    if data:
        body["data"] = data
    if id_ is ...:
        id_ = (request.message or {}).get("id")
    return as_json({"jsonrpc": "2.0", "id": id_, "error": body}, status)


def result(request, value, status=200):
    """A JSON-RPC result as a response."""
    return as_json({"jsonrpc": "2.0", "id": request.message.get("id"), "result": value}, status)


def on(method, answer, otherwise=None, times=None):
    """A server that answers one method, or verb, in its own way: always, or the first few times."""
    otherwise = otherwise or server()
    calls = []

    def handle(request):
        if method in (request.method, request.verb, "*") and (times is None or len(calls) < times):
            calls.append(request)
            return answer(request) if callable(answer) else answer
        return otherwise(request)

    return handle


def reframed(change, inner=None):
    """A server whose successful JSON replies go through `change`, from bytes to a response."""
    inner = inner or server()

    def handle(request):
        response = inner(request)
        return change(response.body) if response.status == 200 and response.body else response

    return handle


def redirect_to(location):
    """A server that answers every request with a 307."""
    return lambda _: Response(307, headers={"location": location})


def delayed(inner, seconds):
    """A server that waits before it sends each response of `inner`."""
    return lambda request: replace(inner(request), delay=seconds)


def recording(inner, requests):
    """A server that appends each request to a list before `inner` answers it."""

    def handle(request):
        requests.append(request)
        return inner(request)

    return handle


def stdio_command(kind, *flaws):
    """The command that starts the demo's server on standard input and output."""
    return [sys.executable, "-m", "mcp_rollcall.demo.stdio", kind, *flaws]
