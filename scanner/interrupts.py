"""Run under trio so that Ctrl-C and SIGTERM lead to a clean-up, not to an exception at a random place."""

import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable

import trio

from scanner.errors import Interrupted


def run_interruptibly(work: Callable[[], Awaitable[None]], stop: Callable[[], None]) -> None:
    """`stop` asks `work` to end. Once it has, this raises Interrupted."""
    received: list[int] = []

    async def listen(signals: AsyncIterator[int]) -> None:
        async for number in signals:
            received.append(number)
            stop()

    async def main() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(listen, signals)
                await work()
                nursery.cancel_scope.cancel()

    try:
        trio.run(main if threading.current_thread() is threading.main_thread() else work)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
    if received:
        raise Interrupted(received[0])
