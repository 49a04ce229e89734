"""A limit on the requests under way to one address, which many host names may share."""

from collections.abc import Iterable
from weakref import WeakValueDictionary

import trio

from scanner.net.conduct.gate import acquire_promptly

REQUESTS_TO_AN_ADDRESS = 16

Slots = dict[str, trio.Semaphore]  # by address: its semaphore, of which one slot is held


class AddressLimit:
    """Gives each address so many slots. The favoured host keeps its slot between requests, so it never queues."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._semaphores: WeakValueDictionary[str, trio.Semaphore] = WeakValueDictionary()
        self._favoured: str | None = None
        self._kept: Slots = {}

    def favour(self, host: str | None) -> None:
        """Favour this host in place of the last. With one slot nobody is favoured, since no other host would get it."""
        if host == self._favoured or self._limit == 1:
            return
        for semaphore in self._kept.values():
            semaphore.release()
        self._kept = {}
        self._favoured = host

    async def acquire(self, host: str, addresses: Iterable[str]) -> Slots:
        """Take a slot at each address that may be dialled; in one order, so that no two wait for each other."""
        slots: Slots = {}
        try:
            for address in sorted(addresses):
                if host == self._favoured and address in self._kept:
                    slots[address] = self._kept.pop(address)
                else:
                    slots[address] = await self._take_slot(address)
        except BaseException:
            self.release(host, slots)
            raise
        return slots

    def release(self, host: str, slots: Slots) -> None:
        for address, semaphore in slots.items():
            if host == self._favoured and address not in self._kept:
                self._kept[address] = semaphore
            else:
                semaphore.release()

    async def _take_slot(self, address: str) -> trio.Semaphore:
        semaphore = self._semaphores.get(address)
        if semaphore is None:
            semaphore = trio.Semaphore(self._limit)
            self._semaphores[address] = semaphore
        await acquire_promptly(semaphore)
        return semaphore
