"""How the figures of an edition differ from those of today."""

import math
from typing import Any

from analysis.db.dataset import Rows
from analysis.db.query import csv_lines
from analysis.figures import FIGURES
from analysis.privacy.policy import WITHHELD
from analysis.site.results import Row

_MOST_SHOWN = 12
_IGNORED_COLUMNS = ("scan_id", "base_id", "is_sample")
_NUMBERS_THAT_NAME_A_ROW = ("days", "top", "at_least")


def changed_values(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Rows]:
    """The changed values of each figure that has any, from two versions of aggregates.json."""
    changes = {}
    for id_, figure in then["figures"].items():
        if id_ in now["figures"] and (cells := _changed_cells(figure["rows"], now["figures"][id_]["rows"])):
            changes[id_] = cells
    return changes


def in_short(changes: dict[str, Rows], then: dict[str, Any]) -> dict[str, Row]:
    """The changes as errata.json has them, with a few values of each figure."""
    figures = {}
    for id_, cells in changes.items():
        shown = list(filter(_may_be_shown, cells))
        kept = shown[-_MOST_SHOWN:] if FIGURES[id_].spans_scans else shown[:_MOST_SHOWN]
        figures[id_] = {
            "question": then["figures"][id_]["question"],
            "cells": kept,
            "more": len(shown) - len(kept),
            "withheld": len(shown) < len(cells),
        }
    return figures


def as_csv(changes: dict[str, Rows]) -> str:
    rows = [
        [id_, ", ".join(cell["row"]), cell["column"], cell["published"], cell["now"]]
        for id_, cells in changes.items()
        for cell in filter(_may_be_shown, cells)
    ]
    return "".join(f"{line}\n" for line in csv_lines(("figure", "row", "column", "published", "now"), rows))


def _may_be_shown(cell: Row) -> bool:
    """Whether a value is no withheld total. Two versions of one of those, side by side, could betray a server."""
    return WITHHELD.isdisjoint(cell["row"])


def _changed_cells(then: Rows, now: Rows) -> Rows:
    """The numbers that differ between two versions of a figure. A column that only one of them has does not count."""
    first_rows = [rows[0] for rows in (then, now) if rows]
    if not first_rows:
        return []
    columns = [name for name in first_rows[0] if name in first_rows[-1] and name not in _IGNORED_COLUMNS]

    def key(row: Row) -> tuple[str, ...]:
        return tuple(str(row[c]) for c in columns if isinstance(row[c], str) or c in _NUMBERS_THAT_NAME_A_ROW)

    old = {key(row): row for row in then}
    new = {key(row): row for row in now}
    cells = []
    for name in old | new:
        for column in columns:
            published = old.get(name, {}).get(column)
            current = new.get(name, {}).get(column)
            if column not in _NUMBERS_THAT_NAME_A_ROW and _differ(published, current):
                cells.append({"row": list(name), "column": column, "published": published, "now": current})
    return cells


def _differ(one: object, other: object) -> bool:
    """Whether only one of two values is a number, or they are numbers that differ by more than a float's error."""
    if isinstance(one, int | float) and isinstance(other, int | float):
        return not math.isclose(one, other)
    return isinstance(one, int | float) or isinstance(other, int | float)
