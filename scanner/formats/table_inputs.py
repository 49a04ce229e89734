"""What the rows of the tables are made from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from checks.judging.grade import Verdict
from checks.judging.rule import Rule
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.tools.definition import Definition
from checks.traits import Trait, traits_of
from checks.util.cached import cached_property
from scanner.formats.listings import Entry, ListedRemote
from scanner.formats.visits import Visit


@dataclass(frozen=True)
class GradedVisit:
    """A visit with its observation and verdict: the input of each table that has rows for an endpoint."""

    visit: Visit
    seen: Observation
    verdict: Verdict
    scrub: Callable[[str], str]  # hides secrets: servers echo their own URL, whose query may hold a key
    segment: str  # the file in raw/visits that holds it

    def place(self, exchange: Exchange | None) -> int | None:
        """The index of an exchange in the visit."""
        return self.seen.places.get(id(exchange))

    @cached_property
    def traits(self) -> list[Trait]:
        return traits_of(self.seen)

    @property
    def tools(self) -> list[Definition]:
        return [tool.shared for tool in self.seen.tools] if self.seen.is_open else []


@dataclass(frozen=True)
class ScanInputs:
    """What a scan knows before its crawl: the input of the other stored tables."""

    listings: Callable[[], Iterable[ListedRemote]]
    entries: Sequence[Entry]  # the latest version of each
    own_rules: Sequence[Rule]
