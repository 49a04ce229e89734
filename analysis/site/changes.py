"""How the figures of an edition differ from those of today."""

import math
from typing import Any

from analysis.db.dataset import Rows
from analysis.db.query import csv_lines
from analysis.figures import FIGURES
from analysis.privacy.policy import WITHHELD
from analysis.site.results import Row

_MOST_SHOWN = 12
_NUMBERS_THAT_NAME_A_ROW = ("days", "top", "at_least")


def changed_values(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Rows]:
    """The changed values of each figure that has any, from two versions of aggregates.json."""
    old, new = then["figures"], now["figures"]
    return {id_: cells for id_ in old if id_ in new and (cells := _changed_cells(old[id_]["rows"], new[id_]["rows"]))}


def in_short(changes: dict[str, Rows], then: dict[str, Any]) -> dict[str, Row]:
    """The changes as errata.json has them, with a few values of each figure."""
    figures = {}
    for id_, cells in changes.items():
        shown = list(filter(_may_be_shown, cells))
        kept = shown[-_MOST_SHOWN:] if FIGURES[id_].spans_scans else shown[:_MOST_SHOWN]
        figures[id_] = {"question": then["figures"][id_]["question"], "cells": kept, "more": len(shown) - len(kept)}
        figures[id_]["withheld"] = len(shown) < len(cells)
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
    columns = [column for column in (then or now or [{}])[0] if all(column in rows[0] for rows in (then, now) if rows)]
    columns = [column for column in columns if column not in ("scan_id", "base_id", "is_sample")]

    def key(row: Row) -> tuple[str, ...]:
        return tuple(str(row[c]) for c in columns if isinstance(row[c], str) or c in _NUMBERS_THAT_NAME_A_ROW)

    old, new = ({key(row): row for row in rows} for rows in (then, now))
    return [
        {"row": list(name), "column": column, "published": values[0], "now": values[1]}
        for name in old | new
        for column in columns
        if column not in _NUMBERS_THAT_NAME_A_ROW
        and _differ(values := [rows.get(name, {}).get(column) for rows in (old, new)])
    ]


def _differ(values: list[Any]) -> bool:
    """Whether only one of two values is a number, or they are numbers that differ by more than a float's error."""
    numbers = [value for value in values if isinstance(value, int | float)]
    return not math.isclose(*numbers) if len(numbers) == 2 else bool(numbers)
