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
_ANSWER, _NO_SUCH_NAME, _TYPE_A = 0x8180, 0x8183, b"\0\1"


def isolate() -> None:
    """Run this program again in namespaces of its own, unless that is where it is."""
    if _INSIDE not in os.environ:
        if sys.platform != "linux":
            sys.exit("the hard world needs Linux namespaces; --scheme runs an easy one anywhere")
        command = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", _SET_UP, "sh", sys.executable]
        sys.exit(subprocess.call([*command, *sys.argv], env=os.environ | {_INSIDE: "1"}))


async def answer_lookups(hosts: dict[str, Host]) -> None:
    server = trio.socket.socket(type=socket.SOCK_DGRAM)
    await server.bind(("127.0.0.1", 53))

    async def answer(query: bytes, asker: tuple[str, int]) -> None:
        labels, at = [], 12
        while length := query[at]:
            labels.append(query[at + 1 : (at := at + 1 + length)].decode())
        host, question = hosts.get(".".join(labels)), query[12 : at + 5]
        exists = host and host.trouble != "nameless"
        record = b""
        if exists and question[-4:-2] == _TYPE_A:
            record = struct.pack("!HHHIH", 0xC00C, 1, 1, 300, 4) + socket.inet_aton(host.address)
        head = query[:2] + struct.pack("!5H", _ANSWER if exists else _NO_SUCH_NAME, 1, bool(record), 0, 0)
        await trio.sleep(host.lookup if host else 0)
        await server.sendto(head + question + record, asker)

    async with trio.open_nursery() as nursery:
        while True:
            nursery.start_soon(answer, *await server.recvfrom(512))
