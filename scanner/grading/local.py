"""Regrade many scans on this machine: several at a time, by workers that go from one scan to the next."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from checks.errors import RollcallError
from scanner.grading.regrade import Regraded, Results, regrade
from scanner.grading.workers import WorkerPool

SCANS_AT_ONCE = 4  # each has its own workers, and their memory


@contextmanager
def regrade_here(folders: Sequence[Path], rule_files: Sequence[Path]) -> Iterator[Results]:
    """Regrade these scans, several at a time, and yield their results in order.

    Part of a scan's grading keeps only one core busy, so scans side by side are faster than one after another.
    """
    cores = os.cpu_count() or 1
    pools = [WorkerPool() for _ in range(max(1, min(len(folders), cores, SCANS_AT_ONCE)))]
    idle: SimpleQueue[WorkerPool] = SimpleQueue()
    for workers in pools:
        idle.put(workers)

    def attempt(place: int) -> Regraded | RollcallError:
        workers = idle.get()
        workers.cores = cores // min(len(pools), len(folders) - place)  # the last ones take the cores that come free
        try:
            return regrade(folders[place], rule_files, workers)
        except RollcallError as error:  # the others need not wait for it
            return error
        finally:
            idle.put(workers)

    with ThreadPoolExecutor(len(pools)) as threads:
        try:
            yield threads.map(attempt, range(len(folders)))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for workers in pools:
                workers.close()
