"""Tell our outage from theirs, by asking hosts that answered a moment ago."""

import logging
import math
from collections.abc import Awaitable, Callable

import trio

from checks.parse.url import Url
from scanner.net.failure import Outage

log = logging.getLogger(__name__)

MIN_WITNESSES = 3
MAX_WITNESSES = 64
CHECK_INTERVAL_SECONDS = 1.0
CONFIRMED_SECONDS = 10.0


class Watch:
    """Watches one of our own means: name lookups, or connections."""

    def __init__(self, means: str, works_for: Callable[[Url], Awaitable[bool]], patience: float) -> None:
        self._means, self._works_for, self._patience = means, works_for, patience
        self._witnesses: dict[str, Url] = {}
        self._last_success = self._last_check = self._last_outage = -math.inf
        self._checking = trio.Lock()
        self._confirmed: dict[str, float] = {}

    def note_success(self, url: Url) -> None:
        self._last_success = trio.current_time()
        self.add_witness(url)

    def add_witness(self, url: Url) -> None:
        self._witnesses[url.host] = url
        if len(self._witnesses) > MAX_WITNESSES:
            # The first half stays: the hosts at the end of a scan may all be one provider's.
            del self._witnesses[list(self._witnesses)[MAX_WITNESSES // 2]]

    async def was_ours(self, url: Url, started: float) -> bool:
        """Whether a failure may have been our own. If so, this returns only once the outage is over."""
        failed = trio.current_time()
        if self._confirmed.get(url.host, 0) > failed:  # its other endpoints need not each wait for a check
            return self._last_outage >= started
        await trio.sleep(0.05)  # in a busy scan, some other reply settles it at no cost
        async with self._checking:
            while self._last_success < failed and trio.current_time() < self._last_check + CHECK_INTERVAL_SECONDS:
                await trio.sleep(0.05)
            if self._last_success < failed:
                await self._wait_for_a_witness(url.host)
        if self._last_outage >= started:
            return True
        self._confirmed[url.host] = trio.current_time() + CONFIRMED_SECONDS
        return False

    async def _wait_for_a_witness(self, suspect: str) -> None:
        others = [url for host, url in self._witnesses.items() if host != suspect]
        if len(others) < MIN_WITNESSES or await self._any_works(others):
            return
        log.warning(
            "Paused: %s fail even for hosts that just answered. Waiting up to %d s.", self._means, self._patience
        )
        self._confirmed.clear()
        give_up = trio.current_time() + self._patience
        while not await self._any_works(others):
            if trio.current_time() > give_up:
                raise Outage(f"{self._means} kept failing for {self._patience:.0f} s")
            await trio.sleep(CHECK_INTERVAL_SECONDS)
        self._last_outage = trio.current_time()
        log.warning("Going on: %s work again.", self._means)

    async def _any_works(self, witnesses: list[Url]) -> bool:
        self._last_check = trio.current_time()
        for witness in witnesses[:: -max(1, len(witnesses) // MIN_WITNESSES)]:
            if await self._works_for(witness):
                self._last_success = trio.current_time()
                return True
        return False
