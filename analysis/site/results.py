"""aggregates.json, as the pages read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from analysis.db.dataset import Rows
from analysis.figures import FIGURES
from checks.util.text import printable

Row = dict[str, Any]


def where(rows: Rows, **values: object) -> Rows:
    return [row for row in rows if all(row[column] == value for column, value in values.items())]


@dataclass(frozen=True)
class Results:
    aggregates: dict[str, Any]

    def __getitem__(self, figure: str) -> Rows:
        return self._printable[figure]

    @cached_property
    def _printable(self) -> dict[str, Rows]:
        """The rows without control characters, which a table that was tampered with may hold."""
        return {
            id_: [{key: printable(v) if isinstance(v, str) else v for key, v in row.items()} for row in figure["rows"]]
            for id_, figure in self.aggregates["figures"].items()
        }

    @cached_property
    def cohorts(self) -> list[tuple[str, str, "Results"]]:
        """For each named list: what the names of its files begin with, its name, and its own results."""
        found = []
        for place, cohort in enumerate(self.aggregates["cohorts"], 1):
            figures = {id_: {"rows": rows} for id_, rows in cohort["figures"].items()}
            its = Results(self.aggregates | {"figures": figures, "cohorts": []})
            found.append((f"list-{place}-", printable(cohort["name"]), its))
        return found

    @property
    def scan(self) -> Row:
        return dict(self.aggregates["scan"])

    @property
    def revision(self) -> str:
        return str(self.aggregates["revision"])

    @property
    def has_history(self) -> bool:
        return bool(self["trend"])

    @property
    def is_guarded(self) -> bool:
        return bool(self.aggregates.get("guarded"))

    @property
    def is_narrowed(self) -> bool:
        return bool(self.aggregates["subset"] or self.aggregates["cohorts"])

    def shows(self, figure: str) -> bool:
        if figure not in FIGURES:
            return True
        return figure not in self.aggregates["left_out"] and (self.has_history or not FIGURES[figure].spans_scans)
