"""Sockets, plain or with TLS, that take one turn of the event loop for each wait and none besides.

trio's streams yield several times for each read and write. Under TLS that was most of a request's cost, and each yield
puts the largest host behind every other task.
"""

import errno
import os
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

READ_BYTES = 64 * 2**10


class TcpSocket:
    """A TCP connection. Whatever breaks it raises OSError."""

    def __init__(self, tcp: socket.socket) -> None:
        self.note_bytes: Callable[[int], None] = lambda count: None  # hears of each read
        self._socket = tcp
        tcp.setblocking(False)
        with suppress(OSError):  # some systems refuse it once the peer has hung up
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @classmethod
    async def connect(cls, address: str, port: int) -> "TcpSocket":
        await trio.lowlevel.checkpoint_if_cancelled()
        tcp = cls(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
        try:
            error = tcp._socket.connect_ex((address, port))
            if error == errno.EINPROGRESS:
                await tcp._wait(trio.lowlevel.wait_writable)
                error = tcp._socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if error:
                raise OSError(error, os.strerror(error))
        except BaseException:
            tcp.close()
            raise
        return tcp

    async def send(self, data: bytes) -> None:
        await trio.lowlevel.checkpoint_if_cancelled()
        while data:
            try:
                data = data[self._socket.send(data) :]
            except BlockingIOError:
                await self._wait(trio.lowlevel.wait_writable)

    async def receive(self) -> bytes:
        """The next bytes, or none at the end. It always waits first, so no server can hold the loop."""
        while True:
            await self._wait(trio.lowlevel.wait_readable)
            with suppress(BlockingIOError):
                data = self._socket.recv(READ_BYTES)
                self.note_bytes(len(data))
                return data

    def close(self) -> None:
        if self._socket.fileno() >= 0:
            trio.lowlevel.notify_closing(self._socket)
            self._socket.close()

    async def _wait(self, until_ready: Callable[[int], Awaitable[None]]) -> None:
        try:
            if (descriptor := self._socket.fileno()) < 0:
                raise trio.ClosedResourceError
            await until_ready(descriptor)
        except trio.ClosedResourceError as error:
            raise ConnectionAbortedError from error


class TlsSocket:
    """TLS over a TcpSocket, through memory buffers.

    OpenSSL is never given the socket itself, since it would read for as long as a server sends empty records.
    """

    def __init__(self, plain: TcpSocket, context: ssl.SSLContext, host: str | None) -> None:
        """With no host, it is the server's side."""
        self._plain = plain
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self.tls = context.wrap_bio(self._incoming, self._outgoing, server_side=host is None, server_hostname=host)

    async def handshake(self, threads: trio.CapacityLimiter) -> None:
        """Make the handshake, with its keys and certificates on a thread. OpenSSL lets the loop go on meanwhile."""
        while not await trio.to_thread.run_sync(self._advance, limiter=threads):
            await self._exchange()

    async def send(self, data: bytes) -> None:
        """Send these bytes. The handshake's last message goes out with the first."""
        await trio.lowlevel.checkpoint_if_cancelled()  # once it is written, it would go out with whatever follows
        self.tls.write(data)
        await self._plain.send(self._outgoing.read())

    async def receive(self) -> bytes:
        """The next bytes, or none at the end. That needs no close_notify, since HTTP shows if a reply is whole."""
        while True:
            if self._incoming.pending or self._incoming.eof or self.tls.pending():
                try:
                    return self.tls.read(READ_BYTES)
                except ssl.SSLWantReadError:
                    pass
                except (ssl.SSLZeroReturnError, ssl.SSLEOFError):
                    return b""
            await self._exchange()

    def close(self) -> None:
        self._plain.close()

    def _advance(self) -> bool:
        """Take the handshake as far as the bytes so far allow. Return whether it is done."""
        try:
            self.tls.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True

    async def _exchange(self) -> None:
        """Send what OpenSSL has written, and give it what comes next."""
        if self._outgoing.pending:
            await self._plain.send(self._outgoing.read())
        if data := await self._plain.receive():
            self._incoming.write(data)
        else:
            self._incoming.write_eof()
