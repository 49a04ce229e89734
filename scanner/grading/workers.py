"""The processes that grade."""

import gc
import multiprocessing
import multiprocessing.connection
import os
import signal
import sys
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import suppress
from typing import Any

from checks.errors import RollcallError

MAX_WORKERS = 4
YOUNG_OBJECTS = 50_000  # between collections: parsed JSON makes many objects and no cycles
_STOPS = (signal.SIGINT, signal.SIGTERM)


def _start_worker(dismissal: multiprocessing.connection.Connection, in_background: bool) -> None:
    def leave_when_dismissed() -> None:
        multiprocessing.connection.wait([dismissal])  # also ends when the parent dies
        os._exit(1)

    if in_background:
        with suppress(OSError):
            os.nice(19)
            if sys.platform == "linux":  # a core that runs only this counts as idle
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    os.environ["POLARS_MAX_THREADS"] = "1"
    gc.set_threshold(YOUNG_OBJECTS)
    threading.Thread(target=leave_when_dismissed, daemon=True).start()


def _work(task: str, *arguments: object) -> Any:
    """By name, so that the crawling process never pays for loading polars."""
    from scanner.grading import parquet

    return getattr(parquet, task)(*arguments)


class Pool:
    def __init__(self, workers: int, *, in_background: bool = False) -> None:
        spawn = multiprocessing.get_context("spawn")
        dismissal, self._employment = spawn.Pipe(duplex=False)
        self.size = max(1, min(workers, MAX_WORKERS))
        self._executor = ProcessPoolExecutor(self.size, spawn, _start_worker, (dismissal, in_background))

    def submit(self, task: str, *arguments: object) -> Future[Any]:
        # A worker inherits this mask, so from its first instruction the parent alone handles an interruption.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            return self._executor.submit(_work, task, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def dismiss(self) -> None:
        """End the workers now, whatever they are doing."""
        self._employment.close()
        self._executor.shutdown()


class Crew:
    """A pool that is kept from one scan to the next, since starting it takes longer than grading a small scan."""

    def __init__(self, cores: int | None = None) -> None:
        self.cores = cores or os.cpu_count() or 1
        self._pool: Pool | None = None
        self._rules: list[str] = []
        self._is_closed, self._lock = False, threading.RLock()

    def pool(self, workers: int, rule_checksums: list[str]) -> Pool:
        """A worker runs a rule file once, so other rules need other workers."""
        workers = min(workers, self.cores, MAX_WORKERS)
        with self._lock:
            if self._is_closed:
                raise RollcallError("the grading was stopped")
            if not self._pool or self._pool.size < workers or self._rules != rule_checksums:
                self.dismiss()
                self._pool, self._rules = Pool(workers), rule_checksums
            return self._pool

    def dismiss(self) -> None:
        with self._lock:
            if self._pool:
                self._pool.dismiss()
            self._pool = None

    def close(self) -> None:
        """For good. Called from another thread, it makes the grading that is under way fail."""
        with self._lock:
            self._is_closed = True
            self.dismiss()
