"""Was that them or us? No visit is saved until that is known.

An exchange that our own side could have caused is a sign, and holds its visit back. Mostly the next server to speak in
its own voice closes it, at no cost. When signs of one kind gather, two questions are put: does a host that worked
still work, and does a host that failed still fail? If the trouble is ours, the crawl waits for it to pass and repeats
what it touched. Verdicts that only the whole crawl can judge (dead names, certificate dates, bans) wait longer.
"""

import logging
import math
from collections.abc import Awaitable, Callable, Collection, Iterable
from functools import partial
from typing import Protocol

import trio

from checks.observe import Observation
from checks.symptoms import is_alarming, is_own_voice, is_silence, kind_of, symptom_of
from checks.transcript import Exchange
from scanner.crawl.brake import Brake
from scanner.crawl.cases import FIRST_HOSTS, Case, Sign, Symptom
from scanner.crawl.clock import STALL_SECONDS, Clock
from scanner.crawl.witnesses import Witnesses, can_be_repeated
from scanner.formats.listings import Target
from scanner.net.failure import Outage
from scanner.net.network import Network
from scanner.net.resolver import Lookup

log = logging.getLogger(__name__)

MAX_REPEATS, UNPROVEN_REPEATS = 4, 2  # of one visit; the second where no witness has failed
MIN_SILENT_HOSTS, MIN_ALIKE_HOSTS = 10, 20  # for a failure, or a reply, on most hosts to be ours with no witness
HOPELESS_HOSTS = 200  # in doubt, with no witness: the rest are not tried
MIN_FAILING_NAMES, MIN_DEAD_NAMES, DEAD_NAMES_SHARE = 3, 5, 0.25
MIN_EARLY_CERTIFICATES = 2  # domains; authorities date certificates back, so hardly any is not yet valid
UNPROVEN_SECONDS = 20.0  # of --patience, for trouble that no witness confirms
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 15.0
MAX_HELD_BYTES = 64 * 2**20


class Court(Protocol):
    """What becomes of a case. One that gets none of these stays due, and ends as `not_probed`."""

    def believe(self, case: Case) -> None: ...
    def repeat(self, case: Case) -> None: ...
    def send_scout(self) -> None: ...


