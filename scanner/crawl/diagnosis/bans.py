"""Test whether we are widely banned, by polling owners that are drawn at random.

The crawl's own order would mislead, since similar servers are visited one after another.
"""

import random
from collections.abc import Callable
from functools import partial

import trio

from scanner.crawl.diagnosis.brake import LIKELY_CAUSE, MIN_REFUSING, SAMPLE_SIZE, Brake
from scanner.crawl.diagnosis.controls import ControlHosts, can_be_repeated, is_refusal
from scanner.crawl.diagnosis.outages import has_recovered
from scanner.crawl.diagnosis.pause import UNCONFIRMED_SECONDS, Pause
from scanner.crawl.diagnosis.pending import Crawl, PendingVisit
from scanner.crawl.diagnosis.symptoms import Symptom
from scanner.crawl.diagnosis.unsaved import UnsavedVisits
from scanner.formats.listings import Target
from scanner.net.failure import Outage

ROUND_SIZE = 12
HARMLESS_SHARE = MIN_REFUSING / SAMPLE_SIZE / 2  # below this, no further round is asked


class BanTest:
    """Decides on the refusals that the brake has counted. `submit` hands a visit to the diagnoser."""

    def __init__(
        self,
        crawl: Crawl,
        unsaved: UnsavedVisits,
        controls: ControlHosts,
        brake: Brake,
        pause: Pause,
        submit: Callable[[PendingVisit], None],
    ) -> None:
        self._crawl = crawl
        self._unsaved = unsaved
        self._controls = controls
        self._brake = brake
        self._pause = pause
        self._submit = submit
        self._has_waited = False

    @property
    def is_due(self) -> bool:
        return self._brake.has_surge or self._brake.losses_since_baseline is not None

    async def run(self) -> None:
        """Decide whether we are widely banned, and raise Outage if so.

        The first time that bot filters are among the refusals, the crawl pauses briefly before it gives up, since a
        filter on our own side may be the cause.
        """
        self._pause.is_active = True
        cause = self._brake.losses_since_baseline or await self._poll()
        refused = [pending for pending in self._unsaved.visits if pending.is_refused]
        bans = [
            Symptom(pending, pending.opening, dialled=0.0)
            for pending in refused
            if pending.seen.reason == "bot_filter" and pending.opening and can_be_repeated(pending.opening)
        ]
        is_lifted = partial(has_recovered, self._controls, bans)
        if cause is None:
            if bans and await is_lifted():
                self._unsaved.repeat(pending for pending in refused if pending.may_repeat_unconfirmed)
            self._brake.end_surge()
            self._pause.is_active = False
        elif self._has_waited or not bans:
            raise Outage(cause)
        else:
            self._has_waited = True
            await self._pause.until(cause, is_lifted, UNCONFIRMED_SECONDS, try_new_hosts=False)

    async def _poll(self) -> str | None:
        """Ask in rounds until the result is clear. Return why the crawl must stop, if it must."""
        drawn = self._brake.draw()
        substitutes = dict(self._controls.answering)
        refusals: list[bool] = []

        async def ask(target: Target) -> None:
            refuses = await self._refuses_now(target, substitutes)
            if refuses is not None:
                refusals.append(refuses)

        while drawn and len(refusals) < SAMPLE_SIZE:
            async with trio.open_nursery() as nursery:
                for _ in range(min(ROUND_SIZE, SAMPLE_SIZE - len(refusals), len(drawn))):
                    nursery.start_soon(ask, drawn.pop())
            refusing = sum(refusals)
            if refusing >= MIN_REFUSING:
                return f"{refusing} of {len(refusals)} owners drawn at random banned or throttled us: {LIKELY_CAUSE}"
            if len(refusals) >= ROUND_SIZE and refusing < HARMLESS_SHARE * len(refusals):
                break
        return None

    async def _refuses_now(self, target: Target, substitutes: dict[str, Target]) -> bool | None:
        """Whether this endpoint refuses us. None if its visit is under way, or is never to be made."""
        refused = self._brake.refuses(target)
        if refused is None:
            if planned := self._crawl.take_from_queue(target):
                self._submit(await self._crawl.visit(planned))
            return self._brake.refuses(target)
        if refused or not substitutes:
            return refused
        # A ban may have begun since its visit. Not every endpoint can be asked again, so another may take its place.
        domain = target.domain if target.domain in substitutes else random.choice(list(substitutes))
        reply = await self._controls.ask_again(substitutes.pop(domain))
        return reply is not None and is_refusal(reply)
