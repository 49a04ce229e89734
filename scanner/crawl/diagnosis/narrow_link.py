"""Test whether our own link made replies slow, by repeating their visits with nothing beside them."""

import logging
from collections.abc import Callable

import trio

from checks.observation.transcript import Exchange
from scanner.crawl.diagnosis.congestion import Congestion, Delay, is_slow
from scanner.crawl.diagnosis.pause import Pause
from scanner.crawl.diagnosis.pending import Crawl, PendingVisit
from scanner.crawl.diagnosis.symptoms import MIN_CLUSTER_HOSTS
from scanner.crawl.diagnosis.unsaved import UnsavedVisits

log = logging.getLogger(__name__)

VISITS_TESTED = 3  # slow visits that are repeated alone; most of them must be faster so
BACK_OFF = 4  # times as many delayed hosts before the next test, if the servers were slow by themselves
DRAIN_CHECK_SECONDS = 0.1


class LinkTest:
    """Decides on the visits that have a `delay`. `submit` hands a visit to the diagnoser."""

    def __init__(
        self,
        crawl: Crawl,
        unsaved: UnsavedVisits,
        congestion: Congestion,
        pause: Pause,
        submit: Callable[[PendingVisit], None],
    ) -> None:
        self._crawl = crawl
        self._unsaved = unsaved
        self._congestion = congestion
        self._pause = pause
        self._submit = submit
        self._delayed_hosts: set[str] = set()  # since the last test
        self._hosts_needed = MIN_CLUSTER_HOSTS

    @property
    def is_due(self) -> bool:
        return len(self._delayed_hosts) >= self._hosts_needed

    @property
    def delayed(self) -> dict[PendingVisit, Delay]:
        return {pending: pending.delay for pending in self._unsaved.visits if pending.delay}

    def note_exchange(self, pending: PendingVisit, exchange: Exchange) -> None:
        delay = self._congestion.delay_of(pending.target.host, exchange)
        if delay and pending.delay is None:
            pending.delay = delay
            if not self._congestion.is_link_narrow:
                self._delayed_hosts.add(pending.target.host)

    async def run(self) -> None:
        """Pause, and repeat slow visits one at a time. If they are faster so, our link is narrow."""
        self._pause.is_active = True
        while self._crawl.is_visiting and not (self.delayed and self._congestion.is_quiet):
            await trio.sleep(DRAIN_CHECK_SECONDS)
        if self._congestion.is_link_narrow:  # these were slow with fewer hosts beside them too
            self._unsaved.repeat(pending for pending in self.delayed if pending.was_silent)
            for pending in self.delayed:
                self._submit(await self._visit_alone(pending))
        elif capacity := await self._measure_capacity():
            log.warning("Our own link carries only about %.0f kB/s, so fewer hosts go at once.", capacity / 1000)
            self._congestion.note_narrow_link(capacity)
            self._unsaved.repeat(self.delayed)
        else:
            self._hosts_needed *= BACK_OFF
            self._accept_delays()
        self._delayed_hosts.clear()
        self._pause.is_active = False

    async def _measure_capacity(self) -> float | None:
        """The bytes a second that our link carries, or None if it is not what made these visits slow."""
        delayed = self.delayed
        # A host that sent nothing at all is most likely dead, and would take long to say so again.
        replied = [pending for pending in delayed if not pending.was_silent]
        replied.sort(key=lambda pending: (delayed[pending].came_at_once, -len(delayed[pending].exchange.body)))
        tested = replied[:VISITS_TESTED]
        faster = 0
        capacity = None
        alone: list[PendingVisit] = []
        for pending in tested:
            alone.append(await self._visit_alone(pending))
            if delayed[pending].was_caused_by_others(alone[-1].exchanges):
                faster += 1
            if faster > len(tested) / 2:
                capacity = max(delay.link_rate for delay in delayed.values())
                break
        for pending in alone:
            if capacity and any(map(is_slow, pending.exchanges)):
                pending.is_discarded = True  # it was timed before the link's own share was known
            self._submit(pending)
        return capacity

    async def _visit_alone(self, pending: PendingVisit) -> PendingVisit:
        """Make a visit again, in place of this one. The caller submits it."""
        self._unsaved.discard([pending])
        again = await self._crawl.visit(pending.repetition)
        again.delay = None
        return again

    def _accept_delays(self) -> None:
        """Put every delay down to its server."""
        for pending in self.delayed:
            pending.delay = None
            if pending in self._unsaved.deferred:
                del self._unsaved.deferred[pending]
                self._unsaved.release(pending)
