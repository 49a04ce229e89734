"""Turn a figure's rows into bars and a table. over_time.py does the same with lines."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.db.dataset import Rows
from analysis.figures import FIGURES
from analysis.site.charts import Bar, Bars, Chart, style
from analysis.site.findings import Describe
from analysis.site.labels import label
from analysis.site.parts import Exhibit
from analysis.site.results import Row
from analysis.site.words import joined, number, of, percent, share, share_of
from checks.protocol.revisions import HEADLINE

Column = tuple[str, Describe]  # a table's heading, and what its cell says of a row

NOTHING = "Nothing to count in this scan."
READINESS_FILLS = {
    "ready": style.BLUE,
    "ahead": style.LIGHT_BLUE,
    "unknown": style.HATCHED,
    "not_ready": style.LIGHT_ORANGE,
}


@dataclass(frozen=True)
class Drawing:
    """A chart, and the same as a table."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    chart: Chart | None = None
    note: str = ""


def exhibit(id_: str, drawing: Drawing, finding: str, denominator: str, note: str = "", question: str = "") -> Exhibit:
    """A figure as it is shown. `finding`, `denominator` and `note` are sentences for the reader.

    It has the question of its SQL, unless it is given one, as it must be for a question with `$revision`.
    """
    question = question or FIGURES[id_.partition(".")[0]].question(HEADLINE)
    if not drawing.rows:
        return Exhibit(id_, question, finding or NOTHING, denominator, drawing.columns, [])
    note = joined(note, drawing.note)
    return Exhibit(id_, question, finding, denominator, drawing.columns, drawing.rows, drawing.chart, note)


def table(rows: Rows, columns: Sequence[Column], chart: Chart | None = None, note: str = "") -> Drawing:
    cells = [[describe(row) for _, describe in columns] for row in rows]
    return Drawing([heading for heading, _ in columns], cells, chart, note)


def counted(heading: str, column: str) -> Column:
    return heading, lambda row: number(row[column])


def in_percent(heading: str, column: str = "share") -> Column:
    return heading, lambda row: percent(row[column])


def bars(rows: Sequence[Bar], fills: dict[str, str], *, has_legend: bool = True, key: str = "") -> Bars | None:
    """A chart of these bars, if there are any."""
    return Bars(rows, fills, has_legend, key) if rows else None


def share_bars(rows: Rows, name: Describe, fill: str = style.BLUE) -> Bars | None:
    """One plain bar for each row that has `n`, `total` and a `share`."""
    drawn = [Bar(name(row), share(row), {"Count": row["n"]}, row["total"]) for row in rows if row["total"]]
    return bars(drawn, {"Count": fill})


def shares(rows: Rows, heading: str, name: Describe, *extra: Column, fill: str = style.BLUE) -> Drawing:
    """Plain bars and their table, for rows that have `n`, `total` and a `share`."""
    columns = [(heading, name), counted("Count", "n"), counted("Of", "total"), in_percent("Share"), *extra]
    return table(rows, columns, share_bars(rows, name, fill))


def readiness_bars(rows: Rows, name: Describe, value: Describe, *, as_counts: bool = False) -> Bars | None:
    """One stacked bar for each row of open endpoints by readiness: all as long as each other, or as their counts."""
    drawn = []
    for row in rows:
        parts = {label(part): row[part] for part in READINESS_FILLS}
        drawn.append(Bar(name(row), value(row), parts, None if as_counts else row["total"]))
    return bars(drawn, {label(part): fill for part, fill in READINESS_FILLS.items()})


def ready_share(row: Row) -> str:
    return share_of(row["share"], row["ready"], row["total"])


def readiness(rows: Rows, heading: str, key: str, *, as_counts: bool = False) -> Drawing:
    """Stacked bars and their table, for rows of open endpoints by readiness that `key` names."""

    def name(row: Row) -> str:
        return label(row[key])

    def value(row: Row) -> str:
        return f"{of(row['ready'], row['total'])} ready"

    rows = [row for row in rows if row["total"]]
    columns = [(heading, name), ("Ready", ready_share), counted("Not ready", "not_ready")]
    columns += [counted(label(part), part) for part in ("ahead", "unknown") if any(row[part] for row in rows)]
    return table(rows, columns, readiness_bars(rows, name, value, as_counts=as_counts))


def bare_table(id_: str, question: str, rows: Rows) -> Exhibit:
    """A bare table, for a figure that no page places."""
    cells = [[percent(cell) if name == "share" else str(cell) for name, cell in row.items()] for row in rows]
    return exhibit(id_, Drawing(list(rows[0]), cells), "", "As its SQL says.", question=question)
