"""A small HTTP server on loopback that sends exactly what it is told to, right or wrong."""

import json
import ssl
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import h11
import trio

HANDSHAKE_ROUND_TRIPS = 2  # what TCP and TLS would add to a new connection's first reply


@dataclass
class Request:
    verb: str
    target: str
    raw_headers: dict[str, str]  # names as they were sent
    body: bytes
    connection: int  # its number, counted from 1
    arrived: float = field(default_factory=time.monotonic)
    answered: float = 0.0

    @cached_property
    def headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.raw_headers.items()}

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def host(self) -> str:
        return self.headers.get("host", "").rpartition(":")[0]

    @cached_property
    def message(self) -> dict[str, Any] | None:
        with suppress(ValueError):
            if isinstance(message := json.loads(self.body), dict):
                return message
        return None

    @property
    def method(self) -> str | None:
        return (self.message or {}).get("method")


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    stream: AsyncGenerator[bytes, None] | None = None  # follows the body, chunked
    raw: bytes | None = None  # sent in place of a reply; then the connection closes
    delay: float = 0.0


Handler = Callable[[Request], Response]


def as_json(value: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(status, json.dumps(value).encode(), {"content-type": "application/json"} | (headers or {}))


def as_page(status: int, text: str = "Not found") -> Response:
    return Response(status, f"<!doctype html><title>{text}</title>".encode(), {"content-type": "text/html"})


class LoopbackServer:
    """Serves `handler` from a thread of its own while in a `with` block."""

    def __init__(
        self,
        handler: Handler,
        *,
        port: int = 0,
        address: str = "127.0.0.1",
        latency: float = 0.0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.handler = handler
        self.port = port
        self._address = address
        self._latency = latency
        self._tls = tls
        self.crashes: list[Exception] = []
        self._connection_numbers = count(1)

    def __enter__(self) -> "LoopbackServer":
        self._ready = threading.Event()
        self._error: OSError | None = None
        self._thread = threading.Thread(target=trio.run, args=(self._serve,), daemon=True)
        self._thread.start()
        self._ready.wait()
        if self._error:
            raise self._error
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(trio.RunFinishedError):
            self._token.run_sync_soon(self._scope.cancel)
        self._thread.join()

    async def _serve(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._scope = trio.CancelScope()
        try:
            listeners = await trio.open_tcp_listeners(self.port, host=self._address)
            self.port = listeners[0].socket.getsockname()[1]
        except OSError as error:
            self._error = error
            return
        finally:
            self._ready.set()
        with self._scope:
            await trio.serve_listeners(self._serve_connection, listeners)

    def _answer(self, request: Request) -> Response:
        try:
            return self.handler(request)
        except Exception as error:  # any client may be pointed at the demo server, and must not end it
            self.crashes.append(error)
            return as_page(500, "Internal error")

    async def _serve_connection(self, plain: trio.SocketStream) -> None:
        stream: trio.abc.Stream = plain
        if self._tls:
            stream = trio.SSLStream(plain, self._tls, server_side=True, https_compatible=True)
        http = h11.Connection(h11.SERVER)
        number = next(self._connection_numbers)
        round_trips = 1 + HANDSHAKE_ROUND_TRIPS
        with suppress(trio.BrokenResourceError, trio.ClosedResourceError, h11.RemoteProtocolError):
            while request := await _read(http, stream, number):
                due = trio.current_time() + round_trips * self._latency
                round_trips = 1
                response = self._answer(request)
                if self._latency or response.delay:
                    await trio.sleep_until(due + response.delay)
                request.answered = time.monotonic()
                if not await _write(response, stream):
                    return
                # Replies bypass h11, which would refuse the wrong ones, so each request gets a new parser.
                http = h11.Connection(h11.SERVER)


async def _read(http: h11.Connection, stream: trio.abc.Stream, connection: int) -> Request | None:
    """The next request, or None once the client has closed the connection."""
    head = None
    body = b""
    while True:
        event = http.next_event()
        if event is h11.NEED_DATA:
            http.receive_data(bytes(await stream.receive_some()))
        elif isinstance(event, h11.Request):
            head = event
        elif isinstance(event, h11.Data):
            body += event.data
        elif isinstance(event, h11.EndOfMessage) and head:
            headers = {name.decode(): value.decode("latin-1") for name, value in head.headers.raw_items()}
            return Request(head.method.decode(), head.target.decode(), headers, body, connection)
        else:
            return None


async def _write(response: Response, stream: trio.abc.Stream) -> bool:
    """Send a response, and return whether the connection can take another request."""
    if response.raw is not None:
        await stream.send_all(response.raw)
        return False
    await stream.send_all(first_part(response))
    if response.stream is None:
        return True
    finished = False
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_cancel_on_disconnect, stream, nursery.cancel_scope)
        with suppress(trio.BrokenResourceError):
            async with aclosing(response.stream) as parts:
                async for part in parts:
                    await stream.send_all(chunk(part))
            finished = True
        nursery.cancel_scope.cancel()
    if finished:
        await stream.send_all(chunk(b""))
    return finished


async def _cancel_on_disconnect(stream: trio.abc.Stream, scope: trio.CancelScope) -> None:
    with suppress(trio.BrokenResourceError):
        await stream.receive_some()
    scope.cancel()


def first_part(response: Response) -> bytes:
    """The bytes of a response up to its stream: the status line, the headers and the body."""
    framing = {"transfer-encoding": "chunked"} if response.stream else {"content-length": str(len(response.body))}
    fields = "".join(f"{name}: {value}\r\n" for name, value in (framing | response.headers).items())
    body = chunk(response.body) if response.stream and response.body else response.body
    return f"HTTP/1.1 {response.status} -\r\n{fields}\r\n".encode("latin-1") + body


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)
