"""A limit on the requests under way to one address, which many host names may share."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

import trio

from scanner.net.conduct.gate import take

REQUESTS_TO_AN_ADDRESS = 16


class Addresses:
    """The favoured host keeps its place between requests, so that the largest one never queues behind the others."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._places: WeakValueDictionary[str, trio.Semaphore] = WeakValueDictionary()
        self._favoured: str | None = None
        self._kept: dict[str, trio.Semaphore] = {}

    def favour(self, host: str | None) -> None:
        while self._kept:
            self._kept.popitem()[1].release()
        self._favoured = host if self._limit > 1 else None

    async def enter(self, host: str, addresses: Iterable[str]) -> dict[str, trio.Semaphore]:
        """Take a place at each address that may be dialled; in one order, so that no two wait for each other."""
        held: dict[str, trio.Semaphore] = {}
        try:
            for address in sorted(addresses):
                places = self._kept.pop(address, None) if host == self._favoured else None
                if places is None:
                    places = self._places.get(address) or trio.Semaphore(self._limit)
                    self._places[address] = places
                    await take(places)
                held[address] = places
        except BaseException:
            self.leave(host, held)
            raise
        return held

    def leave(self, host: str, held: dict[str, trio.Semaphore]) -> None:
        for address, places in held.items():
            if host == self._favoured and address not in self._kept:
                self._kept[address] = places
            else:
                places.release()
