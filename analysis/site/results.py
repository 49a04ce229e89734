"""aggregates.json, as the pages read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from analysis.db.dataset import Rows
from analysis.figures import FIGURES
from checks.util.text import printable

Row = dict[str, Any]


def where(rows: Rows, **values: object) -> Rows:
    """The rows that have these values."""
    return [row for row in rows if all(row[column] == value for column, value in values.items())]


def find(rows: Rows, **values: object) -> Row | None:
    """The row that has these values, if there is one."""
    found = where(rows, **values)
    return found[0] if found else None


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
            results = Results(self.aggregates | {"figures": figures, "cohorts": []})
            found.append((f"list-{place}-", printable(cohort["name"]), results))
        return found

    @property
    def scan(self) -> Row:
        return dict(self.aggregates["scan"])

    @property
    def revision(self) -> str:
        return str(self.aggregates["revision"])

    @property
    def has_history(self) -> bool:
        """Whether figures over time may be shown. Servers chosen by how they ended up give no rate of change."""
        return bool(self["trend"]) and not self.outcome_columns

    @property
    def outcome_columns(self) -> list[str]:
        """The columns that a subset's filter reads, and that an upgrade could change."""
        subset = self.aggregates.get("subset")
        return list(subset["outcome_columns"]) if subset else []

    @property
    def is_quick(self) -> bool:
        return bool(self.scan["options"]["depth"] == "quick")

    @property
    def is_pilot(self) -> bool:
        return "per_host" in self.scan["options"]

    @property
    def is_guarded(self) -> bool:
        return bool(self.aggregates.get("guarded"))

    @property
    def is_narrowed(self) -> bool:
        return bool(self.aggregates["subset"] or self.aggregates["cohorts"])

    def has(self, figure: str) -> bool:
        """Whether the report has a result for a figure of FIGURES."""
        if figure in self.aggregates["left_out"]:
            return False
        return bool(self["trend"]) or not FIGURES[figure].spans_scans

    def shows(self, figure: str) -> bool:
        """Whether a page may show a figure."""
        if figure not in FIGURES:
            return True
        return self.has(figure) and (self.has_history or not FIGURES[figure].spans_scans)

    def row(self, figure: str, **values: object) -> Row:
        """The one row of a figure that has these values."""
        (found,) = where(self[figure], **values)
        return found
