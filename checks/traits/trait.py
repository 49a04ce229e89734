"""A trait: something that an endpoint is built or hosted on, and the sign that shows it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import StrEnum

from checks.observation.transcript import Exchange
from checks.traits.clues import Clues

# Yields the exchanges that show it, or None for a default domain, which is seen without one.
Detector = Callable[[Clues], Iterable[Exchange | None]]


class Kind(StrEnum):
    SDK = "sdk"
    FRAMEWORK = "framework"
    PLATFORM = "platform"
    EDGE = "edge"


def nothing(clues: Clues) -> Iterable[Exchange]:
    return ()


@dataclass(frozen=True, slots=True)
class TraitDefinition:
    """How one SDK, framework, platform or edge network is recognised, and what its users should do."""

    kind: Kind
    name: str
    label: str
    sign: Detector = nothing
    hint: Detector = nothing  # weaker: it counts only where no rival of its kind shows a sign
    outranks: tuple[str, ...] = ()  # no rivals: it is built on them, or is a generation of them
    needs: tuple[str, ...] = ()  # SDKs, one of which must show too
    product: str | None = None  # the name that the generations of one SDK share, if the label is not that
    upgrade: str | None = None  # advice for a server that does not know `server/discover`
    setting: str | None = None  # advice that holds for the newest release too
    cues: frozenset[str] = frozenset()  # if it has any, it is looked for only where one is among `Clues.cues`

    def advice(self, *, needs_upgrade: bool = True) -> str:
        """What makes a server on this ready: the upgrade if it needs one, and the setting. Empty if there is none."""
        steps = (self.upgrade, self.setting) if needs_upgrade else (self.setting,)
        return " ".join(step for step in steps if step)


@dataclass(frozen=True)
class Trait:
    """A trait that an endpoint showed."""

    kind: str
    name: str
    exchange: Exchange | None  # None for a default domain
