"""Ask owners drawn at random whether they refuse us now. Unlike a crawl, a random sample has no order."""

import random
from collections.abc import Awaitable, Callable

import trio

from checks.access import http_hints
from checks.access.classify import wall_reason
from checks.observation.transcript import Exchange
from scanner.crawl.diagnosis.brake import LIKELY_CAUSE, MIN_REFUSING, SAMPLE_SIZE, Brake
from scanner.crawl.diagnosis.witnesses import Witnesses, can_be_repeated
from scanner.formats.listings import Target

ROUND_SIZE = 12
HARMLESS_SHARE = MIN_REFUSING / SAMPLE_SIZE / 2  # below this, no further round is asked


class Poll:
    def __init__(self, brake: Brake, witnesses: Witnesses, visit_early: Callable[[Target], Awaitable[None]]) -> None:
        """`visit_early` makes an endpoint's first visit out of turn, if it can, and tells the brake of it."""
        self._brake, self._witnesses, self._visit_early = brake, witnesses, visit_early
        self._can_be_asked_again: dict[str, Target] = {}  # by domain

    def note_answer(self, target: Target, opening: Exchange) -> None:
        """Call it for an endpoint that spoke in its own voice."""
        if can_be_repeated(opening) and not (http_hints.is_unmeasured(opening) or _is_refusal(opening)):
            self._can_be_asked_again[target.domain] = target

    async def take(self) -> str | None:
        """Ask in rounds until the result is clear. Return why the crawl must stop, if it must."""
        drawn, stand_ins = self._brake.draw(), dict(self._can_be_asked_again)
        refusals: list[bool] = []

        async def ask(target: Target) -> None:
            if (refuses := await self._refuses_now(target, stand_ins)) is not None:
                refusals.append(refuses)

        while drawn and len(refusals) < SAMPLE_SIZE:
            async with trio.open_nursery() as nursery:
                for _ in range(min(ROUND_SIZE, SAMPLE_SIZE - len(refusals), len(drawn))):
                    nursery.start_soon(ask, drawn.pop())
            if sum(refusals) >= MIN_REFUSING:
                return (
                    f"{sum(refusals)} of {len(refusals)} owners drawn at random banned or throttled us: {LIKELY_CAUSE}"
                )
            if len(refusals) >= ROUND_SIZE and sum(refusals) < HARMLESS_SHARE * len(refusals):
                break
        return None

    async def _refuses_now(self, target: Target, stand_ins: dict[str, Target]) -> bool | None:
        """None if its visit is under way, or is never to be made."""
        refused = self._brake.refuses(target)
        if refused is None:
            await self._visit_early(target)
            return self._brake.refuses(target)
        if refused or not stand_ins:
            return refused
        # A ban may have begun since its visit. Not every endpoint can be asked again, so another may stand in.
        domain = target.domain if target.domain in stand_ins else random.choice(list(stand_ins))
        reply = await self._witnesses.repeat(stand_ins.pop(domain))
        return reply is not None and _is_refusal(reply)


def _is_refusal(reply: Exchange) -> bool:
    return wall_reason(reply) in ("bot_filter", "rate_limited")
