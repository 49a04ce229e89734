"""Break off a visit that holds the event loop, whatever it is that a server made slow to read."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import trio

STEP_CPU_SECONDS = 5.0  # a step is broken off after between one and two of these


class StepTooLong(Exception):
    """One step of a visit took too much processor time."""


class StepLimit:
    """Raises StepTooLong in a task that never yields. It counts CPU time, so a busy machine breaks off nothing."""

    def __init__(self) -> None:
        self._watched: set[trio.lowlevel.Task] = set()
        self._running_at_last_alarm: trio.lowlevel.Task | None = None

    @property
    def is_watching(self) -> bool:
        return bool(self._watched)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Apply the limit to the current task."""
        task = trio.lowlevel.current_task()
        self._watched.add(task)
        try:
            yield
        finally:
            self._watched.discard(task)

    def note_progress(self) -> None:
        """Record that the event loop still turns."""
        self._running_at_last_alarm = None

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Run the timer. It does nothing outside the main thread, which alone gets signals."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = signal.signal(signal.SIGVTALRM, self._on_alarm)
        signal.setitimer(signal.ITIMER_VIRTUAL, STEP_CPU_SECONDS, STEP_CPU_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, before)

    def _on_alarm(self, *_: object) -> None:
        try:
            task = trio.lowlevel.current_task()
        except RuntimeError:  # between tasks
            return
        if task is self._running_at_last_alarm and task in self._watched:
            raise StepTooLong(f"one step took over {STEP_CPU_SECONDS:g} s of processor time")
        self._running_at_last_alarm = task