class Inquiry:
    def __init__(self, network: Network, targets: Collection[Target], court: Court, *, may_brake: bool) -> None:
        self.witnesses, self.clock = Witnesses(network), Clock()
        self.is_paused = False
        self.causes: list[str] = []  # why some cases were dropped
        self._network, self._court, self._may_brake = network, court, may_brake
        self._brake, self._has_braked = Brake(targets), False
        self._symptoms: dict[str, Symptom] = {}
        self._held: dict[Case, None] = {}  # by an open sign
        self._parked: dict[Case, None] = {}  # until more of the crawl is known
        self._hosts: set[str] = set()
        self._has_other_hosts = len({target.host for target in targets}) > 1  # or nobody could bear witness
        self._troubled_until = self._newest_voice = -math.inf

    @property
    def is_settled(self) -> bool:
        return not (self._held or self._parked)

    # What the crawl reports

    def recall(self, target: Target, seen: Observation) -> None:
        """A visit that an earlier run saved."""
        exchanges = seen.transcript.exchanges
        if any(map(is_own_voice, exchanges)):
            self._hosts.add(target.host)
            self.witnesses.add(target, exchanges[0])

    def hear(self, case: Case, exchange: Exchange, dialled: float) -> None:
        if is_own_voice(exchange):
            case.had_own_voice = True
            self.clock.note_date(case.target.domain, exchange)
            self._vouch(dialled, exchange.url.partition(":")[0])
        elif self._has_other_hosts and (kind := symptom_of(exchange)):
            case.open_signs, case.had_signs = case.open_signs + 1, True
            self._symptoms.setdefault(kind, Symptom(kind)).add(Sign(case, exchange, dialled))

    def submit(self, case: Case) -> None:
        case.ended = trio.current_time()
        if case.had_signs or case.had_own_voice:
            self._hosts.add(case.target.host)
        if case.had_own_voice and is_own_voice(case.exchanges[0]):
            self.witnesses.add(case.target, case.exchanges[0])
        self._held[case] = None
        if case.is_spoilt or (case.had_signs and case.started < self._troubled_until) or self._was_stalled(case):
            self._repeat([case])
            return
        if case.due.attempt == 1 and case.visit.requests:
            self._brake.note(case.target, case.is_turned_away)
            self.is_paused |= self._surge() is not None
        if not case.open_signs:
            self._release(case)

    def review(self, *, is_idle: bool, is_over: bool) -> Callable[[], Awaitable[None]] | None:
        """Call it often, but not while the work that it last returned is under way. That work may raise Outage."""
        if surge := self._surge():
            return partial(self._stand_still, surge)
        now, is_full = trio.current_time(), sum(case.size for case in (*self._held, *self._parked)) > MAX_HELD_BYTES
        for case in [case for case in self._parked if case.is_turned_away]:
            if is_full or not self._brake.remembers(case.target):
                self._believe(case)
        open_ = [symptom for symptom in self._symptoms.values() if symptom.signs]
        gathered = [symptom for symptom in open_ if symptom.has_gathered]
        in_question = {sign.case for symptom in gathered for sign in symptom.signs}
        for case in [case for case in self._held if not (case.visit.final or case in in_question)]:
            if is_idle or now > case.ended + self._network.conduct.timeout / 2:
                self._release(case)  # its later try is due, and is a second opinion
        is_hopeless = not self.witnesses and len({case.target.host for case in self._held}) >= HOPELESS_HOSTS
        if self._held and (is_full or is_hopeless or is_over or (is_idle and gathered)):
            return partial(self._inquire, open_, must_decide=True, is_hopeless=is_hopeless)
        if ripe := [symptom for symptom in gathered if now >= symptom.not_before]:
            return partial(self._inquire, ripe)
        return self._close if self._parked and (is_over or is_full) else None

    # Signs

    def _vouch(self, dialled: float, scheme: str) -> None:
        """A connection that was open already says nothing of new ones, and plain HTTP nothing of TLS."""
        self._newest_voice = max(self._newest_voice, dialled)
        for symptom in self._symptoms.values():
            if symptom.signs:
                vouched = [s for s in symptom.signs if not s.is_vouched and s.dialled <= dialled and s.scheme == scheme]
                for sign in vouched:
                    sign.is_vouched = True
                if not symptom.has_gathered:
                    self._dismiss(symptom, vouched)

    def _dismiss(self, symptom: Symptom, signs: Iterable[Sign]) -> None:
        dismissed = set(signs)
        closed, left = ([s for s in symptom.signs if (s in dismissed) is wanted] for wanted in (True, False))
        symptom.signs, symptom.has_gathered = left, symptom.has_gathered and bool(left)
        for sign in closed:
            sign.case.open_signs -= 1
            if not sign.case.open_signs and sign.case in self._held:
                self._release(sign.case)

    async def _inquire(self, symptoms: list[Symptom], *, must_decide: bool = False, is_hopeless: bool = False) -> None:
        charges = {symptom: list(symptom.signs) for symptom in symptoms}
        unvouched = [sign for signs in charges.values() for sign in signs if not sign.is_vouched]
        accused = {sign.case.target.host for sign in unvouched}
        scheme = "https" if any(sign.scheme == "https" for sign in unvouched) else "http"
        is_sound = await self.witnesses.vouch(accused, scheme) if _calls_for_a_witness(unvouched) else True
        if is_sound is False:

            async def works_again() -> bool:
                return bool(await self.witnesses.vouch(accused, scheme, most=1))

            kind = max(charges, key=lambda symptom: len(charges[symptom])).kind
            cause = f"hosts that had just answered failed too, while others gave {kind}"
            await self._sit_out(f"{cause}: our network may be down, or behind a portal or filter", works_again)
            return
        for symptom, signs in charges.items():
            is_decidable = is_sound or must_decide or any(sign.is_vouched for sign in signs)
            untested = [
                sign for sign in signs if sign.case.due.attempt == 1 and sign.case.due.repeats < UNPROVEN_REPEATS
            ]
            if is_decidable and symptom.has_gathered and await self._has_passed(untested):
                self._repeat(sign.case for sign in symptom.signs)
            elif is_sound is None and must_decide and (blanket := self._blanket(symptom)):
                seconds = math.inf if is_hopeless else UNPROVEN_SECONDS
                await self._sit_out(blanket, partial(self._has_passed, signs), seconds)
                return
            else:
                if symptom.has_gathered:
                    symptom.note_theirs(trio.current_time())
                self._dismiss(symptom, (sign for sign in signs if is_sound or must_decide or sign.is_vouched))

    async def _has_passed(self, signs: list[Sign]) -> bool:
        """Whether a host that failed now answers otherwise. Each call asks the next one."""
        sign = next((sign for sign in signs if can_be_repeated(sign.exchange)), None)
        if sign is None:  # they came in the middle of visits, where no request can be repeated alone
            midway = (s for s in signs if s.case.had_own_voice and s.exchange.sent and not s.case.due.repeats)
            return len({each.case.target.domain for each in midway if is_alarming(each.exchange)}) >= FIRST_HOSTS
        signs.append(signs.pop(signs.index(sign)))
        reply = await self.witnesses.repeat(sign.case.target)
        return reply is not None and reply.status is not None and kind_of(reply) != kind_of(sign.exchange)

    def _blanket(self, symptom: Symptom) -> str | None:
        """With no witness, only the numbers can show that it is we. Every kind of silence counts as one."""
        if not (self._may_brake and symptom.signs):
            return None
        is_silent = is_silence(symptom.signs[0].exchange)
        everywhere = (sign for each in self._symptoms.values() for sign in each.signs if is_silence(sign.exchange))
        hosts = {sign.case.target.host for sign in (everywhere if is_silent else symptom.signs)}
        if len(hosts) < (MIN_SILENT_HOSTS if is_silent else MIN_ALIKE_HOSTS) or len(hosts) <= len(self._hosts) / 2:
            return None
        what = f"could not be reached ({symptom.kind})" if is_silent else f"all gave {symptom.kind}"
        likely = (
            "our network, resolver, proxy or clock may be at fault" if is_silent else "a captive portal or a filter"
        )
        return f"{len(hosts)} of {len(self._hosts)} hosts {what}: {likely}" + " may be answering" * (not is_silent)

    def _was_stalled(self, case: Case) -> bool:
        """While we were suspended, a reply waited for us and not we for it."""
        if not self.clock.stalled_since(case.started) or case.visit.error or case.due.repeats >= UNPROVEN_REPEATS:
            return False
        return any(exchange.fault or exchange.elapsed_ms >= STALL_SECONDS * 1000 for exchange in case.exchanges)

    # Waiting

    async def _sit_out(
        self, cause: str, is_over: Callable[[], Awaitable[bool]], seconds: float = math.inf, *, scouting: bool = True
    ) -> None:
        """Pause the crawl until the trouble is over, and then repeat what it touched."""
        seconds, began = min(seconds, self._network.conduct.patience), trio.current_time()
        log.warning("Paused for up to %.0f s: %s.", seconds, cause)
        self.is_paused = True

        async def is_clear() -> bool:
            if scouting:  # the witnesses may all be one provider's, and be down together
                self._court.send_scout()
            return await is_over() or (scouting and self._newest_voice > began)

        if not await _wait_until(is_clear, seconds):
            raise Outage(cause)
        log.warning("Going on: it is over.")
        self._troubled_until, self.is_paused = trio.current_time(), False
        self._repeat([*self._held, *(case for case in self._parked if case.is_turned_away)])
        self._repeat(sign.case for symptom in self._symptoms.values() for sign in symptom.signs)
        self._brake.forget()

    def _surge(self) -> str | None:
        return self._brake.surge if self._may_brake else None

    async def _stand_still(self, surge: str) -> None:
        """Once, a few of those who turned us away are asked again, in case it was a filter of ours and is gone."""
        if self._has_braked:
            raise Outage(surge)
        self._has_braked = True
        cases = [case for case in (*self._held, *self._parked) if case.is_turned_away]
        signs = [Sign(case, case.exchanges[0], 0) for case in cases if case.seen.reason == "bot_filter"]
        if not any(can_be_repeated(sign.exchange) for sign in signs):
            raise Outage(surge)
        await self._sit_out(surge, partial(self._has_passed, signs), UNPROVEN_SECONDS, scouting=False)

    # The end of the crawl

    async def _close(self) -> None:
        cases = list(self._parked)
        if found := await self._names_found({name for case in cases for name in case.unresolved}):
            self._repeat(case for case in cases if case.unresolved & found)
            return
        early = {case.target.domain for case in cases if case.seen.answerer.tls_failure == "not_yet_valid"}
        is_ours = {
            "not_yet_valid": len(early) >= MIN_EARLY_CERTIFICATES or self.clock.lead < 0,
            "expired": self.clock.lead > 0,
        }
        for case in cases:
            if is_ours.get(failure := case.seen.answerer.tls_failure or ""):
                self._drop(case, f"this machine's clock seems wrong: certificates are {failure.replace('_', ' ')}")
            elif case in self._parked:
                self._believe(case)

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
                await self._sit_out("our resolver fails for every name that it has not cached", works_again)
                await any_is_found()
            elif len(names) >= max(MIN_DEAD_NAMES, DEAD_NAMES_SHARE * len(self._hosts)):
                await _wait_until(any_is_found, min(UNPROVEN_SECONDS, self._network.conduct.patience))
        return {name for name, answer in answers.items() if answer is Lookup.FOUND}

    # Outcomes

    def _release(self, case: Case) -> None:
        self._held.pop(case, None)
        is_dated = case.seen.answerer.tls_failure in ("not_yet_valid", "expired")
        if case.visit.final and case.seen.reason == "scanner_outage":
            self._drop(case, "our own network asked for a sign-in (HTTP 511 or 407)")
        elif case.visit.final and (case.unresolved or is_dated or case.is_turned_away):
            self._parked[case] = None
        else:
            self._believe(case)

    def _believe(self, case: Case) -> None:
        self._parked.pop(case, None)
        if case.had_own_voice:
            self.witnesses.add(case.target, case.exchanges[0])
        self._court.believe(case)

    def _drop(self, case: Case, cause: str) -> None:
        self._parked.pop(case, None)
        if cause not in self.causes:
            self.causes.append(cause)

    def _repeat(self, cases: Iterable[Case]) -> None:
        """One that is still under way is repeated when it ends. One that was let go has its later try."""
        spoilt = dict.fromkeys(cases)
        due = [case for case in spoilt if case in self._held or case in self._parked]
        for case in spoilt:
            case.is_spoilt = True
            self._held.pop(case, None)
            self._parked.pop(case, None)
        for symptom in self._symptoms.values():
            self._dismiss(symptom, (sign for sign in symptom.signs if sign.case in spoilt))
        for case in due:
            self._network.forget([case.target.url, *(exchange.url for exchange in case.exchanges)])
            if case.due.repeats < MAX_REPEATS:
                self._court.repeat(case)
            else:
                self._drop(case, "our own side failed each time that they were tried")


def _calls_for_a_witness(signs: list[Sign]) -> bool:
    """A lone failure is believed, unless a server that had been answering ended in it."""
    endpoints = {sign.case.target for sign in signs}
    return len(endpoints) > 1 or any(
        s.case.had_own_voice and s.exchange.sent and is_alarming(s.exchange) for s in signs
    )


async def _wait_until(is_over: Callable[[], Awaitable[bool]], seconds: float) -> bool:
    give_up, pause = trio.current_time() + seconds, FIRST_PAUSE_SECONDS
    while (left := give_up - trio.current_time()) > 0:
        await trio.sleep(min(pause, left))
        if await is_over():
            return True
        pause = min(1.5 * pause, LONGEST_PAUSE_SECONDS)
    return False
