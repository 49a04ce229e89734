"""Name lookups, with their own limit and cache, so that waiting for a thread is never a host's fault."""

import ipaddress
import socket
from dataclasses import dataclass

import trio

from checks.transcript import Fault
from scanner.net.failure import EXHAUSTED, Failure, LocalTrouble
from scanner.net.guard import Address, as_address

MAX_LOOKUPS = 64
ANSWER_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class _Answer:
    addresses: tuple[Address, ...]
    problem: str
    expires: float


class Resolver:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._threads = trio.CapacityLimiter(MAX_LOOKUPS)
        self._answers: dict[str, _Answer] = {}

    def knows(self, host: str) -> bool:
        answer = self._answers.get(host)
        return as_address(host) is not None or (answer is not None and answer.expires > trio.current_time())

    def forget(self, host: str) -> None:
        self._answers.pop(host, None)

    async def resolve(self, host: str) -> tuple[Address, ...]:
        if address := as_address(host):
            return (address, ipaddress.IPv6Address("::1")) if host == "localhost" else (address,)
        answer = self._answers[host] if self.knows(host) and host in self._answers else await self._look_up(host)
        self._answers[host] = answer
        if not answer.addresses:
            raise Failure(Fault.DNS, answer.problem)
        return answer.addresses

    async def _look_up(self, host: str) -> _Answer:
        scope = trio.CancelScope()

        def start_the_clock() -> None:
            scope.relative_deadline = self._timeout

        def look_up() -> list[str]:
            trio.from_thread.run_sync(start_the_clock)
            return [str(entry[4][0]) for entry in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]

        problem = "the lookup timed out"
        with trio.move_on_after(6 * self._timeout) as queue, scope:
            try:
                found = await trio.to_thread.run_sync(look_up, abandon_on_cancel=True, limiter=self._threads)
                addresses = tuple(map(ipaddress.ip_address, dict.fromkeys(found)))
                return _Answer(addresses, "the name has no address", trio.current_time() + ANSWER_SECONDS)
            except OSError as error:
                _raise_if_exhausted(error)
                problem = error.strerror or str(error)
        if queue.cancelled_caught:
            raise LocalTrouble("every lookup thread is stuck")
        # Short enough to have expired by the endpoint's second try.
        return _Answer((), problem, trio.current_time() + self._timeout / 4)


def _raise_if_exhausted(error: OSError) -> None:
    """With no descriptor to spare, the C library reports that the name does not exist."""
    try:
        if not isinstance(error, socket.gaierror) and error.errno in EXHAUSTED:
            raise error
        socket.socket().close()
    except OSError as exhausted:
        raise LocalTrouble(exhausted.strerror) from exhausted
