"""When a registry is asked again, and for how long."""

import logging
import math
from collections.abc import Callable
from typing import Any

import trio
from tenacity import AsyncRetrying, RetryCallState, retry_base, wait_exponential

from scanner.sources.registry_pages import TransientError

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30.0
WARN_AFTER_SECONDS = 10.0  # a shorter wait is not logged


def retrying_for(seconds: Callable[[BaseException | None], float], retry: retry_base) -> AsyncRetrying:
    """Retry one call with growing pauses that obey Retry-After, and then give its last result or error.

    `seconds` takes the latest error, and says how long after the first outcome the last try is made.
    """
    backoff = wait_exponential(FIRST_PAUSE_SECONDS, max=LONGEST_PAUSE_SECONDS)
    began = math.inf
    has_warned = False

    def start_clock(_: RetryCallState) -> None:
        nonlocal began
        began = min(began, trio.current_time())

    def seconds_left(state: RetryCallState) -> float:
        return max(0.0, began + seconds(_error(state)) - trio.current_time())

    def wait(state: RetryCallState) -> float:
        return min(max(backoff(state), _asked_pause(state)), seconds_left(state))

    def stop(state: RetryCallState) -> bool:
        return seconds_left(state) == 0 or _asked_pause(state) > seconds_left(state)

    def warn(state: RetryCallState) -> None:
        nonlocal has_warned
        if not has_warned and state.idle_for > WARN_AFTER_SECONDS:
            has_warned = True
            cause = _error(state) or "a page looks wrong"
            log.warning("Waiting up to %.0f s more for the registry: %s.", seconds_left(state), cause)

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
    """Return the last result or raise the last error, saying so if the registry asked for too long a pause."""
    if asked := _asked_pause(state):
        raise TransientError(f"{_error(state)}, and it asks for a pause of {asked:.0f} s, which is past --patience")
    assert state.outcome
    return state.outcome.result()


def _error(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _asked_pause(state: RetryCallState) -> float:
    error = _error(state)
    return error.pause if isinstance(error, TransientError) else 0.0
