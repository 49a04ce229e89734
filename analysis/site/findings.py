"""Sentences that several pages need. Each takes its numbers, its denominator and its ties from its chart's rows."""

from collections.abc import Callable

from analysis.db.dataset import Rows
from analysis.site.results import Row
from analysis.site.words import day, interval, listed, percent, share

Describe = Callable[[Row], str]

_MOST_NAMED = 3  # in a tie


def leaders(rows: Rows, column: str = "n") -> Rows:
    """All the rows that have the largest value in a column, or none if that is zero."""
    most = max((row[column] or 0 for row in rows), default=0)
    return [row for row in rows if most and row[column] == most]


def commonest(rows: Rows, noun: str, name: Describe, *, adjective: str = "commonest", value: Describe = share) -> str:
    """A sentence on the row with the largest count, or on the tie for it. Empty if nothing was counted."""
    tied = leaders(rows)
    if not tied:
        return ""
    if len(tied) == 1:
        if sum(bool(row["n"]) for row in rows) == 1:
            adjective = "only"
        return f"The {adjective} {noun} is {name(tied[0])}, at {value(tied[0])}."
    names = listed([name(row) for row in tied]) if len(tied) <= _MOST_NAMED else f"{len(tied)} of them"
    return f"There is a tie for the {adjective} {noun}: {names}, at {value(tied[0])} each."


def only_the_first(shown: Rows, rows: Rows) -> str:
    """A sentence that says that a figure shows only its first rows. Empty if it shows all."""
    if len(shown) == len(rows):
        return ""
    return f"These are the first {len(shown)} of {len(rows)}; the full result has all."


def moved(rows: Rows, column: str = "share") -> str:
    """How a share went from its first scan to its last, such as "rose from 7.0% on 1 August 2026 to 36.2% on ..."."""
    known = [row for row in rows if row[column] is not None]
    if len(known) < 2:
        return "could be measured in fewer than two scans"
    first = known[0]
    last = known[-1]
    old = f"{percent(first[column])} on {day(first['started'])}"
    new = f"{percent(last[column])} on {day(last['started'])}"
    if percent(first[column]) == percent(last[column]):
        return f"was {old}, and the same on {day(last['started'])}"
    if first.get("is_sample") or last.get("is_sample"):
        return f"was {old} and {new}, though a sample leaves room for chance"
    return f"{'rose' if last[column] > first[column] else 'fell'} from {old} to {new}"


def moved_most(lines: dict[str, Rows]) -> str:
    """A sentence on the line whose share moved most, or on the tie for that."""
    moves = {}
    for name, rows in lines.items():
        shares = [row["share"] for row in rows if row["share"] is not None]
        if len(shares) > 1:
            moves[name] = round(100 * abs(shares[-1] - shares[0]), 1)
    if not moves:
        return ""
    if len(lines) == 1:
        (name,) = lines
        return f"The share for “{name}” {moved(lines[name])}."
    if not any(moves.values()):
        return "Each share is the same in its latest scan as in its first."
    names = [name for name, points in moves.items() if points == max(moves.values())]
    if len(names) == 1:
        return f"The share moved most for “{names[0]}”: it {moved(lines[names[0]])}."
    tied = listed([f"“{name}”" for name in names]) if len(names) <= _MOST_NAMED else f"{len(names)} of them"
    return f"The share moved most for {tied}, by {moves[names[0]]:.1f} points each."


def estimate(row: Row) -> str:
    """An estimate with its band, such as "81.0% (95% band: 78.4% to 83.3%)"."""
    return f"{percent(row['share'])} (95% band: {interval(row, 'low', 'high')})"
