"""Grading in worker processes, beside the crawl and at a lower priority."""

import multiprocessing
import multiprocessing.connection
import os
import shutil
import signal
import threading
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from scanner.errors import RollcallError
from scanner.store.folder import ScanFolder

MAX_WORKERS = 4
_STOPS = (signal.SIGINT, signal.SIGTERM)


def _start_worker() -> None:
    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            multiprocessing.connection.wait([parent.sentinel])
            os._exit(1)

    os.nice(10)
    os.environ["POLARS_MAX_THREADS"] = "1"
    threading.Thread(target=leave_with_parent, daemon=True).start()


def _work(task: str, *arguments: object) -> Any:
    """By name, so that the crawling process never pays for loading polars."""
    from scanner.store import parquet

    return getattr(parquet, task)(*arguments)


class Grader:
    """Use with `with`: leaving it ends the workers and removes their scratch folder."""

    def __init__(self, folder: ScanFolder, scan_id: str, workers: int) -> None:
        self._folder, self._scan_id = folder, scan_id
        self._scratch = folder.new_scratch()
        spawn = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(max(1, min(workers, MAX_WORKERS)), spawn, _start_worker)
        self._tasks: list[Future[Any]] = []
        self._submit("write_fixed_parts", folder.path, self._scratch, scan_id)

    def __enter__(self) -> "Grader":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        shutil.rmtree(self._scratch, ignore_errors=True)

    def add(self, segment: Path) -> None:
        self._submit("grade_segment", segment, self._scratch, self._scan_id)

    def finish(self, expected_endpoints: int) -> dict[str, Any]:
        """Build the tables in the scratch folder, and return their counts."""
        for task in self._tasks:
            self._result(task)
        counts: dict[str, Any] = self._result(self._submit("join_parts", self._scratch))
        if counts["endpoints"] != expected_endpoints:
            raise RollcallError(
                f"{self._folder.raw} holds {counts['endpoints']} of {expected_endpoints} endpoints; "
                "it is damaged, so restore it from a copy"
            )
        return counts

    def count_changes(self) -> dict[str, int | None]:
        return dict(self._result(self._submit("count_changes", self._folder.path, self._scratch)))

    def install(self) -> None:
        for table in self._scratch.glob("*.parquet"):
            table.replace(self._folder.path / table.name)

    def _submit(self, task: str, *arguments: object) -> Future[Any]:
        # A worker inherits this mask, so from its first instruction the parent alone handles an interruption.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
        try:
            future = self._pool.submit(_work, task, *arguments)
        except (BrokenProcessPool, OSError) as error:  # the crawl is worth finishing all the same
            future = Future()
            future.set_exception(error)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._tasks.append(future)
        return future

    def _result(self, task: Future[Any]) -> Any:
        try:
            return task.result()
        except Exception as error:
            cause = "a worker died, perhaps for lack of memory" if isinstance(error, BrokenProcessPool) else error
            raise RollcallError(
                f"cannot write the tables of {self._folder.path}: {cause}; raw/ is safe, so run the command again"
            ) from error
