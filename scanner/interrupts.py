"""Run under trio so that Ctrl-C and SIGTERM lead to a clean-up, not to an exception at a random place."""

import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM. Like KeyboardInterrupt, no `except Exception` may swallow it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_code = 128 + signal_number


def run_interruptibly(work: Callable[[], Awaitable[T]], stop: Callable[[], None] | None = None) -> T:
    """Run `work` and return its result. A signal calls `stop`, or cancels the work, and ends in Interrupted."""
    import trio  # every command knows of Interrupted, and those that only read need no trio

    received: list[int] = []
    results: list[T] = []

    async def listen(signals: AsyncIterator[int], scope: trio.CancelScope) -> None:
        async for number in signals:
            received.append(number)
            if stop:
                stop()
            else:
                scope.cancel()

    async def main() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(listen, signals, nursery.cancel_scope)
                results.append(await work())
                nursery.cancel_scope.cancel()

    if threading.current_thread() is not threading.main_thread():
        return trio.run(work)
    try:
        trio.run(main)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    if received:
        raise Interrupted(received[0])
    return results[0]
