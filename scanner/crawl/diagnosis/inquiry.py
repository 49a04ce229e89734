"""Was that them or us? No visit is saved until that is known.

An exchange that our own side could have caused is a doubt, and holds its visit back. Mostly the next server to speak in
its own voice closes it, at no cost. When doubts of one kind gather, two questions are put: does a host that worked
still work, and does a host that failed still fail? If the trouble is ours, the crawl waits for it to pass and repeats
what it touched. Verdicts that need more of the crawl (dead names, lost routes, certificate dates, bans, slow replies
on a busy link) are deferred.
"""

import logging
import math
import operator
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import Protocol

import trio
from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from checks.access.classify import Access
from checks.access.http_hints import is_throttled
from checks.access.network_path import is_from_server, is_silence, kind_of, symptom_of
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from scanner.crawl.diagnosis.brake import Brake
from scanner.crawl.diagnosis.clock import STALL_SECONDS, Clock
from scanner.crawl.diagnosis.congestion import Congestion, Delay, is_slow
from scanner.crawl.diagnosis.doubts import FIRST_HOSTS, Doubt, DoubtGroup, Pending, was_turned_away
from scanner.crawl.diagnosis.poll import Poll
from scanner.crawl.diagnosis.routes import Routes
from scanner.crawl.diagnosis.witnesses import Witnesses, can_be_repeated
from scanner.crawl.jobs import Due
from scanner.formats.listings import Target
from scanner.net.failure import Outage
from scanner.net.network import Network
from scanner.net.transport.resolver import Lookup
from scanner.scan.baseline import Outcome

log = logging.getLogger(__name__)

MAX_REPEATS, UNPROVEN_REPEATS = 4, 2  # of one visit; the second where no witness has failed
MIN_SILENT_HOSTS, MIN_ALIKE_HOSTS = 10, 20  # for a failure, or a reply, on most hosts to be ours with no witness
HOPELESS_HOSTS = 200  # in doubt, with no witness: the rest are not tried
MIN_FAILING_NAMES, MIN_DEAD_NAMES, DEAD_NAMES_SHARE = 3, 5, 0.25
MIN_EARLY_CERTIFICATES = 2  # domains; authorities date certificates back, so hardly any is not yet valid
UNPROVEN_SECONDS = 20.0  # of --patience, for trouble that no witness confirms
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 15.0
LINK_TESTS = 3  # slow visits that are repeated alone; most of them must be faster so
DRAIN_CHECK_SECONDS = 0.1
MAX_HELD_BYTES = 64 * 2**20


class Crawl(Protocol):
    """What the inquiry needs of the crawler. A visit that is neither accepted nor repeated ends as `not_probed`."""

    @property
    def is_visiting(self) -> bool: ...
    def accept(self, pending: Pending) -> None: ...
    def repeat(self, pending: Pending) -> None: ...
    def try_next_host(self) -> None: ...
    def take_from_queue(self, target: Target) -> Due | None: ...
    async def visit(self, due: Due) -> Pending: ...


