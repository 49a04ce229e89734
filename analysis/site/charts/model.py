"""What a chart shows, apart from its size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Bar:
    label: str
    text: str  # its value, as it is printed beside it
    parts: Mapping[str, float]  # a count for each key of the chart's `fills`
    total: float | None = None  # with one, its length is a share of that; without, it is the count
    start: float = 0  # for a bar that floats, as in a waterfall

    def length(self, count: float) -> float:
        return count / self.total if self.total else count


@dataclass(frozen=True)
class Bars:
    rows: Sequence[Bar]
    fills: Mapping[str, str]
    has_legend: bool = True
    key: str = ""  # how to read it, where the legend does not say

    def table(self) -> Iterator[dict[str, Any]]:
        """The values that are drawn, a row for each part of each bar."""
        for bar in self.rows:
            for part, count in bar.parts.items():
                share = round(count / bar.total, 6) if bar.total else None
                yield {"label": bar.label, "part": part, "n": count, "total": bar.total, "share": share}


@dataclass(frozen=True)
class Point:
    x: str | int  # a time in UTC, or a number of days
    share: float | None
    band: tuple[float, float] | None = None  # shaded along the line
    sample_interval: tuple[float, float] | None = None  # a sample is drawn apart from the line

    @property
    def is_sample(self) -> bool:
        return self.sample_interval is not None

    @property
    def bounds(self) -> tuple[float, float] | tuple[None, None]:
        """The low and the high end of its interval or its band."""
        return self.sample_interval or self.band or (None, None)


@dataclass(frozen=True)
class Lines:
    lines: Mapping[str, Sequence[Point]]
    marked: Sequence[str] = ()  # times at which an upright line is drawn
    days_title: str = ""  # with one, x counts days
    in_panels: bool = False  # each line in a chart of its own, on its own scale
    key: str = ""

    def table(self) -> Iterator[dict[str, Any]]:
        """The values that are drawn, a row for each point."""
        for name, points in self.lines.items():
            for point in points:
                low, high = point.bounds
                when = {"days" if self.days_title else "time": point.x}
                yield {
                    "line": name,
                    **when,
                    "share": point.share,
                    "low": low,
                    "high": high,
                    "is_sample": point.is_sample,
                }


Chart = Bars | Lines
