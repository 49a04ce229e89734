"""Numbers and dates, as they are written."""

from collections.abc import Sequence
from datetime import datetime

from analysis.site.results import Row

NO_VALUE = "n/a"


def percent(share: float | None) -> str:
    """Never rounds something to nothing, or nearly all to all."""
    if share is None:
        return NO_VALUE
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def number(value: float | None) -> str:
    """Groups count by their mean, so a count can have a fraction."""
    if value is None:
        return NO_VALUE
    return f"{value:,.0f}" if abs(value - round(value)) < 1e-4 else f"{value:,.{1 if value >= 1 else 2}f}"


def count(value: float, noun: str) -> str:
    return f"{number(value)} {noun}{'' if value == 1 else 's'}"


def are(value: float) -> str:
    return f"{number(value)} {'is' if value == 1 else 'are'}"


def of(part: float | None, whole: float | None) -> str:
    return f"{number(part)} of {number(whole)}"


def share_of(share: float | None, part: float | None, whole: float | None) -> str:
    return f"{percent(share)} ({of(part, whole)})"


def share(row: Row) -> str:
    return share_of(row["share"], row["n"], row["total"])


def interval(row: Row, low: str = "wilson_low", high: str = "wilson_high") -> str:
    return NO_VALUE if row[low] is None else f"{percent(row[low])} to {percent(row[high])}"


def day(time: str) -> str:
    when = datetime.fromisoformat(time)
    return f"{when.day} {when:%B %Y}"


def size(in_bytes: int) -> str:
    if in_bytes >= 1_000_000:
        return f"{number(round(in_bytes / 1_000_000, 1))} MB"
    return count(in_bytes, "byte") if in_bytes < 1000 else f"{number(round(in_bytes / 1000, 1))} kB"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def mid_sentence(text: str) -> str:
    """An abbreviation keeps its capitals."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]