class Inquiry:
    def __init__(
        self,
        network: Network,
        targets: Collection[Target],
        last_scan: Collection[Outcome],
        crawl: Crawl,
        *,
        may_brake: bool,
    ) -> None:
        self.witnesses, self.clock, self.congestion = Witnesses(network), Clock(), Congestion(network.link)
        self.causes: list[str] = []  # why some visits were dropped
        self._network, self._crawl, self._may_brake = network, crawl, may_brake
        self._brake, self._has_braked = Brake(targets, last_scan), False
        self._poll = Poll(self._brake, self.witnesses, self._visit_early)
        self._routes = Routes(network, last_scan)
        self._groups: dict[str, DoubtGroup] = {}
        self._held: dict[Pending, None] = {}  # by an open doubt
        self._deferred: dict[Pending, None] = {}  # until more of the crawl is known
        self._hosts: set[str] = set()
        self._delayed_hosts: set[str] = set()  # since the link was last tested
        self._delayed_hosts_needed = FIRST_HOSTS
        self._has_other_hosts = len({target.host for target in targets}) > 1  # or nobody could bear witness
        self._is_waiting = False
        self._troubled_until = self._newest_voice = -math.inf

    @property
    def is_paused(self) -> bool:
        """Whether no visit may start."""
        return self._is_waiting or self._must_test_link or self._must_test_refusals

    @property
    def _must_test_link(self) -> bool:
        return len(self._delayed_hosts) >= self._delayed_hosts_needed

    @property
    def _must_test_refusals(self) -> bool:
        return self._may_brake and (self._brake.has_surge or self._brake.losses is not None)

    @property
    def is_settled(self) -> bool:
        return not (self._held or self._deferred)

    # What the crawl reports

    def recall(self, target: Target, seen: Observation) -> None:
        """A visit that an earlier run saved."""
        exchanges = seen.transcript.exchanges
        self._routes.note(exchanges)
        if exchanges:
            self._brake.note(target, is_turned_away=was_turned_away(seen))
            self._brake.end_surge()
        if any(map(is_from_server, exchanges)):
            self._hosts.add(target.host)
            self._add_witness(target, exchanges[0])

    def note_exchange(self, pending: Pending, exchange: Exchange, dialled: float) -> None:
        if pending.opening is None or is_throttled(pending.opening):
            pending.opening = exchange
        if (delay := self.congestion.delay_of(pending.target.host, exchange)) and pending.delay is None:
            pending.delay = delay
            if not self.congestion.is_proven:
                self._delayed_hosts.add(pending.target.host)
        if is_from_server(exchange):
            pending.had_own_voice = True
            self.clock.note_date(pending.target.domain, exchange)
            self._vouch(dialled, exchange.url.partition(":")[0])
        elif self._has_other_hosts and (kind := symptom_of(exchange)):
            pending.open_doubts, pending.had_doubts = pending.open_doubts + 1, True
            self._groups.setdefault(kind, DoubtGroup(kind)).add(Doubt(pending, exchange, dialled))

    def submit(self, pending: Pending) -> None:
        pending.ended = trio.current_time()
        if pending.had_doubts or pending.had_own_voice:
            self._hosts.add(pending.target.host)
        if pending.had_own_voice and is_from_server(pending.exchanges[0]):
            self._add_witness(pending.target, pending.exchanges[0])
        self._routes.note(pending.exchanges)
        self._held[pending] = None
        met_our_trouble = pending.is_spoilt or (pending.had_doubts and pending.started < self._troubled_until)
        met_our_link = pending.delay and self.congestion.is_proven and not pending.due.repeats
        if met_our_trouble or met_our_link or self._was_stalled(pending):
            self._repeat([pending])
            return
        if pending.visit.requests:
            self._brake.note(pending.target, is_turned_away=pending.is_turned_away)
        if pending.visit.final and pending.seen.access is Access.BLOCKED:
            self._brake.note_blocked(pending.target)
        if not pending.open_doubts:
            self._release(pending)

    def review(self, *, is_idle: bool, is_over: bool) -> Callable[[], Awaitable[None]] | None:
        """Call it often, but not while the work that it last returned is under way. That work may raise Outage."""
        if self._must_test_refusals:
            return self._test_refusals
        if self._must_test_link:
            return self._test_link
        now = trio.current_time()
        is_full = sum(pending.size for pending in (*self._held, *self._deferred)) > MAX_HELD_BYTES
        for pending in [pending for pending in self._deferred if pending.is_turned_away]:
            if is_full or not self._brake.may_yet_count(pending.target):
                self._accept(pending)
        open_ = [group for group in self._groups.values() if group.doubts]
        gathered = [group for group in open_ if group.has_gathered]
        in_question = {doubt.pending for group in gathered for doubt in group.doubts}
        for pending in [pending for pending in self._held if not (pending.visit.final or pending in in_question)]:
            if is_idle or now > pending.ended + self._network.conduct.timeout / 2:
                self._release(pending)  # its later try is due, and is a second opinion
        is_hopeless = not self.witnesses and len({pending.target.host for pending in self._held}) >= HOPELESS_HOSTS
        if self._held and (is_full or is_hopeless or is_over or (is_idle and gathered)):
            return partial(self._inquire, open_, must_decide=True, is_hopeless=is_hopeless)
        if ripe := [group for group in gathered if now >= group.not_before]:
            return partial(self._inquire, ripe)
        if not (self._deferred and (is_over or is_full)):
            return None
        return self._test_link if self._delayed else self._close

    def _add_witness(self, target: Target, opening: Exchange) -> None:
        self.witnesses.add(target, opening)
        self._poll.note_answer(target, opening)

    # Doubts

    def _vouch(self, dialled: float, scheme: str) -> None:
        """A connection that was open already says nothing of new ones, and plain HTTP nothing of TLS."""
        self._newest_voice = max(self._newest_voice, dialled)
        for group in self._groups.values():
            if group.doubts:
                vouched = [
                    doubt
                    for doubt in group.doubts
                    if not doubt.is_vouched and doubt.dialled <= dialled and doubt.scheme == scheme
                ]
                for doubt in vouched:
                    doubt.is_vouched = True
                if not group.has_gathered:
                    self._dismiss(group, vouched)

    def _dismiss(self, group: DoubtGroup, doubts: Iterable[Doubt]) -> None:
        dismissed = set(doubts)
        closed = [doubt for doubt in group.doubts if doubt in dismissed]
        left = [doubt for doubt in group.doubts if doubt not in dismissed]
        group.doubts, group.has_gathered = left, group.has_gathered and bool(left)
        for doubt in closed:
            doubt.pending.open_doubts -= 1
            if not doubt.pending.open_doubts and doubt.pending in self._held:
                self._release(doubt.pending)

    async def _inquire(self, groups: list[DoubtGroup], *, must_decide: bool = False, is_hopeless: bool = False) -> None:
        questioned = {group: list(group.doubts) for group in groups}
        unvouched = [doubt for doubts in questioned.values() for doubt in doubts if not doubt.is_vouched]
        failing = {doubt.pending.target.host for doubt in unvouched}
        scheme = "https" if any(doubt.scheme == "https" for doubt in unvouched) else "http"
        is_sound = await self.witnesses.vouch(failing, scheme) if _calls_for_a_witness(unvouched) else True
        if is_sound is False:

            async def works_again() -> bool:
                return bool(await self.witnesses.vouch(failing, scheme, most=1))

            kind = max(questioned, key=lambda group: len(questioned[group])).kind
            cause = f"hosts that had just answered failed too, while others gave {kind}"
            await self._pause_until(f"{cause}: our network may be down, or behind a portal or filter", works_again)
            return
        for group, doubts in questioned.items():
            is_decidable = is_sound or must_decide or any(doubt.is_vouched for doubt in doubts)
            untested = [
                doubt
                for doubt in doubts
                if doubt.pending.due.attempt == 1 and doubt.pending.due.repeats < UNPROVEN_REPEATS
            ]
            if is_decidable and group.has_gathered and await self._has_passed(untested):
                self._repeat(doubt.pending for doubt in group.doubts)
            elif is_sound is None and must_decide and (failure := self._common_failure(group)):
                seconds = math.inf if is_hopeless else UNPROVEN_SECONDS
                await self._pause_until(failure, partial(self._has_passed, doubts), seconds)
                return
            else:
                if group.has_gathered:
                    group.note_theirs(trio.current_time())
                self._dismiss(group, (doubt for doubt in doubts if is_sound or must_decide or doubt.is_vouched))

    async def _has_passed(self, doubts: list[Doubt]) -> bool:
        """Whether a host that failed now answers otherwise. Each call asks the next one."""
        doubt = next((doubt for doubt in doubts if doubt.is_opening and can_be_repeated(doubt.exchange)), None)
        if doubt is None:  # they came in the middle of visits, where no request can be repeated alone
            midway = [each.pending for each in doubts if each.is_sudden]
            return len({pending.target.domain for pending in midway if not pending.due.repeats}) >= FIRST_HOSTS
        doubts.append(doubts.pop(doubts.index(doubt)))
        reply = await self.witnesses.repeat(doubt.pending.target)
        return reply is not None and reply.status is not None and kind_of(reply) != kind_of(doubt.exchange)

    def _common_failure(self, group: DoubtGroup) -> str | None:
        """With no witness, only the numbers can show that it is we. Every kind of silence counts as one."""
        if not (self._may_brake and group.doubts):
            return None
        is_silent = is_silence(group.doubts[0].exchange)
        everywhere = (doubt for each in self._groups.values() for doubt in each.doubts if is_silence(doubt.exchange))
        hosts = {doubt.pending.target.host for doubt in (everywhere if is_silent else group.doubts)}
        if len(hosts) < (MIN_SILENT_HOSTS if is_silent else MIN_ALIKE_HOSTS) or len(hosts) <= len(self._hosts) / 2:
            return None
        share = f"{len(hosts)} of {len(self._hosts)} hosts"
        if is_silent:
            return f"{share} could not be reached ({group.kind}): our network, resolver, proxy or clock may be at fault"
        return f"{share} all gave {group.kind}: a captive portal or a filter may be answering"

    def _was_stalled(self, pending: Pending) -> bool:
        """While we were suspended, a reply waited for us and not we for it."""
        if (
            not self.clock.stalled_since(pending.started)
            or pending.visit.error
            or pending.due.repeats >= UNPROVEN_REPEATS
        ):
            return False
        return any(exchange.fault or exchange.elapsed_ms >= STALL_SECONDS * 1000 for exchange in pending.exchanges)

    # Waiting

    async def _pause_until(
        self,
        cause: str,
        is_over: Callable[[], Awaitable[bool]],
        seconds: float = math.inf,
        *,
        try_new_hosts: bool = True,
    ) -> None:
        """Pause the crawl until the trouble is over, and then repeat what it touched."""
        seconds, began = min(seconds, self._network.conduct.patience), trio.current_time()
        log.warning("Paused for up to %.0f s: %s.", seconds, cause)
        self._is_waiting = True

        async def is_clear() -> bool:
            if try_new_hosts:  # the witnesses may all be one provider's, and be down together
                self._crawl.try_next_host()
            return await is_over() or (try_new_hosts and self._newest_voice > began)

        if not await _wait_until(is_clear, seconds):
            raise Outage(cause)
        log.warning("Going on: it is over.")
        self._troubled_until, self._is_waiting = trio.current_time(), False
        self._repeat([*self._held, *(pending for pending in self._deferred if pending.is_turned_away)])
        self._repeat(doubt.pending for group in self._groups.values() for doubt in group.doubts)
        self._brake.end_surge()

    # Bans

    async def _test_refusals(self) -> None:
        """Stop if we are widely refused. Once, the refusals get a while to pass, in case a filter of ours sent them."""
        self._is_waiting = True
        cause = self._brake.losses or await self._poll.take()
        refused = [pending for pending in (*self._held, *self._deferred) if pending.is_turned_away]
        banned = [pending for pending in refused if pending.seen.reason == "bot_filter"]
        doubts = [Doubt(each, each.opening, 0) for each in banned if each.opening and can_be_repeated(each.opening)]
        if cause is None:
            if doubts and await self._has_passed(doubts):
                self._repeat(pending for pending in refused if pending.due.repeats < UNPROVEN_REPEATS)
            self._brake.end_surge()
            self._is_waiting = False
        elif self._has_braked or not doubts:
            raise Outage(cause)
        else:
            self._has_braked = True
            await self._pause_until(cause, partial(self._has_passed, doubts), UNPROVEN_SECONDS, try_new_hosts=False)

    async def _visit_early(self, target: Target) -> None:
        if due := self._crawl.take_from_queue(target):
            self.submit(await self._crawl.visit(due))

    # A narrow link

    @property
    def _delayed(self) -> dict[Pending, Delay]:
        return {each: each.delay for each in (*self._held, *self._deferred) if each.delay}

    async def _test_link(self) -> None:
        """Repeat slow visits one at a time, with nothing beside them. If they are faster so, our link is narrow."""
        self._is_waiting = True
        while self._crawl.is_visiting and not (self._delayed and self.congestion.is_quiet):
            await trio.sleep(DRAIN_CHECK_SECONDS)
        if self.congestion.is_proven:  # these were slow in a smaller crowd too
            self._repeat(pending for pending in self._delayed if pending.was_silent)
            for pending in self._delayed:
                self.submit(await self._visit_alone(pending))
        elif capacity := await self._narrow_capacity():
            log.warning("Our own link carries only about %.0f kB/s, so fewer hosts go at once.", capacity / 1000)
            self.congestion.note_narrow(capacity)
            self._repeat(self._delayed)
        else:
            self._delayed_hosts_needed *= 4
            for pending in self._delayed:
                pending.delay = None
                if pending in self._deferred:
                    del self._deferred[pending]
                    self._release(pending)
        self._delayed_hosts.clear()
        self._is_waiting = False

    async def _narrow_capacity(self) -> float | None:
        """The bytes a second that our link carries, if it is what made these visits slow."""
        delayed = self._delayed
        # A host that sent nothing at all is most likely dead, and would take long to say so again.
        heard = [pending for pending in delayed if not pending.was_silent]
        tested = sorted(
            heard, key=lambda pending: (delayed[pending].came_at_once, -len(delayed[pending].exchange.body))
        )[:LINK_TESTS]
        faster, capacity = 0, None
        alone: list[Pending] = []
        for pending in tested:
            alone.append(await self._visit_alone(pending))
            if delayed[pending].was_the_crowds(alone[-1].exchanges):
                faster += 1
            if faster > len(tested) / 2:
                capacity = max(delay.link_rate for delay in delayed.values())
                break
        for pending in alone:
            if capacity and any(map(is_slow, pending.exchanges)):
                pending.is_spoilt = True  # it was timed before the link's own share was known
            self.submit(pending)
        return capacity

    async def _visit_alone(self, pending: Pending) -> Pending:
        """Make a visit again, in place of this one. The caller submits it."""
        self._withdraw([pending])
        again = await self._crawl.visit(pending.next_try)
        again.delay = None
        return again

    # The end of the crawl

    async def _close(self) -> None:
        visits = list(self._deferred)
        if found := await self._names_found({name for pending in visits for name in pending.unresolved}):
            self._repeat(pending for pending in visits if pending.unresolved & found)
            return
        restored, unrouted = await self._routes.examine(visits)
        self._repeat(restored)
        for pending in unrouted:
            self._drop(pending, "there is no route from here to networks that answered before")
        early = {pending.target.domain for pending in visits if pending.seen.answerer.tls_failure == "not_yet_valid"}
        is_ours = {
            "not_yet_valid": len(early) >= MIN_EARLY_CERTIFICATES or self.clock.lead < 0,
            "expired": self.clock.lead > 0,
        }
        for pending in visits:
            if is_ours.get(failure := pending.seen.answerer.tls_failure or ""):
                self._drop(pending, f"this machine's clock seems wrong: certificates are {failure.replace('_', ' ')}")
            elif pending in self._deferred:
                self._accept(pending)

    async def _names_found(self, names: set[str]) -> set[str]:
        """A resolver that is down still answers from its cache, so a witness's name proves nothing."""
        answers: dict[str, Lookup] = {}

        async def any_is_found() -> bool:
            answers.update(await self._network.resolver.look_all_again(names))
            return Lookup.FOUND in answers.values()

        async def works_again() -> bool:
            return await self.witnesses.can_look_up() or await any_is_found()

        if not await any_is_found():
            failing = sum(answer is Lookup.FAILING for answer in answers.values())
            if failing >= MIN_FAILING_NAMES and not await self.witnesses.can_look_up():
                await self._pause_until("our resolver fails for every name that it has not cached", works_again)
                await any_is_found()
            elif len(names) >= max(MIN_DEAD_NAMES, DEAD_NAMES_SHARE * len(self._hosts)):
                await _wait_until(any_is_found, min(UNPROVEN_SECONDS, self._network.conduct.patience))
        return {name for name, answer in answers.items() if answer is Lookup.FOUND}

    # Outcomes

    def _release(self, pending: Pending) -> None:
        self._held.pop(pending, None)
        is_dated = pending.seen.answerer.tls_failure in ("not_yet_valid", "expired")
        is_unreached = pending.unresolved or self._routes.lost_subnet(pending)
        if pending.visit.final and pending.seen.reason == "scanner_outage":
            self._drop(pending, "our own network asked for a sign-in (HTTP 511 or 407)")
        elif pending.delay or (pending.visit.final and (is_unreached or is_dated or pending.is_turned_away)):
            self._deferred[pending] = None
        else:
            self._accept(pending)

    def _accept(self, pending: Pending) -> None:
        self._deferred.pop(pending, None)
        if pending.had_own_voice:
            self._add_witness(pending.target, pending.exchanges[0])
        self._crawl.accept(pending)

    def _drop(self, pending: Pending, cause: str) -> None:
        self._deferred.pop(pending, None)
        if cause not in self.causes:
            self.causes.append(cause)

    def _repeat(self, visits: Iterable[Pending]) -> None:
        """Queue these again. One that is under way is repeated when it ends; one that was let go has its later try."""
        for pending in self._withdraw(visits):
            if pending.due.repeats < MAX_REPEATS:
                self._crawl.repeat(pending)
            else:
                self._drop(pending, "our own side failed each time that they were tried")

    def _withdraw(self, visits: Iterable[Pending]) -> list[Pending]:
        """Discard these visits, and what they taught us. Return those that had ended and were not yet saved."""
        spoilt = dict.fromkeys(visits)
        unsaved = [pending for pending in spoilt if pending in self._held or pending in self._deferred]
        for pending in spoilt:
            pending.is_spoilt = True
            self._held.pop(pending, None)
            self._deferred.pop(pending, None)
        for group in self._groups.values():
            self._dismiss(group, (doubt for doubt in group.doubts if doubt.pending in spoilt))
        for pending in unsaved:
            self._network.forget([pending.target.url, *(exchange.url for exchange in pending.exchanges)])
            self._brake.forget(pending.target)
        return unsaved


def _calls_for_a_witness(doubts: list[Doubt]) -> bool:
    """A lone failure is accepted, unless a server that had been answering ended in it."""
    endpoints = {doubt.pending.target for doubt in doubts}
    return len(endpoints) > 1 or any(doubt.is_sudden for doubt in doubts)


async def _wait_until(is_over: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    """Ask after ever longer pauses, and a last time when `seconds` have passed. Return whether it is over."""
    if seconds <= 0:
        return False
    give_up = trio.current_time() + seconds
    backoff = wait_exponential(FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, exp_base=1.5)
    retrying = AsyncRetrying(
        sleep=trio.sleep,
        retry=retry_if_result(operator.not_),
        wait=lambda state: max(0.0, min(backoff(state), give_up - trio.current_time())),
        stop=lambda _: trio.current_time() >= give_up,
        retry_error_callback=lambda _: False,
    )
    await trio.sleep(min(FIRST_PAUSE_SECONDS, seconds))  # the trouble was seen just now
    return await retrying(is_over)
