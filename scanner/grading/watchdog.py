"""A time limit on the grading of one endpoint. Exceeding it costs that rule or that row alone.

Native code can be interrupted by nothing but the end of its process. So a timer ends a worker that overruns. Its
progress file says which step it was in, and its segment is graded again with that step barred. A step is a rule, or the
rest of an endpoint's row.
"""

import mmap
import signal
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from checks.judging.rule import Rule
from checks.observation.observe import Observation
from scanner.formats.listings import Target

# The limit for grading one endpoint. It is processor time, so that a busy machine costs no verdict. Each own rule gets
# as many seconds of wall-clock time, since it may sleep or wait.
STEP_SECONDS = 10.0

# How many workers a step may end before it is barred beyond the endpoints where it did.
MAX_DEATHS_ON_A_HOST = 3
MAX_DEATHS_OF_OWN_RULE = 3
MAX_DEATHS_OF_BUILT_IN_RULE = 20

_EVERYWHERE = "*"
_ROW = "(row)"  # the step outside any rule
_OWN = "(own)"  # starts the step of an own rule

# A progress file holds an endpoint's id and host, and then a step. Its first byte is 0 between endpoints.
_PLACE_BYTES = 512
_STEP_BYTES = 256

Barred = frozenset[tuple[str, str]]  # an endpoint id, a host or _EVERYWHERE; and a step


class OutOfBounds(Exception):
    """What a barred rule raises, so that its finding is an error."""


def _raise_out_of_bounds(_: Observation) -> NoReturn:
    raise OutOfBounds("it took too long or ended its process, on this endpoint or on several others")


class Watchdog:
    """In a worker: sets the timers, keeps the progress file up to date, and replaces the rules that are barred."""

    def __init__(self, progress_file: Path, barred: Barred, seconds: float) -> None:
        progress_file.write_bytes(bytes(_PLACE_BYTES + _STEP_BYTES))
        with progress_file.open("r+b") as file:
            self._progress = mmap.mmap(file.fileno(), 0)
        self._barred = barred
        self._seconds = seconds
        self._barred_here: set[str] = set()

    @contextmanager
    def watching(self, target: Target) -> Iterator[None]:
        """Time the grading of one endpoint."""
        places = (target.endpoint_id, target.host, _EVERYWHERE)
        self._barred_here = {step for place, step in self._barred if place in places}
        self._progress[:_PLACE_BYTES] = f"{target.endpoint_id} {target.host} ".encode().ljust(_PLACE_BYTES)
        self._note(_ROW)
        signal.setitimer(signal.ITIMER_PROF, self._seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._progress[0] = 0

    @property
    def is_row_barred(self) -> bool:
        return _ROW in self._barred_here

    def watch_rules(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        """Yield each built-in rule after noting it as the current step."""
        for rule in rules:
            self._note(rule.id)
            yield replace(rule, when=None, test=_raise_out_of_bounds) if rule.id in self._barred_here else rule
        self._note(_ROW)

    def watch_own_rules(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        """The same for a researcher's own rules, each with a limit of its own by the clock."""
        signal.setitimer(signal.ITIMER_PROF, 0)
        try:
            for rule in rules:
                step = _OWN + rule.id[: _STEP_BYTES // 8]
                self._note(step)
                signal.setitimer(signal.ITIMER_REAL, self._seconds)
                yield replace(rule, when=None, test=_raise_out_of_bounds) if step in self._barred_here else rule
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _note(self, step: str) -> None:
        self._progress[_PLACE_BYTES:] = step.encode().ljust(_STEP_BYTES)


class BarredSteps:
    """In the parent: counts the steps in which workers died, and bars them."""

    def __init__(self) -> None:
        self.barred: Barred = frozenset()
        self._deaths: Counter[tuple[str, str]] = Counter()

    def bar_last_step(self, progress_file: Path) -> bool:
        """Bar the step that a dead worker was in. False if it was in none, or that step was barred already."""
        progress = progress_file.read_bytes() if progress_file.exists() else b"\0"
        if not progress[0]:
            return False
        endpoint, host = progress[:_PLACE_BYTES].decode().split()
        step = progress[_PLACE_BYTES:].decode().rstrip()
        if (endpoint, step) in self.barred:
            return False
        limits = {endpoint: 1, host: MAX_DEATHS_ON_A_HOST}
        if step.startswith(_OWN):
            limits[_EVERYWHERE] = MAX_DEATHS_OF_OWN_RULE
        elif step != _ROW:
            limits[_EVERYWHERE] = MAX_DEATHS_OF_BUILT_IN_RULE
        for place, limit in limits.items():
            self._deaths[place, step] += 1
            if self._deaths[place, step] >= limit:
                self.barred |= {(place, step)}
        return True
