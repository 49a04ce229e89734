"""Grading in worker processes: beside the crawl on spare CPU time, and after it on every core."""

import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from scanner.formats.folder import ScanFolder
from scanner.grading import bounds
from scanner.grading.own_rules import checksums_of
from scanner.grading.workers import MAX_WORKERS, Crew, Pool
from scanner.scan.baseline import Outcome


class WorkerDied(RollcallError):
    """And no rule or endpoint is to blame, so another try may go well."""


@dataclass(frozen=True)
class Work:
    """What every task of one grading is told."""

    folder: Path
    scratch: Path
    scan_id: str
    rule_files: tuple[Path, ...]
    step_seconds: float

    def trail(self, segment: Path) -> Path:
        return self.scratch / f"{segment.name}.trail"

    @property
    def tables(self) -> Path:
        return self.scratch / "tables"


class Grader:
    """Use with `with`: leaving it removes the scratch folder, and ends the workers unless they are the caller's."""

    def __init__(
        self, folder: ScanFolder, scan_id: str, rule_files: Sequence[Path] = (), crew: Crew | None = None
    ) -> None:
        self._rule_checksums = checksums_of(rule_files)  # before a worker reads them, so that a later edit shows
        self._crew, self._owns_crew = crew or Crew(), crew is None
        self._folder, self._work = (
            folder,
            Work(folder.path, folder.new_scratch(), scan_id, tuple(rule_files), bounds.STEP_SECONDS),
        )
        self.tables = self._work.tables  # where `finish` leaves them
        self._superseded = folder.manifest().get("superseded", ())  # rows of a stop, after which the scan went on
        self._background: Pool | None = None
        self._started: dict[Path | None, Future[Any]] = {}  # by segment; None is for the fixed parts
        self._is_finishing = False
        self._lock = threading.Lock()  # `start` and `prepare_to_finish` are called on different threads

    def __enter__(self) -> "Grader":
        return self

    def __exit__(self, *_: object) -> None:
        if self._background:
            self._background.dismiss()
        if self._owns_crew:
            self._crew.close()
        shutil.rmtree(self._work.scratch, ignore_errors=True)

    def start(self, segment: Path) -> None:
        """Grade a segment on idle CPU time, and with the first the fixed parts. What fails is left to `finish`."""
        with self._lock, suppress(BrokenProcessPool, OSError):
            if self._is_finishing:
                return
            if self._background is None:
                self._background = Pool((os.cpu_count() or 1) // 2, in_background=True)
                self._started[None] = self._background.submit("write_fixed_parts", self._work)
            self._started[segment] = self._background.submit("grade_segment", self._work, segment)

    def prepare_to_finish(self) -> None:
        """Replace the background workers, if there are any, with one at full priority that `finish` finds ready."""
        with self._lock, suppress(BrokenProcessPool, OSError):
            if self._background:
                self._is_finishing = True
                self._background.dismiss()
                self._crew.pool(MAX_WORKERS, self._rule_checksums).submit("warm_up")

    def finish(self, segments: list[Path], expected_endpoints: int) -> dict[str, Any]:
        """Build the tables in the scratch folder, and return their counts."""
        if self._background:  # on a busy machine, idle time may never come
            self._background.dismiss()
        segments = [path for path in segments if path.name not in self._superseded]
        done = {key for key, task in self._started.items() if not task.exception()}
        self._grade([path for path in segments if path not in done], has_fixed_parts=None in done)
        counts: dict[str, Any] = self._ask("join_parts", self._work)
        if counts["endpoints"] != expected_endpoints:
            raise RollcallError(
                f"{self._folder.raw} holds {counts['endpoints']} of {expected_endpoints} endpoints; "
                "it is damaged, so restore it from a copy"
            )
        return counts | {"rule_checksums": self._rule_checksums}

    def count_changes(self) -> dict[str, int | None]:
        return dict(self._ask("count_changes", self._work))

    def read_outcomes(self, endpoints: Path) -> list[Outcome]:
        return [Outcome(**row) for row in self._ask("read_columns", endpoints, Outcome._fields)]

    def count_opt_outs(self, earlier: frozenset[str] = frozenset()) -> dict[str, list[str]]:
        return dict(self._ask("count_opt_outs", self._work, earlier))

    def _grade(self, left: list[Path], *, has_fixed_parts: bool) -> None:
        """A worker's death ends all tasks. After one, a single worker goes on, so that the next one has one cause.

        The first death costs no verdict, since it may have come from outside.
        """
        inquest = bounds.Inquest()
        has_died = False
        while True:
            pool = self._crew.pool(1 if has_died else len(left), self._rule_checksums)
            tasks: dict[Path | None, Future[Any]] = {}
            with suppress(BrokenProcessPool):
                if not has_fixed_parts:
                    tasks[None] = pool.submit("write_fixed_parts", self._work)
                for path in left:
                    self._work.trail(path).unlink(missing_ok=True)
                    tasks[path] = pool.submit("grade_segment", self._work, path, inquest.barred)
            done = {path for path, task in tasks.items() if not isinstance(task.exception(), BrokenProcessPool)}
            with self._explaining():
                for key in done:
                    tasks[key].result()
                left, has_fixed_parts = [path for path in left if path not in done], has_fixed_parts or None in done
                if has_fixed_parts and not left:
                    return
                if has_died and not (left and inquest.bar_what_killed(self._work.trail(left[0]))):
                    raise BrokenProcessPool
            self._crew.dismiss()
            has_died = True

    def _ask(self, task: str, *arguments: object) -> Any:
        with self._explaining():
            return self._crew.pool(1, self._rule_checksums).submit(task, *arguments).result()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        def failure(cause: object) -> str:
            return f"cannot write the tables of {self._folder.path}: {cause}; raw/ is safe, so run the command again"

        try:
            yield
        except RollcallError:
            raise
        except BrokenProcessPool as error:
            self._crew.dismiss()
            raise WorkerDied(failure("a worker died, perhaps for lack of memory")) from error
        except Exception as error:
            raise RollcallError(failure(error)) from error
