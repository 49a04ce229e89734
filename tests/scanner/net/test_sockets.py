"""A connection's bytes, against a blocking server that shares no code with it."""

import socket
import ssl
import threading
from contextlib import closing, contextmanager, suppress

import pytest
import trio
import trustme

from scanner.net.transport.sockets import TcpSocket, TlsSocket

LONG = bytes(range(256)) * 20_000


@pytest.fixture(params=["plain", "tls"])
def talk(request):
    """Runs `ours` on a socket whose other end is given to `theirs`."""
    authority = trustme.CA()
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    asking = ssl.create_default_context()
    authority.issue_cert("socket.localhost").configure_cert(serving)
    authority.configure_trust(asking)

    @contextmanager
    def listening(theirs):
        def serve():
            with suppress(OSError):
                plain = listener.accept()[0]
                with serving.wrap_socket(plain, server_side=True) if request.param == "tls" else plain as connection:
                    theirs(connection)

        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=serve, daemon=True)
            thread.start()
            yield listener.getsockname()[1]
            thread.join(30)

    async def converse(ours, port):
        with closing(await TcpSocket.connect("127.0.0.1", port)) as sock, trio.fail_after(30):
            if request.param == "tls":
                sock = TlsSocket(sock, asking, "socket.localhost")
                await sock.handshake(trio.CapacityLimiter(1))
            return await ours(sock)

    def run(ours, theirs):
        with listening(theirs) as port:
            return trio.run(converse, ours, port)

    run.context = asking
    return run


async def read_to_the_end(sock):
    parts = []
    while part := await sock.receive():
        parts.append(part)
    return b"".join(parts)


def test_more_than_a_buffer_holds_goes_both_ways_and_an_end_with_no_close_notify_is_an_end(talk):
    async def ours(sock):
        await sock.send(LONG)
        return await read_to_the_end(sock)

    assert talk(ours, lambda connection: connection.sendall(connection.makefile("rb").read(len(LONG)))) == LONG


def test_a_server_that_never_pauses_leaves_other_tasks_their_turn(talk):
    async def ours(sock):
        received = 0

        async def read():
            nonlocal received
            while received < len(LONG):
                received += len(await sock.receive())

        await trio.sleep(0.1)  # so that there is always something to read
        async with trio.open_nursery() as nursery:
            nursery.start_soon(read)
            while not received:
                await trio.lowlevel.checkpoint()
            nursery.cancel_scope.cancel()
        return received

    def flood(connection):
        while True:
            connection.sendall(LONG)

    assert talk(ours, flood) <= 4 * 2**16


def test_nothing_is_sent_once_its_time_is_over(talk):
    heard = []

    async def ours(sock):
        await sock.send(b"in time")
        with trio.CancelScope() as scope:
            scope.cancel()
            await sock.send(b", too late")
        await sock.send(b", and again")
        await read_to_the_end(sock)

    def theirs(connection):
        heard.append(connection.makefile("rb").read(len(b"in time, and again")))

    talk(ours, theirs)
    assert heard == [b"in time, and again"]


def test_closing_ends_a_wait_and_every_later_use(talk):
    async def ours(sock):
        async def close():
            await trio.sleep(0.05)
            sock.close()

        await sock.send(b"?")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(close)
            for use in (sock.receive, sock.receive, lambda: sock.send(b"?")):
                with pytest.raises(OSError):
                    await use()

    talk(ours, lambda connection: connection.makefile("rb").read())


@pytest.mark.parametrize("talk", ["tls"], indirect=True)
def test_no_step_of_a_handshake_holds_the_event_loop(talk):
    threads = set()

    class Watched(ssl.SSLObject):
        def do_handshake(self):
            threads.add(threading.current_thread())
            super().do_handshake()

    talk.context.sslobject_class = Watched
    assert talk(read_to_the_end, lambda connection: connection.sendall(b"hello")) == b"hello"
    assert threads and threading.current_thread() not in threads
