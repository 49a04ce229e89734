"""Name lookups, with their own limit and cache, so that waiting for a thread is never a host's fault."""

import ipaddress
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from pathlib import Path

import trio

from checks.observation.transcript import Fault, Peer
from scanner.net.conduct.guard import Address, as_address
from scanner.net.failure import EXHAUSTED, Failure, LocalTrouble

MAX_LOOKUPS = 64
ANSWER_SECONDS = 300.0
HOSTS_FILE = Path("/etc/hosts")


class Lookup(Enum):
    FOUND = auto()
    ABSENT = auto()  # the resolver says so
    FAILING = auto()  # it has no answer


@dataclass(frozen=True, slots=True)
class _Answer:
    addresses: tuple[Address, ...]
    problem: str
    expires: float
    peer: Peer | None = None
    is_failing: bool = False


class Resolver:
    def __init__(self, timeout: float, may_be_relative: Callable[[str], bool]) -> None:
        """Other names are looked up as absolute: under a wildcard search domain, a dead one would find a stranger."""
        self._timeout, self._may_be_relative = timeout, may_be_relative
        self._threads = trio.CapacityLimiter(MAX_LOOKUPS)
        self._answers: dict[str, _Answer] = {}

    def knows(self, host: str) -> bool:
        answer = self._answers.get(host)
        return as_address(host) is not None or (answer is not None and answer.expires > trio.current_time())

    def forget(self, host: str) -> None:
        self._answers.pop(host, None)

    def peer(self, host: str) -> Peer | None:
        """What `resolve` found last."""
        if addresses := _without_lookup(host):
            return Peer(tuple(map(str, addresses)))
        return self._answers[host].peer if host in self._answers else None

    async def resolve(self, host: str) -> tuple[Address, ...]:
        if addresses := _without_lookup(host):
            return addresses
        answer = self._answers[host] if self.knows(host) and host in self._answers else await self._look_up(host)
        self._answers[host] = answer
        if not answer.addresses:
            raise Failure(Fault.DNS, answer.problem)
        return answer.addresses

    async def look_again(self, host: str) -> Lookup:
        try:
            answer = await self._look_up(host)
        except LocalTrouble:
            return Lookup.FAILING
        return Lookup.FOUND if answer.addresses else Lookup.FAILING if answer.is_failing else Lookup.ABSENT

    async def look_all_again(self, hosts: Iterable[str]) -> dict[str, Lookup]:
        answers, left = {}, list(hosts)

        async def work() -> None:
            while left:
                host = left.pop()
                answers[host] = await self.look_again(host)

        async with trio.open_nursery() as nursery:
            for _ in left[:MAX_LOOKUPS]:
                nursery.start_soon(work)
        return answers

    async def _look_up(self, host: str) -> _Answer:
        scope = trio.CancelScope()
        name = host if self._may_be_relative(host) or host in _listed_names(HOSTS_FILE) else host + "."

        def start_the_clock() -> None:
            scope.relative_deadline = self._timeout

        def look_up() -> tuple[list[str], str]:
            trio.from_thread.run_sync(start_the_clock)
            entries = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM, flags=socket.AI_CANONNAME)
            return [str(entry[4][0]) for entry in entries], entries[0][3] if entries else ""

        problem, is_failing = "the lookup timed out", True
        with trio.move_on_after(6 * self._timeout) as queue, scope:
            try:
                found, canonical = await trio.to_thread.run_sync(look_up, abandon_on_cancel=True, limiter=self._threads)
                addresses = tuple(map(ipaddress.ip_address, dict.fromkeys(found)))
                peer = Peer(tuple(map(str, addresses)), canonical.lower().removesuffix(".") or None)
                return _Answer(addresses, "the name has no address", trio.current_time() + ANSWER_SECONDS, peer)
            except OSError as error:
                _raise_if_exhausted(error)
                problem, is_failing = error.strerror or str(error), error.errno in (socket.EAI_AGAIN, socket.EAI_FAIL)
        if queue.cancelled_caught:
            raise LocalTrouble("every lookup thread is stuck")
        # Short enough to have expired by the endpoint's second try.
        return _Answer((), problem, trio.current_time() + self._timeout / 4, is_failing=is_failing)


def _without_lookup(host: str) -> tuple[Address, ...]:
    address = as_address(host)
    if address is None:
        return ()
    return (address, ipaddress.IPv6Address("::1")) if host == "localhost" else (address,)


@cache
def _listed_names(hosts_file: Path) -> frozenset[str]:
    """The C library does not find these under their absolute spelling."""
    with suppress(OSError):
        lines = hosts_file.read_text(errors="replace").lower().splitlines()
        return frozenset(name for line in lines for name in line.partition("#")[0].split()[1:])
    return frozenset()


def _raise_if_exhausted(error: OSError) -> None:
    """With no descriptor to spare, the C library reports that the name does not exist."""
    try:
        if not isinstance(error, socket.gaierror) and error.errno in EXHAUSTED:
            raise error
        socket.socket().close()
    except OSError as exhausted:
        raise LocalTrouble(exhausted.strerror) from exhausted
