"""A connection's bytes, against a blocking server that shares no code with it."""

import socket
import ssl
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
import trio
import trio.testing
import trustme

from scanner.net.conduct.right_of_way import RightOfWay
from scanner.net.transport.sockets import TcpSocket, TlsSocket

LONG = bytes(range(256)) * 20_000


@pytest.fixture(params=["plain", "tls"])
def talk(request):
    """Runs `ours` on a wire whose other end is given to `theirs`."""
    authority, serving, asking = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("wire.localhost").configure_cert(serving)
    authority.configure_trust(asking)

    @contextmanager
    def listening(theirs):
        def serve():
            with suppress(OSError):
                plain = listener.accept()[0]
                with serving.wrap_socket(plain, server_side=True) if request.param == "tls" else plain as connection:
                    theirs(connection)

        with socket.create_server(("127.0.0.1", 0)) as listener:
            (thread := threading.Thread(target=serve, daemon=True)).start()
            yield listener.getsockname()[1]
            thread.join(30)

    async def converse(ours, port):
        with closing(await TcpSocket.connect("127.0.0.1", port)) as wire, trio.fail_after(30):
            if request.param == "tls":
                wire = TlsSocket(wire, asking, "wire.localhost")
                await wire.handshake(trio.CapacityLimiter(1))
            return await ours(wire)

    def run(ours, theirs):
        with listening(theirs) as port:
            return trio.run(converse, ours, port)

    run.context = asking
    return run


async def read_to_the_end(wire):
    parts = []
    while part := await wire.receive():
        parts.append(part)
    return b"".join(parts)


def test_more_than_a_buffer_holds_goes_both_ways_and_an_end_with_no_farewell_is_an_end(talk):
    async def ours(wire):
        await wire.send(LONG)
        return await read_to_the_end(wire)

    assert talk(ours, lambda connection: connection.sendall(connection.makefile("rb").read(len(LONG)))) == LONG


def test_a_server_that_never_pauses_leaves_other_tasks_their_turn(talk):
    async def ours(wire):
        received = 0

        async def read():
            nonlocal received
            while received < len(LONG):
                received += len(await wire.receive())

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

    async def ours(wire):
        await wire.send(b"in time")
        with trio.CancelScope() as scope:
            scope.cancel()
            await wire.send(b", too late")
        await wire.send(b", and again")
        await read_to_the_end(wire)

    def theirs(connection):
        heard.append(connection.makefile("rb").read(len(b"in time, and again")))

    talk(ours, theirs)
    assert heard == [b"in time, and again"]


def test_closing_ends_a_wait_and_every_later_use(talk):
    async def ours(wire):
        async def close():
            await trio.sleep(0.05)
            wire.close()

        await wire.send(b"?")
        async with trio.open_nursery() as nursery:
            nursery.start_soon(close)
            for use in (wire.receive, wire.receive, lambda: wire.send(b"?")):
                with pytest.raises(OSError):
                    await use()

    talk(ours, lambda connection: connection.makefile("rb").read())


def test_a_long_hosts_reply_goes_first_but_one_that_is_never_read_holds_nobody_up():
    async def order_of(long_is_read):
        way, order = RightOfWay(), []
        way.hosts = {"long"}

        async def wait(host, descriptor):
            while host not in order:
                await way.wait_readable(host, descriptor)
                order.extend([host] * (long_is_read or host != "long" or len(order) == 20))

        with ExitStack() as stack, trio.fail_after(30):
            pairs = {
                host: [*map(stack.enter_context, socket.socketpair())] for host in [*range(10), "long", *range(10, 20)]
            }
            async with trio.open_nursery() as nursery:
                for host, (ours, _) in pairs.items():
                    nursery.start_soon(wait, host, ours.fileno())
                await trio.testing.wait_all_tasks_blocked()
                for _, theirs in pairs.values():
                    theirs.send(b"reply")
        return order

    assert [trio.run(order_of, long_is_read).index("long") for long_is_read in (True, False)] == [0, 20]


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
