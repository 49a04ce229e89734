"""A name server for a world's hosts, in a network of loopback alone, so that the C library makes real lookups."""

import os
import socket
import struct
import subprocess
import sys

import trio
from worlds import Host

_INSIDE = "MCP_ROLLCALL_BENCH_INSIDE"
_SET_UP = """
    ip link set lo up && file=$(mktemp) && echo 'nameserver 127.0.0.1' > $file && mount --bind $file /etc/resolv.conf &&
    rm $file && file=$(mktemp) && echo 'hosts: files dns' > $file && mount --bind $file /etc/nsswitch.conf &&
    rm $file && exec "$@"
"""
_HEAD_BYTES = 12
# The flags of a reply.
_ANSWER = 0x8180
_NO_SUCH_NAME = 0x8183
_TYPE_A = b"\0\1"
_A_RECORD_HEAD = struct.pack("!HHHIH", 0xC00C, 1, 1, 300, 4)  # the question's name, A, IN, 300 s, four bytes


def isolate() -> None:
    """Run this program again in namespaces of its own, unless that is where it is."""
    if _INSIDE not in os.environ:
        if sys.platform != "linux":
            sys.exit("the hard world needs Linux namespaces; --scheme runs an easy one anywhere")
        command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", _SET_UP, "sh", sys.executable]
        sys.exit(subprocess.call([*command, *sys.argv], env=os.environ | {_INSIDE: "1"}))


def _read_question(query: bytes) -> tuple[str, bytes]:
    """The name that a query asks for, and its whole question: that name, a type and a class."""
    labels = []
    position = _HEAD_BYTES
    while length := query[position]:
        labels.append(query[position + 1 : position + 1 + length].decode())
        position += 1 + length
    return ".".join(labels), query[_HEAD_BYTES : position + 5]


async def answer_lookups(hosts: dict[str, Host]) -> None:
    """Serve DNS on 127.0.0.1, each answer after its host's delay."""
    server = trio.socket.socket(type=socket.SOCK_DGRAM)
    await server.bind(("127.0.0.1", 53))

    async def answer(query: bytes, asker: tuple[str, int]) -> None:
        name, question = _read_question(query)
        host = hosts.get(name)
        exists = host is not None and host.failure != "no_name"
        records = []
        if exists and question[-4:-2] == _TYPE_A:
            records.append(_A_RECORD_HEAD + socket.inet_aton(host.address))
        head = query[:2] + struct.pack("!5H", _ANSWER if exists else _NO_SUCH_NAME, 1, len(records), 0, 0)
        await trio.sleep(host.lookup_seconds if host else 0)
        await server.sendto(b"".join([head, question, *records]), asker)

    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(answer, *await server.recvfrom(512))
