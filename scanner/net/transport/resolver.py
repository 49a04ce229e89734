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
QUEUE_TIMEOUTS = 6  # for a thread to come free and answer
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
    """Looks names up with the C library, on threads.

    A name is taken as absolute unless `may_be_relative`: under a wildcard search domain, a dead one finds a stranger.
    """

    def __init__(self, timeout: float, may_be_relative: Callable[[str], bool]) -> None:
        self._timeout = timeout
        self._may_be_relative = may_be_relative
        self._threads = trio.CapacityLimiter(MAX_LOOKUPS)
        self._answers: dict[str, _Answer] = {}

    def forget(self, host: str) -> None:
        self._answers.pop(host, None)

    def peer(self, host: str) -> Peer | None:
        """What `resolve` found last."""
        if addresses := _without_lookup(host):
            return Peer(tuple(map(str, addresses)))
        return self._answers[host].peer if host in self._answers else None

    async def resolve(self, host: str) -> tuple[Address, ...]:
        """The addresses of a host, from the cache if possible. Raises a Failure if it has none."""
        if addresses := _without_lookup(host):
            return addresses
        answer = self._answers.get(host)
        if answer is None or answer.expires <= trio.current_time():
            answer = await self._look_up(host)
            self._answers[host] = answer
        if not answer.addresses:
            raise Failure(Fault.DNS, answer.problem)
        return answer.addresses

    async def look_again(self, host: str) -> Lookup:
        """How a lookup of this name ends now, whatever is in our cache."""
        try:
            answer = await self._look_up(host)
        except LocalTrouble:
            return Lookup.FAILING
        if answer.addresses:
            return Lookup.FOUND
        return Lookup.FAILING if answer.is_failing else Lookup.ABSENT

    async def look_all_again(self, hosts: Iterable[str]) -> dict[str, Lookup]:
        answers: dict[str, Lookup] = {}
        left = list(hosts)

        async def work() -> None:
            while left:
                host = left.pop()
                answers[host] = await self.look_again(host)

        async with trio.open_nursery() as nursery:
            for _ in range(min(len(left), MAX_LOOKUPS)):
                nursery.start_soon(work)
        return answers

    async def _look_up(self, host: str) -> _Answer:
        """Ask the C library. The time-out starts once a thread has taken the lookup."""
        scope = trio.CancelScope()
        name = host if self._may_be_relative(host) or host in _listed_names(HOSTS_FILE) else host + "."

        def start_the_clock() -> None:
            scope.relative_deadline = self._timeout

        def look_up() -> tuple[list[str], str]:
            trio.from_thread.run_sync(start_the_clock)
            entries = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM, flags=socket.AI_CANONNAME)
            canonical = entries[0][3] if entries else ""
            return [str(address[0]) for *_, address in entries], canonical

        problem = "the lookup timed out"
        is_failing = True
        with trio.move_on_after(QUEUE_TIMEOUTS * self._timeout) as queue, scope:
            try:
                found, canonical = await trio.to_thread.run_sync(look_up, abandon_on_cancel=True, limiter=self._threads)
                addresses = tuple(map(ipaddress.ip_address, dict.fromkeys(found)))
                peer = Peer(tuple(map(str, addresses)), canonical.lower().removesuffix(".") or None)
                return _Answer(addresses, "the name has no address", trio.current_time() + ANSWER_SECONDS, peer)
            except OSError as error:
                _raise_if_exhausted(error)
                problem = error.strerror or str(error)
                is_failing = error.errno in (socket.EAI_AGAIN, socket.EAI_FAIL)
        if queue.cancelled_caught:
            raise LocalTrouble("every lookup thread is stuck")
        # Short enough to have expired by the endpoint's second try.
        return _Answer((), problem, trio.current_time() + self._timeout / 4, is_failing=is_failing)


def _without_lookup(host: str) -> tuple[Address, ...]:
    """The addresses that a literal address or a name under localhost stands for. Empty for any other name."""
    address = as_address(host)
    if address is None:
        return ()
    return (address, ipaddress.IPv6Address("::1")) if host == "localhost" else (address,)


@cache
def _listed_names(hosts_file: Path) -> frozenset[str]:
    """The names in the hosts file, which the C library does not find under their absolute spelling."""
    with suppress(OSError):
        lines = hosts_file.read_text(errors="replace").lower().splitlines()
        return frozenset(name for line in lines for name in line.partition("#")[0].split()[1:])
    return frozenset()


def _raise_if_exhausted(error: OSError) -> None:
    """Raise LocalTrouble if we are out of descriptors, which the C library may report as a name that does not exist."""
    if not isinstance(error, socket.gaierror) and error.errno in EXHAUSTED:
        raise LocalTrouble(error.strerror) from error
    try:
        socket.socket().close()
    except OSError as exhausted:
        raise LocalTrouble(exhausted.strerror) from exhausted
