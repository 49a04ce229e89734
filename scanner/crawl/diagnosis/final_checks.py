"""At the end of the crawl, test our resolver, routes and clock against the visits that they could have spoilt."""

from collections.abc import Collection

from scanner.crawl.diagnosis.clock import Clock
from scanner.crawl.diagnosis.controls import ControlHosts
from scanner.crawl.diagnosis.pause import UNCONFIRMED_SECONDS, Pause, wait_until
from scanner.crawl.diagnosis.pending import PendingVisit
from scanner.crawl.diagnosis.routes import Routes
from scanner.crawl.diagnosis.unsaved import UnsavedVisits
from scanner.net.network import Network
from scanner.net.transport.resolver import Lookup

MIN_FAILING_NAMES = 3  # that get no answer at all, before the resolver is tested
# If this many names are dead, and this share of all, they get a while to come back.
MIN_DEAD_NAMES = 5
DEAD_NAMES_SHARE = 0.25
MIN_EARLY_CERTIFICATES = 2  # domains; authorities date certificates back, so hardly any is not yet valid


class FinalChecks:
    """Decides on the deferred visits. `tried_hosts` is a live view of the hosts that have replied or failed so far."""

    def __init__(
        self,
        network: Network,
        unsaved: UnsavedVisits,
        controls: ControlHosts,
        routes: Routes,
        clock: Clock,
        pause: Pause,
        tried_hosts: Collection[str],
    ) -> None:
        self._network = network
        self._unsaved = unsaved
        self._controls = controls
        self._routes = routes
        self._clock = clock
        self._pause = pause
        self._tried_hosts = tried_hosts

    async def run(self) -> None:
        """Repeat, drop or accept the deferred visits. If a dead name has come back, the others wait for another run."""
        visits = list(self._unsaved.deferred)
        found = await self._look_up_again({name for pending in visits for name in pending.unresolved})
        if found:
            self._unsaved.repeat(pending for pending in visits if pending.unresolved & found)
            return
        restored, unrouted = await self._routes.examine(visits)
        self._unsaved.repeat(restored)
        for pending in unrouted:
            self._unsaved.drop(pending, "there is no route from here to networks that answered before")
        from_our_clock = self._failures_from_our_clock(visits)
        for pending in visits:
            failure = pending.seen.answerer.tls_failure
            if failure and failure in from_our_clock:
                cause = f"this machine's clock seems wrong: certificates are {failure.replace('_', ' ')}"
                self._unsaved.drop(pending, cause)
            elif pending in self._unsaved.deferred:
                self._unsaved.accept(pending)

    def _failures_from_our_clock(self, visits: list[PendingVisit]) -> set[str]:
        """The kinds of TLS failure that a wrong clock of ours explains."""
        early = {pending.target.domain for pending in visits if pending.seen.answerer.tls_failure == "not_yet_valid"}
        failures = set()
        if len(early) >= MIN_EARLY_CERTIFICATES or self._clock.lead < 0:
            failures.add("not_yet_valid")
        if self._clock.lead > 0:
            failures.add("expired")
        return failures

    async def _look_up_again(self, names: set[str]) -> set[str]:
        """Look these dead names up again, and return those that resolve now. If our resolver fails, wait for it."""
        answers: dict[str, Lookup] = {}

        async def any_is_found() -> bool:
            answers.update(await self._network.resolver.look_all_again(names))
            return Lookup.FOUND in answers.values()

        async def works_again() -> bool:
            return await self._controls.can_look_up() or await any_is_found()

        if not await any_is_found():
            failing = sum(answer is Lookup.FAILING for answer in answers.values())
            if failing >= MIN_FAILING_NAMES and not await self._controls.can_look_up():
                await self._pause.until("our resolver fails for every name that it has not cached", works_again)
                await any_is_found()
            elif len(names) >= max(MIN_DEAD_NAMES, DEAD_NAMES_SHARE * len(self._tried_hosts)):
                await wait_until(any_is_found, min(UNCONFIRMED_SECONDS, self._network.conduct.patience))
        return {name for name, answer in answers.items() if answer is Lookup.FOUND}
