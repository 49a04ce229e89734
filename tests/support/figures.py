"""Reading the rows of figures, and the expected rows that more than one file of tests needs."""

from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.figures.aggregates import figures_of
from scanner.formats.scans import find_scans
from tests.support.histories import day

# figure: which rows, which columns, and their values
HISTORY_ANSWERS = {
    "panel": ({}, "base total ready_before ready", [
        ("previous", 4, 1, 3), ("previous", 4, 3, 2), ("first", 4, 1, 3), ("first", 2, 0, 1),
    ]),
    "reconciliation": ({"base": "previous", "is_zero": False}, "ready_before ready term n undone", [
        (1, 4, "upgraded", 2, 1), (1, 4, "arrived", 1, None), (4, 2, "regressed", 1, 0), (4, 2, "departed", 1, None),
    ]),
    "noise_floor": ({"event": "readiness"}, "n total waiting", [(1, 2, 1)]),
    "lifetimes": ({}, "cohort days at_risk n censored share", [
        ("arrived", 10, 2, 0, 2, 1), ("already_there", 20, 4, 2, 2, 0.5),
    ]),
    "time_to_ready": ({"family": "all"}, "cohort days at_risk n censored ended share", [
        ("arrived", 0, 2, 1, 0, 0, 0.5), ("arrived", 10, 1, 0, 1, 0, 0.5),
        ("already_there", 0, 4, 1, 0, 0, 0.25), ("already_there", 10, 3, 2, 0, 0, 0.75),
        ("already_there", 20, 1, 0, 0, 1, 0.75),
    ]),
    "departures": ({}, "reason n total", [("dead", 1, 2), ("deprecated", 1, 2)]),
    "tool_drift": ({}, "change n total same_version version_known", [
        ("any", 3, 3, 2, 3), ("added", 1, 3, 0, 1), ("digits_only", 1, 3, 1, 1), ("removed", 1, 3, 1, 1),
    ]),
    "tool_breaks": ({"is_zero": False}, "status n total same_version", [("waiting", 1, 2, 1)]),
    "tools_unseen": ({}, "reason n total servers", [("failed", 9, 14, 4)]),
    "feature_curves": ({}, "feature scan_id share", [
        ("auth.iss", day(0), 0), ("auth.iss", day(1), 1), ("auth.iss", day(2), 1),
    ]),
    "sdk_trend": ({"family": "python-1"}, "ready total", [(0, 2), (1, 2), (1, 1)]),
}  # fmt: skip
CLIENT_FIGURES = {"client_reach", "client_causes", "client_readiness", "client_steps", "client_trend"}


def pick(rows, columns, **where):
    """The named columns of the rows that match `where`. `is_zero` there matches on whether `n` is 0 or null."""
    rows = [row | {"is_zero": not row.get("n")} for row in rows]
    return [tuple(row[name] for name in columns.split()) for row in rows if where.items() <= row.items()]


def rows_of(folder, figure, **view):
    """The rows of one figure, for the scans in a folder."""
    scans = find_scans([folder])
    return figures_of(Dataset(scans), View(scans, **view), [FIGURES[figure]])[figure]
