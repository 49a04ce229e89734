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


def _start_worker(stop_signal: multiprocessing.connection.Connection, in_background: bool) -> None:
    def exit_when_stopped() -> None:
        multiprocessing.connection.wait([stop_signal])  # also returns when the parent dies
        os._exit(1)

    if in_background:
        with suppress(OSError):
            os.nice(19)
            if sys.platform == "linux":  # a core that runs only this counts as idle
                os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    os.environ["POLARS_MAX_THREADS"] = "1"
    gc.set_threshold(YOUNG_OBJECTS)
    threading.Thread(target=exit_when_stopped, daemon=True).start()


def _run_task(task: str, *arguments: object) -> Any:
    """Call a function of `parquet` by its name, so that the crawling process never pays for loading polars."""
    from scanner.grading import parquet

    return getattr(parquet, task)(*arguments)


class Executor:
    """A fixed number of worker processes, which can be ended in the middle of a task."""

    def __init__(self, workers: int, *, in_background: bool = False) -> None:
        spawn = multiprocessing.get_context("spawn")
        stop_signal, self._keep_running = spawn.Pipe(duplex=False)  # closing one end wakes every worker at the other
        self.size = max(1, min(workers, MAX_WORKERS))
        self._executor = ProcessPoolExecutor(self.size, spawn, _start_worker, (stop_signal, in_background))

    def submit(self, task: str, *arguments: object) -> Future[Any]:
        # A worker inherits this mask, so from its first instruction the parent alone handles an interruption.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            return self._executor.submit(_run_task, task, *arguments)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        """End the workers now, whatever they are doing."""
        self._keep_running.close()
        self._executor.shutdown()


class WorkerPool:
    """Workers that are kept from one scan to the next, since starting them takes longer than grading a small scan."""

    def __init__(self, cores: int | None = None) -> None:
        self.cores = cores or os.cpu_count() or 1
        self._executor: Executor | None = None
        self._rule_checksums: list[str] = []
        self._is_closed = False
        self._lock = threading.RLock()

    def executor(self, workers: int, rule_checksums: list[str]) -> Executor:
        """An executor with this many workers, as far as the cores go.

        The present one is replaced if it is too small, or was for other rules: a worker runs a rule file only once.
        """
        workers = min(workers, self.cores, MAX_WORKERS)
        with self._lock:
            if self._is_closed:
                raise RollcallError("the grading was stopped")
            if not self._executor or self._executor.size < workers or self._rule_checksums != rule_checksums:
                self.stop()
                self._executor = Executor(workers)
                self._rule_checksums = rule_checksums
            return self._executor

    def stop(self) -> None:
        """End the present workers. The next call of `executor` starts new ones."""
        with self._lock:
            if self._executor:
                self._executor.stop()
            self._executor = None

    def close(self) -> None:
        """End the workers for good. Called from another thread, it makes the grading that is under way fail."""
        with self._lock:
            self._is_closed = True
            self.stop()
