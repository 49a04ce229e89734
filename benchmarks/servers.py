"""Serve a world. Unlike the demo's server, this one is cheap and punctual: it shares its cores with what it times."""

import gc
import multiprocessing
import os
import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, aclosing, closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import httptools
import trio
import trustme
from lookups import answer_lookups
from worlds import World

from mcp_rollcall.demo.ecosystem import REGISTRY_HOST
from mcp_rollcall.demo.loopback import HANDSHAKE_ROUND_TRIPS, Request, chunk, first_part
from scanner.net.transport.sockets import TcpSocket, TlsSocket

NAMES_A_CERTIFICATE = 20
TIMER_SECONDS = 0.0012  # by which the event loop's timers can be late


@contextmanager
def serving(world: World, ca_file: Path) -> Iterator[str]:
    """Serve a world, and yield its registry's URL. The large hosts have their own process, so they never queue."""
    tls = _tls_for([*world.hosts, REGISTRY_HOST], ca_file, world.has_lookups) if world.scheme == "https" else None
    address = "0.0.0.0" if world.has_lookups else "127.0.0.1"  # lookups come with a network of loopback alone
    with ExitStack() as stack:
        small_hosts = stack.enter_context(socket.create_server((address, 0), backlog=999))
        large_hosts = stack.enter_context(socket.create_server((address, 0), backlog=9))
        never_accepting = stack.enter_context(socket.create_server((address, 0), backlog=0))
        closed = stack.enter_context(socket.socket())
        closed.bind((address, 0))
        by_failure = {"drops_packets": never_accepting, "closed_port": closed}
        world.ecosystem.stage(0, migration=0.06)
        for remote in (remote for entry in world.ecosystem.registry.entries for remote in entry["server"]["remotes"]):
            host = world.hosts[remote["url"].partition("//")[2].partition(":")[0]]
            place = large_hosts if host.is_large else by_failure.get(host.failure, small_hosts)
            remote["url"] = remote["url"].replace(":0/", f":{place.getsockname()[1]}/")
        gc.freeze()
        for listener in (small_hosts, large_hosts):
            server = _Server(world, tls, is_punctual=listener is large_hosts)
            process = multiprocessing.get_context("fork").Process(target=trio.run, args=(server.serve, listener))
            process.start()
            stack.callback(process.kill)
        yield f"{world.scheme}://{REGISTRY_HOST}:{large_hosts.getsockname()[1]}"


def _tls_for(hosts: list[str], ca_file: Path, has_chain: bool) -> ssl.SSLContext:
    """A context with a certificate for every host. A chain has the form of Google Trust Services' own."""
    root = trustme.CA(key_type=trustme.KeyType.RSA if has_chain else trustme.KeyType.ECDSA)
    root.cert_pem.write_to_path(ca_file)
    issuer = root.create_child_ca().create_child_ca() if has_chain else root
    contexts = {}
    for start in range(0, len(hosts), NAMES_A_CERTIFICATE):
        names = hosts[start : start + NAMES_A_CERTIFICATE]
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        issuer.issue_cert(*names).configure_cert(context)
        contexts |= dict.fromkeys(names, context)
    context.sni_callback = lambda connection, name, _: setattr(connection, "context", contexts[name])
    return context


class _Server:
    """One process's hosts. If it is punctual, it blocks for the last moment before each reply."""

    def __init__(self, world: World, tls: ssl.SSLContext | None, is_punctual: bool) -> None:
        self._world = world
        self._tls = tls
        self._is_punctual = is_punctual
        self._connections = count(1)

    async def serve(self, listener: socket.socket) -> None:
        if not self._is_punctual:
            os.nice(10)  # real servers would not take the scanner's cores
        async with trio.open_nursery() as nursery:
            if self._world.has_lookups and not self._is_punctual:
                nursery.start_soon(answer_lookups, self._world.hosts)
            while True:
                await trio.lowlevel.wait_readable(listener)
                nursery.start_soon(self._serve_connection, TcpSocket(listener.accept()[0]))

    async def _serve_connection(self, plain: TcpSocket) -> None:
        client = TlsSocket(plain, self._tls, None) if self._tls else plain  # its first read shakes hands
        reader = _RequestReader(next(self._connections))
        round_trips = 1 + HANDSHAKE_ROUND_TRIPS
        with closing(client), suppress(OSError):
            while request := await reader.read(client):
                host = self._world.hosts.get(request.host)
                if host and host.failure == "no_reply":
                    continue
                response = self._world.ecosystem(request)
                data = first_part(response)
                await self._wait_until(request.arrived + round_trips * (host.round_trip if host else 0))
                round_trips = 1
                await client.send(data)
                if response.stream:
                    async with aclosing(response.stream) as parts, trio.open_nursery() as nursery:
                        nursery.start_soon(_send_stream, parts, client)
                        with suppress(OSError):
                            await client.receive()
                        nursery.cancel_scope.cancel()
                    return

    async def _wait_until(self, due: float) -> None:
        seconds = due - time.monotonic()
        if self._is_punctual:
            seconds -= TIMER_SECONDS
        if seconds > 0:
            await trio.sleep(seconds)
        if self._is_punctual:
            time.sleep(max(0, due - time.monotonic()))


async def _send_stream(parts, client) -> None:
    with suppress(OSError):
        async for part in parts:
            await client.send(chunk(part))


class _RequestReader:
    def __init__(self, connection: int) -> None:
        self._connection = connection
        self._parser = httptools.HttpRequestParser(self)

    async def read(self, client: TcpSocket | TlsSocket) -> Request | None:
        """The next request, or None if the client has left."""
        self._request = None
        self._is_whole = False
        while not self._is_whole and (data := await client.receive()):
            if self._request is None:
                self._request = Request("", "", {}, b"", self._connection)
            self._parser.feed_data(data)
        return self._request if self._is_whole else None

    def on_url(self, target: bytes) -> None:
        self._request.verb = self._parser.get_method().decode()
        self._request.target += target.decode()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._request.raw_headers[name.decode()] = value.decode("latin-1")

    def on_body(self, body: bytes) -> None:
        self._request.body += body

    def on_message_complete(self) -> None:
        self._is_whole = True
