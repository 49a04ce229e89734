"""A bound on the grading of one endpoint, whose passing costs that rule or that row alone.

Native code can be interrupted by nothing but the end of its process. So the kernel ends a worker that overruns, the
worker leaves a trail that says where it was, and its segment is graded again with that step barred.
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

# Of processor time for an endpoint, so that a busy machine costs no verdict. An own rule may also wait, so it gets
# as much by the clock.
STEP_SECONDS = 10.0
STRIKES, STRIKES_IN_ALL = 3, 20  # that bar a step on a host, or an own rule everywhere; and a rule of ours everywhere
_EVERYWHERE, _ROW, _OWN = "*", "(row)", "(own)"
_PLACE_BYTES, _STEP_BYTES = 512, 256

Barred = frozenset[tuple[str, str]]  # an endpoint id, a host or _EVERYWHERE; and a step


class OutOfBounds(Exception):
    pass


def _refuse(_: Observation) -> NoReturn:
    raise OutOfBounds("it took too long or ended its process, on this endpoint or on several others")


class Trail:
    """The worker's side."""

    def __init__(self, path: Path, barred: Barred, seconds: float) -> None:
        path.write_bytes(bytes(_PLACE_BYTES + _STEP_BYTES))
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), 0)
        self._barred, self._seconds, self._barred_here = barred, seconds, set[str]()

    @contextmanager
    def on(self, target: Target) -> Iterator[None]:
        places = (target.endpoint_id, target.host, _EVERYWHERE)
        self._barred_here = {step for place, step in self._barred if place in places}
        self._memory[:_PLACE_BYTES] = f"{target.endpoint_id} {target.host} ".encode().ljust(_PLACE_BYTES)
        self._note(_ROW)
        signal.setitimer(signal.ITIMER_PROF, self._seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            self._memory[0] = 0

    @property
    def bars_row(self) -> bool:
        return _ROW in self._barred_here

    def through(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        for rule in rules:
            self._note(rule.id)
            yield replace(rule, when=None, test=_refuse) if rule.id in self._barred_here else rule
        self._note(_ROW)

    def through_own(self, rules: Iterable[Rule]) -> Iterator[Rule]:
        signal.setitimer(signal.ITIMER_PROF, 0)
        try:
            for rule in rules:
                self._note(step := _OWN + rule.id[: _STEP_BYTES // 8])
                signal.setitimer(signal.ITIMER_REAL, self._seconds)
                yield replace(rule, when=None, test=_refuse) if step in self._barred_here else rule
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _note(self, step: str) -> None:
        self._memory[_PLACE_BYTES:] = step.encode().ljust(_STEP_BYTES)


class Inquest:
    """The parent's side."""

    def __init__(self) -> None:
        self.barred: Barred = frozenset()
        self._strikes: Counter[tuple[str, str]] = Counter()

    def bar_what_killed(self, trail: Path) -> bool:
        """False if the worker died outside any endpoint, or where it had died before."""
        left = trail.read_bytes() if trail.exists() else b"\0"
        if not left[0]:
            return False
        (endpoint, host), step = left[:_PLACE_BYTES].decode().split(), left[_PLACE_BYTES:].decode().rstrip()
        if (endpoint, step) in self.barred:
            return False
        limits = {endpoint: 1, host: STRIKES}
        limits |= {} if step == _ROW else {_EVERYWHERE: STRIKES if step.startswith(_OWN) else STRIKES_IN_ALL}
        self._strikes.update((place, step) for place in limits)
        self.barred |= {(place, step) for place, limit in limits.items() if self._strikes[place, step] >= limit}
        return True
