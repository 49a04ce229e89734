"""Pause the crawl while the trouble is ours."""

import logging
import math
import operator
from collections.abc import Awaitable, Callable

import trio
from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from scanner.crawl.diagnosis.brake import Brake
from scanner.crawl.diagnosis.pending import Crawl
from scanner.crawl.diagnosis.unsaved import UnsavedVisits
from scanner.net.failure import Outage

log = logging.getLogger(__name__)

UNCONFIRMED_SECONDS = 20.0  # of --patience, for trouble that no control host confirms
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 15.0


class Pause:
    """Whether visits may start, and the wait for trouble of ours to pass."""

    def __init__(self, crawl: Crawl, unsaved: UnsavedVisits, brake: Brake, patience: float) -> None:
        self.is_active = False
        self.trouble_ended = -math.inf  # when trouble of ours last ended, on trio's clock
        self._crawl = crawl
        self._unsaved = unsaved
        self._brake = brake
        self._patience = patience
        self._newest_success = -math.inf

    def note_success(self, dialled: float) -> None:
        """Record that an MCP server replied, on a connection that was begun at this time."""
        self._newest_success = max(self._newest_success, dialled)

    async def until(
        self,
        cause: str,
        is_over: Callable[[], Awaitable[bool]],
        seconds: float = math.inf,
        *,
        try_new_hosts: bool = True,
    ) -> None:
        """Pause until the trouble is over, and then repeat what it touched. Raise Outage if it lasts too long."""
        seconds = min(seconds, self._patience)
        began = trio.current_time()
        log.warning("Paused for up to %.0f s: %s.", seconds, cause)
        self.is_active = True

        async def is_clear() -> bool:
            if not try_new_hosts:
                return await is_over()
            self._crawl.try_next_host()  # the control hosts may all be one provider's, and be down together
            return await is_over() or self._newest_success > began

        if not await wait_until(is_clear, seconds):
            raise Outage(cause)
        log.warning("Going on: it is over.")
        self.trouble_ended = trio.current_time()
        self.is_active = False
        refused = [pending for pending in self._unsaved.deferred if pending.is_refused]
        self._unsaved.repeat([*self._unsaved.held, *refused])
        self._unsaved.repeat(symptom.pending for symptom in self._unsaved.symptoms)
        self._brake.end_surge()


async def wait_until(is_over: Callable[[], Awaitable[bool]], seconds: float) -> bool:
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
