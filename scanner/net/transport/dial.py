"""Connect to an address that was checked, and to no other."""

import base64
import errno
import socket
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import httpx
import trio

from checks.errors import RollcallError
from checks.observation.transcript import Fault
from scanner.net.conduct.guard import Address
from scanner.net.failure import EXHAUSTED, Failure, LocalTrouble
from scanner.net.transport.connection import Connection
from scanner.net.transport.sockets import TcpSocket

HEAD_START_SECONDS = 0.25  # before the next address is tried beside the last (RFC 8305)
MAX_ADDRESSES = 4
_NO_IPV6 = frozenset({errno.ENETUNREACH, errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT})
_PROXY_REFUSES_EVERYTHING = (407, 429)  # any other refusal may be of this destination alone


def parse_proxy(text: str | None) -> httpx.URL | None:
    if text is None:
        return None
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(text)).scheme == "http" and url.host:
            return url
    raise RollcallError("--proxy must look like http://host:port")


def dialling_order(addresses: Sequence[Address]) -> list[Address]:
    """The first few addresses, with IPv4 and IPv6 in turns."""
    ipv4 = [address for address in addresses if address.version == 4]
    ipv6 = [address for address in addresses if address.version == 6]
    return [address for address in chain(*zip_longest(ipv4, ipv6)) if address][:MAX_ADDRESSES]


async def connect(addresses: Sequence[Address], port: int, proxy: httpx.URL | None) -> tuple[TcpSocket, Address]:
    """A connection to one of these addresses, and that address."""
    ordered = dialling_order(addresses)
    if proxy:
        return await _tunnel(proxy, ordered[0], port), ordered[0]
    if len(ordered) == 1:
        return await _connect_one(ordered[0], port), ordered[0]
    return await _race(ordered, port)


async def _connect_one(address: Address, port: int) -> TcpSocket:
    try:
        return await TcpSocket.connect(str(address), port)
    except OSError as error:
        if address.version == 6 and error.errno in _NO_IPV6:
            raise Failure(Fault.NO_IPV6, "this machine has no IPv6 route") from error
        if error.errno in EXHAUSTED:
            raise LocalTrouble(errno.errorcode[error.errno]) from error
        faults = {errno.ECONNREFUSED: Fault.REFUSED, errno.ECONNRESET: Fault.RESET, errno.ETIMEDOUT: Fault.TIMEOUT}
        number = error.errno or 0
        raise Failure(faults.get(number, Fault.NO_ROUTE), errno.errorcode.get(number, "")) from error


async def _race(addresses: Sequence[Address], port: int) -> tuple[TcpSocket, Address]:
    """Try each address a moment after the last, and keep the first that connects."""
    connected: list[tuple[TcpSocket, Address]] = []
    errors: list[Failure | LocalTrouble] = []

    async def attempt(address: Address, failed: trio.Event) -> None:
        try:
            connected.append((await _connect_one(address, port), address))
            nursery.cancel_scope.cancel()
        except (Failure, LocalTrouble) as error:
            errors.append(error)
            failed.set()

    try:
        async with trio.open_nursery() as nursery:
            for address in addresses:
                failed = trio.Event()
                nursery.start_soon(attempt, address, failed)
                with trio.move_on_after(HEAD_START_SECONDS):
                    await failed.wait()
        if connected:
            return connected.pop(0)
    finally:
        for loser, _ in connected:
            loser.close()
    raise min(errors, key=_precedence)


def _precedence(error: Failure | LocalTrouble) -> int:
    """Which error to report: our own trouble comes first, and our lack of IPv6 last."""
    if isinstance(error, LocalTrouble):
        return 0
    return 2 if error.fault is Fault.NO_IPV6 else 1


async def _tunnel(proxy: httpx.URL, address: Address, port: int) -> TcpSocket:
    """Connect through an HTTP proxy, which is given the checked address and never the name."""
    target = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
    headers = {"Host": target}
    if proxy.username:
        credentials = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
        headers["Proxy-Authorization"] = f"Basic {credentials}"
    try:
        stream = await trio.open_tcp_stream(proxy.host, proxy.port or 80)
    except OSError as error:
        raise LocalTrouble("the proxy cannot be reached") from error
    tcp = TcpSocket(socket.socket(fileno=stream.socket.detach()))
    tunnel = Connection(tcp, target)
    try:
        try:
            await tunnel.send("CONNECT", target, headers, b"")
            status = (await tunnel.read_head()).status
        except Failure as failure:  # the server has not been asked anything yet
            raise Failure(Fault.PROXY_REFUSED, f"the proxy gave no answer: {failure.detail}") from failure
        if status >= 500:
            raise Failure(Fault.NO_ROUTE, f"the proxy answered {status}")
        if status in _PROXY_REFUSES_EVERYTHING:
            raise LocalTrouble(f"the proxy answered {status}")
        if status >= 300:
            raise Failure(Fault.PROXY_REFUSED, f"the proxy answered {status}")
    except BaseException:
        tunnel.close()
        raise
    return tcp
