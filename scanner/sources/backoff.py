"""When a registry is asked again, and for how long."""

import logging
import math
from collections.abc import Callable
from typing import Any

import trio
from tenacity import AsyncRetrying, RetryCallState, retry_base, wait_exponential

from scanner.sources.registry_pages import Trouble

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 30.0
QUIET_SECONDS = 10.0  # of waiting, before it is worth a line


def retrying_for(seconds: Callable[[BaseException | None], float], retry: retry_base) -> AsyncRetrying:
    """Retry one call with growing pauses that obey Retry-After, and then give its last result or error.

    `seconds` takes the latest error, and says how long after the first outcome the last try is made.
    """
    backoff = wait_exponential(FIRST_PAUSE_SECONDS, max=LONGEST_PAUSE_SECONDS)
    began, has_warned = math.inf, False

    def start_clock(_: RetryCallState) -> None:
        nonlocal began
        began = min(began, trio.current_time())

    def left(state: RetryCallState) -> float:
        return max(0.0, began + seconds(_error(state)) - trio.current_time())

    def wait(state: RetryCallState) -> float:
        return min(max(backoff(state), _asked_pause(state)), left(state))

    def stop(state: RetryCallState) -> bool:
        return left(state) == 0 or _asked_pause(state) > left(state)

    def warn(state: RetryCallState) -> None:
        nonlocal has_warned
        if not has_warned and state.idle_for > QUIET_SECONDS:
            has_warned = True
            cause = _error(state) or "a page looks wrong"
            log.warning("Waiting up to %.0f s more for the registry: %s.", left(state), cause)

    return AsyncRetrying(
        sleep=trio.sleep,
        retry=retry,
        after=start_clock,
        wait=wait,
        stop=stop,
        before_sleep=warn,
        retry_error_callback=_give_up,
    )


def _give_up(state: RetryCallState) -> Any:
    if asked := _asked_pause(state):
        raise Trouble(f"{_error(state)}, and it asks for a pause of {asked:.0f} s, which is past --patience")
    assert state.outcome
    return state.outcome.result()


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _asked_pause(state: RetryCallState) -> float:
    error = _error(state)
    return error.pause if isinstance(error, Trouble) else 0.0
