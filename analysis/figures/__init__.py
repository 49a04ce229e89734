"""A figure is one file in figures/: its name is the id, its first line the question, and the rest the query."""

import re
from dataclasses import dataclass
from importlib.resources import files

_WITHHELD, _SPANS, _WHOLE = "-- Needs what an export withholds.", "-- Spans scans.", "-- Of the whole source."
_GUARDED = "-- When guarded: "


@dataclass(frozen=True)
class Figure:
    id: str
    sql: str

    @property
    def question(self) -> str:
        return self.sql.removeprefix("-- ").partition("?")[0] + "?"

    @property
    def _comments(self) -> list[str]:
        return re.findall(r"^--.*", self.sql, re.M)

    @property
    def notes(self) -> list[str]:
        """The comments that are for readers."""
        return [line for line in self._comments if not line.startswith((_WITHHELD, _SPANS, _WHOLE, _GUARDED))]

    @property
    def is_withheld(self) -> bool:
        """An export lacks its rows, and so carries its result."""
        return _WITHHELD in self._comments

    @property
    def spans_scans(self) -> bool:
        """The others see the newest scan alone."""
        return _SPANS in self._comments

    @property
    def is_of_whole_source(self) -> bool:
        """It counts entries that have no server, so it says nothing of some servers."""
        return _WHOLE in self._comments

    @property
    def guarded_sql(self) -> str | None:
        """Without the cells that would set a count of hosts against one of endpoints. A subset lacks such a figure."""
        kept = (line.removeprefix(_GUARDED) for line in self._comments if line.startswith(_GUARDED))
        return next((f"WITH figure AS (\n{self.sql}\n) {select}" for select in kept), None)


_FILES = sorted(files("analysis").joinpath("figures").iterdir(), key=lambda file: file.name)
FIGURES = {
    figure.id: figure
    for figure in (Figure(file.name[:-4], file.read_text("utf-8")) for file in _FILES if file.name.endswith(".sql"))
}
