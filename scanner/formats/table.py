"""What a table is. Its Parquet schema, its view, its docs and what an export keeps of it all follow from this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from scanner.formats.table_inputs import GradedVisit, ScanInputs

# As DuckDB names them.
TEXT, FLAG, COUNT, NUMBER, TEXTS = "VARCHAR", "BOOLEAN", "INTEGER", "DOUBLE", "VARCHAR[]"
TIME, DAY, COUNTS = "TIMESTAMPTZ", "DATE", "MAP(VARCHAR, BIGINT)"

Rows = Iterable[Mapping[str, Any]]  # a column that a row leaves out is null


@dataclass(frozen=True)
class Narrowed:
    """A column that is public only in a coarser form."""

    sql: str
    note: str


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    meaning: str
    public: bool | Narrowed = False
    anonymous: Narrowed | None = None  # its form in an anonymous export, if it could name a server

    @property
    def anonymous_name(self) -> str:
        return f"{self.name}_id" if self.anonymous is KEYED_NAME else self.name


# In these, {} stands for the column.
KEYED = Narrowed("keyed({})", "Keyed, so that it can be matched with no other data")
KEYED_NAME = Narrowed("keyed({})", "A keyed id in its place")
BLANK = Narrowed("CASE WHEN false THEN {} END", "Withheld in an anonymous export, and so always null")
MONTH = Narrowed("date_trunc('month', {})", "The start of its month")

SCAN_ID = Column("scan_id", TEXT, "The scan that this row belongs to", public=True)
ENDPOINT_ID = Column(
    "endpoint_id",
    TEXT,
    "Stable across scans: the start of the SHA-256 of the normalised URL",
    public=True,
    anonymous=KEYED,
)


@dataclass(frozen=True)
class Table:
    """Add columns; never rename, retype or remove one."""

    name: str
    row: str  # what one row is
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    public: bool | str = False  # or SQL that says which rows are
    of_visit: Callable[[GradedVisit], Rows] | None = None
    of_scan: Callable[[ScanInputs], Rows] | None = None

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    @property
    def is_stored(self) -> bool:
        """In a scan folder. The others are worked out from scans, and written only into an export."""
        return bool(self.of_visit or self.of_scan)

    @property
    def public_columns(self) -> list[Column]:
        return [column for column in self.columns if column.public] if self.public else []


def visit_table(
    row: str, key: tuple[str, ...], *columns: Column, public: bool | str = False
) -> Callable[[Callable[[GradedVisit], Rows]], Table]:
    """Make a table of a function that yields each endpoint's rows. The grader fills in both ids."""
    return lambda rows: Table(rows.__name__, row, ("scan_id", *key), (SCAN_ID, *columns), public, of_visit=rows)


def scan_table(
    row: str, key: tuple[str, ...], *columns: Column, public: bool | str = False
) -> Callable[[Callable[[ScanInputs], Rows]], Table]:
    """Make a table of a function that yields the rows which do not depend on the crawl."""
    return lambda rows: Table(rows.__name__, row, ("scan_id", *key), (SCAN_ID, *columns), public, of_scan=rows)


def among(column: str, values: Iterable[str]) -> str:
    """SQL for ids of our own."""
    return f"{column} IN ({', '.join(map(repr, values))})"
