"""What a crawl has found so far."""

from collections import Counter
from dataclasses import dataclass, field

from checks.observation.observe import Observation


@dataclass
class Tally:
    total: int  # endpoints
    access: Counter[str] = field(default_factory=Counter)
    finished: set[str] = field(default_factory=set)  # the ids of those with a final record
    seconds_left: float | None = None

    def note_final(self, endpoint_id: str, seen: Observation) -> None:
        self.finished.add(endpoint_id)
        self.access[seen.access] += 1
