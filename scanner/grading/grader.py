"""Grading in worker processes: beside the crawl on spare CPU time, and after it on every core."""

import math
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from scanner.formats.folder import ScanFolder
from scanner.grading import watchdog
from scanner.grading.job import GradingJob
from scanner.grading.own_rules import checksums_of
from scanner.grading.workers import Executor, WorkerPool
from scanner.scan.baseline import EndpointOutcome


class WorkerDied(RollcallError):
    """A worker died, and no rule or endpoint is to blame, so another try may go well."""


def _workers_for(segments: int) -> int:
    """One for every two segments, since starting a worker takes about as long as grading one."""
    return math.ceil(segments / 2)


class Grader:
    """Builds the tables of one scan in a scratch folder.

    Use it in a `with` statement. Leaving that removes the scratch folder, and ends the workers unless they are the
    caller's.
    """

    def __init__(
        self, folder: ScanFolder, scan_id: str, rule_files: Sequence[Path] = (), workers: WorkerPool | None = None
    ) -> None:
        self._rule_checksums = checksums_of(rule_files)  # before a worker reads them, so that a later edit shows
        self._workers = workers or WorkerPool()
        self._owns_workers = workers is None
        self._folder = folder
        self._job = GradingJob(folder.path, folder.new_scratch(), scan_id, tuple(rule_files), watchdog.STEP_SECONDS)
        self.tables = self._job.tables  # where `finish` leaves them
        self._superseded = folder.manifest().get("superseded", ())  # rows of a stop, after which the scan went on
        self._background: Executor | None = None
        self._started: dict[Path | None, Future[Any]] = {}  # by segment; None is for the fixed parts
        self._is_finishing = False
        self._lock = threading.Lock()  # `start` and `prepare_to_finish` are called on different threads

    def __enter__(self) -> "Grader":
        return self

    def __exit__(self, *_: object) -> None:
        if self._background:
            self._background.stop()
        if self._owns_workers:
            self._workers.close()
        shutil.rmtree(self._job.scratch, ignore_errors=True)

    def start(self, segment: Path) -> None:
        """Grade a segment on idle CPU time, and with the first the fixed parts. What fails is left to `finish`."""
        with self._lock, suppress(BrokenProcessPool, OSError):
            if self._is_finishing:
                return
            if self._background is None:
                self._background = Executor((os.cpu_count() or 1) // 2, in_background=True)
                self._started[None] = self._background.submit("write_fixed_parts", self._job)
            self._started[segment] = self._background.submit("grade_segment", self._job, segment)

    def prepare_to_finish(self) -> None:
        """Replace the background workers, if there are any, with one at full priority that `finish` finds ready."""
        with self._lock, suppress(BrokenProcessPool, OSError):
            if self._background:
                self._is_finishing = True
                self._background.stop()
                unfinished = sum(task.exception() is not None for task in self._started.values())
                self._workers.executor(_workers_for(unfinished + 1), self._rule_checksums).submit("warm_up")

    def finish(self, segments: list[Path], expected_endpoints: int) -> dict[str, Any]:
        """Build the tables in the scratch folder, and return their counts."""
        if self._background:  # on a busy machine, idle time may never come
            self._background.stop()
        segments = [path for path in segments if path.name not in self._superseded]
        done = {key for key, task in self._started.items() if not task.exception()}
        self._grade([path for path in segments if path not in done], has_fixed_parts=None in done)
        counts: dict[str, Any] = self._ask("join_parts", self._job)
        if counts["endpoints"] != expected_endpoints:
            raise RollcallError(
                f"{self._folder.raw} holds {counts['endpoints']} of {expected_endpoints} endpoints; "
                "it is damaged, so restore it from a copy"
            )
        return counts | {"rule_checksums": self._rule_checksums}

    def count_changes(self) -> dict[str, int | None]:
        return dict(self._ask("count_changes", self._job))

    def read_outcomes(self, endpoints: Path) -> list[EndpointOutcome]:
        return [EndpointOutcome(**row) for row in self._ask("read_columns", endpoints, EndpointOutcome._fields)]

    def count_opt_outs(self, earlier: frozenset[str] = frozenset()) -> dict[str, list[str]]:
        """The hosts that opted out by robots.txt (`made`), and those of `earlier` that ceased to (`withdrawn`)."""
        return dict(self._ask("count_opt_outs", self._job, earlier))

    def _grade(self, left: list[Path], *, has_fixed_parts: bool) -> None:
        """Grade these segments, and write the fixed parts unless that is done.

        A worker's death ends all tasks. After one, a single worker goes on, so that the next death has one cause.
        The first death bars no step, since it may have come from outside.
        """
        steps = watchdog.BarredSteps()
        has_died = False
        while True:
            executor = self._workers.executor(1 if has_died else _workers_for(len(left)), self._rule_checksums)
            tasks: dict[Path | None, Future[Any]] = {}
            with suppress(BrokenProcessPool):
                if not has_fixed_parts:
                    tasks[None] = executor.submit("write_fixed_parts", self._job)
                for path in left:
                    self._job.progress_file(path).unlink(missing_ok=True)
                    tasks[path] = executor.submit("grade_segment", self._job, path, steps.barred)
            done = {path for path, task in tasks.items() if not isinstance(task.exception(), BrokenProcessPool)}
            with self._explaining_failures():
                for key in done:
                    tasks[key].result()
                left = [path for path in left if path not in done]
                has_fixed_parts = has_fixed_parts or None in done
                if has_fixed_parts and not left:
                    return
                if has_died:
                    is_explained = bool(left) and steps.bar_last_step(self._job.progress_file(left[0]))
                    if not is_explained:
                        raise BrokenProcessPool
            self._workers.stop()
            has_died = True

    def _ask(self, task: str, *arguments: object) -> Any:
        """Run one function of `parquet` in a worker, and return its result."""
        with self._explaining_failures():
            return self._workers.executor(1, self._rule_checksums).submit(task, *arguments).result()

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        """Turn any failure of a worker into a RollcallError that says what to do."""

        def failure(cause: object) -> str:
            return f"cannot write the tables of {self._folder.path}: {cause}; raw/ is safe, so run the command again"

        try:
            yield
        except RollcallError:
            raise
        except BrokenProcessPool as error:
            self._workers.stop()
            raise WorkerDied(failure("a worker died, perhaps for lack of memory")) from error
        except Exception as error:
            raise RollcallError(failure(error)) from error
