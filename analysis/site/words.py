"""Numbers and dates, as they are written."""

from collections.abc import Sequence
from datetime import datetime

from analysis.site.results import Row

NO_VALUE = "n/a"


def percent(share: float | None) -> str:
    """A share to one decimal. Something is never rounded to nothing, nor nearly all to all."""
    if share is None:
        return NO_VALUE
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:.1%}"


def round_percent(share: float) -> str:
    """A share for a headline: in whole points, unless it is close to none or to all."""
    if share in (0, 1) or 0.095 <= share < 0.99:
        return f"{share:.0%}"
    return percent(share)


def number(value: float | None) -> str:
    """A count. It can have a fraction, because a host or a publisher counts by the mean of its endpoints."""
    if value is None:
        return NO_VALUE
    if abs(value - round(value)) < 1e-4:
        return f"{value:,.0f}"
    return f"{value:,.1f}" if value >= 1 else f"{value:.2f}"


def count(value: float, noun: str, plural: str = "") -> str:
    """Such as "1 host" or "2 hosts"."""
    return f"{number(value)} {agree(value, noun, plural or noun + 's')}"


def agree(value: float, singular: str, plural: str) -> str:
    """The form of a word that goes with a count."""
    return singular if value == 1 else plural


def are(value: float) -> str:
    """Such as "1 is" or "2 are"."""
    return count(value, "is", "are")


def of(part: float | None, whole: float | None) -> str:
    """Such as "1 of 4"."""
    return f"{number(part)} of {number(whole)}"


def share_of(share: float | None, part: float | None, whole: float | None) -> str:
    """Such as "25.0% (1 of 4)"."""
    if not whole:
        return "none to count"
    return f"{percent(share)} ({of(part, whole)})"


def share(row: Row) -> str:
    return share_of(row["share"], row["n"], row["total"])


def some_of(part: float, whole: float, noun: str, verb: tuple[str, str]) -> str:
    """Such as "1 of 4 hosts (25.0%) fails", as the start of a sentence. `verb` is its singular and its plural."""
    if whole == 1 and part == 1:
        return f"The only {noun} {verb[0]}"
    if part == 0:
        return f"None of the {number(whole)} {noun}s {verb[0]}" if whole > 1 else f"No {noun} {verb[0]}"
    return f"{of(part, whole)} {noun}s ({percent(part / whole)}) {agree(part, *verb)}"


def interval(row: Row, low: str = "wilson_low", high: str = "wilson_high") -> str:
    """Such as "10.0% to 20.0%", or one share if both ends read the same."""
    if percent(row[low]) == percent(row[high]):
        return percent(row[low])
    return f"{percent(row[low])} to {percent(row[high])}"


def day(time: str) -> str:
    when = datetime.fromisoformat(time)
    return f"{when.day} {when:%B %Y}"


def month(time: str) -> str:
    """Such as "July 2026", for a date or a revision."""
    return f"{datetime.fromisoformat(time):%B %Y}"


def size(in_bytes: int) -> str:
    if in_bytes >= 1_000_000:
        return f"{number(round(in_bytes / 1_000_000, 1))} MB"
    if in_bytes >= 1000:
        return f"{number(round(in_bytes / 1000, 1))} kB"
    return count(in_bytes, "byte")


def listed(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def mid_sentence(text: str) -> str:
    """The text with a small first letter, unless it starts with an abbreviation."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]


def joined(*sentences: str) -> str:
    """The sentences that are not empty, as one text."""
    return " ".join(filter(None, sentences))
