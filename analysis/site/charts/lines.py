"""Lines as a Vega specification: all in one plot with a label at the end of each, or a panel for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from textwrap import shorten, wrap

from analysis.site.charts import style
from analysis.site.charts.model import Lines, Point
from analysis.site.charts.style import Vega, characters_in, text
from analysis.site.words import percent

_AXIS_WIDTH = 40
_DAY = 86_400_000  # Vega counts in milliseconds
_MOST_DOTS = 16  # on a line with more points, only the last gets a dot
_TICK_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.25, 0.5)


@dataclass(frozen=True)
class _Plot:
    """The rectangle that lines are drawn in, and the shares at which it has a gridline."""

    x: float
    y: float
    width: float
    height: float
    ticks: Sequence[float]

    def y_of(self, share: float) -> float:
        return self.y + self.height * (self.ticks[-1] - share) / (self.ticks[-1] - self.ticks[0])


def vega(chart: Lines, width: int) -> Vega:
    """The chart's specification for this width."""
    if chart.in_panels:
        return _panels(chart, width)
    is_wide = width == style.WIDE
    label_width = 150 if is_wide else 84
    ticks = _share_ticks([point for points in chart.lines.values() for point in points], 7)
    plot = _Plot(_AXIS_WIDTH, 16, width - _AXIS_WIDTH - label_width - 14, 330 if is_wide else 250, ticks)
    colours = dict(zip(chart.lines, style.LINE_COLOURS, strict=False))
    texts, bottom = _end_labels(chart, plot, colours, label_width, 14 if is_wide else 12)
    return {
        "height": max(plot.y + plot.height + (46 if chart.days_title else 26), bottom),
        "data": [{"name": "texts", "values": texts}],
        "marks": [_plot_group(chart, plot, colours), style.text_marks("texts")],
    }


def _panels(chart: Lines, width: int) -> Vega:
    columns = 1
    if width == style.WIDE:
        columns = min(len(chart.lines), 2 if len(chart.lines) <= 4 else 3)
    gap = 30
    panel_width = (width - gap * (columns - 1)) / columns
    plot_height = 170 if panel_width > style.NARROW else 120
    panel_height = plot_height + 76
    groups = []
    texts = []
    for place, (name, points) in enumerate(chart.lines.items()):
        left = (place % columns) * (panel_width + gap)
        top = (place // columns) * panel_height
        plot = _Plot(left + _AXIS_WIDTH, top + 32, panel_width - _AXIS_WIDTH - 6, plot_height, _share_ticks(points, 4))
        groups.append(_plot_group(chart, plot, {name: style.BLUE}))
        title = shorten(name, characters_in(panel_width, 13) - 8, placeholder="…")
        texts.append(text(title, left, top + 14, 13, bold=True))
        texts.append(
            text(percent(_last(points).share), left + panel_width - 2, top + 14, 13, style.BLUE, "right", True)
        )
    return {
        "height": math.ceil(len(chart.lines) / columns) * panel_height - 18,
        "data": [{"name": "texts", "values": texts}],
        "marks": [*groups, style.text_marks("texts")],
    }


def _last(points: Sequence[Point]) -> Point:
    """The last point that has a share."""
    return next((point for point in reversed(points) if point.share is not None), points[-1])


def _share_ticks(points: Sequence[Point], most_steps: int) -> list[float]:
    """Round shares that enclose the points. They start at zero, unless every point is far above it."""
    shares = [point.share for point in points if point.share is not None]
    shares += [end for point in points for end in point.bounds if end is not None]
    low = min(shares, default=0)
    high = max(shares, default=0) or 0.01
    low = max(0, min(low, high - 0.1)) if low > 0.7 else 0
    for step in _TICK_STEPS:
        first = math.floor(round(low / step, 6))
        last = math.ceil(round(high / step, 6))
        if last - first <= most_steps:
            break
    return [round(number * step, 3) for number in range(first, last + 1)]


def _end_labels(
    chart: Lines, plot: _Plot, colours: Mapping[str, str], width: int, size: int
) -> tuple[list[Vega], float]:
    """Each line's last share and its name, level with its end as far as the others allow. Also where they end."""
    line_height = size + 2
    heights = {name: plot.y_of(_last(points).share or 0) for name, points in chart.lines.items()}
    names = sorted(heights, key=lambda name: heights[name])
    wrapped = {name: wrap(name, characters_in(width, size), max_lines=3, placeholder="…") for name in names}
    room = {name: line_height * (len(wrapped[name]) + 1) + 6 for name in names}
    texts = []
    free_from = 0.0
    still_needed = float(sum(room.values()))
    for name in names:
        lowest_top = plot.y + plot.height + 16 - still_needed
        top = max(free_from, min(heights[name] - line_height * 0.7, lowest_top))
        x = plot.x + plot.width + 12
        value = percent(_last(chart.lines[name]).share)
        texts.append(text(value, x, top + line_height, size + 2, colours[name], bold=True))
        for number, line in enumerate(wrapped[name], 2):
            texts.append(text(line, x, top + line_height * number, size, colours[name]))
        free_from = top + room[name]
        still_needed -= room[name]
    return texts, free_from


def _position(x: str | int) -> int:
    if isinstance(x, int):
        return x
    return int(datetime.fromisoformat(x).replace(tzinfo=UTC).timestamp() * 1000)


def _x_axis(chart: Lines, positions: Sequence[int], width: float) -> Vega:
    """Days, or the dates of as many scans as there is room for, with the first and the last among them."""
    axis: Vega = {"scale": "x", "orient": "bottom", "labelFlush": True, "labelPadding": 13}
    if chart.days_title:
        return axis | {"title": chart.days_title, "titlePadding": 10, "tickCount": width // 50, "tickMinStep": 1}
    first = positions[0]
    last = positions[-1]
    date_format = "%-d %b %Y"
    label_width = 108
    if last - first < 2 * _DAY:
        date_format = "%-d %b %H:%M"
    elif last - first >= 300 * _DAY:
        date_format = "%b %Y"
        label_width = 90
    gaps = max(1, int(width / label_width))
    least_gap = 0.85 * (last - first) * label_width / width
    ticks = [first]
    for step in range(1, gaps):
        even_position = first + (last - first) * step / gaps
        _, nearest = min((abs(position - even_position), position) for position in positions)
        if min(nearest - ticks[-1], last - nearest) >= least_gap:
            ticks.append(nearest)
    return axis | {"values": [*ticks, last], "formatType": "utc", "format": date_format}


def _plot_group(chart: Lines, plot: _Plot, colours: Mapping[str, str]) -> Vega:
    """The axes and the marks of the lines that `colours` names. Every plot of a chart spans the same time."""
    positions = sorted({_position(point.x) for points in chart.lines.values() for point in points})
    place = {"x": {"field": "x", "scale": "x"}, "y": {"field": "y", "scale": "y"}}
    data: list[Vega] = []
    marks: list[Vega] = []

    def draw(kind: str, rows: list[Vega], encoding: Vega, **constants: object) -> None:
        if rows:
            data.append({"name": f"rows{len(data)}", "values": rows})
            encoding = encoding | {channel: {"value": value} for channel, value in constants.items()}
            marks.append({"type": kind, "from": {"data": data[-1]["name"]}, "encode": {"enter": encoding}})

    marked = [{"x": x} for x in map(_position, chart.marked) if positions[0] <= x <= positions[-1]]
    draw("rule", marked, {"x": place["x"]}, y=0, y2=plot.height, stroke=style.MUTED, strokeDash=[3, 3])
    span = place | {"y": {"field": "low", "scale": "y"}, "y2": {"field": "high", "scale": "y"}}
    for name, colour in colours.items():
        rows = [_row(point) for point in chart.lines[name] if point.share is not None]
        samples = [row for row in rows if row["is_sample"]]
        on_line = [row for row in rows if not row["is_sample"]]
        banded = [row for row in on_line if row["low"] is not None]
        dots = on_line if len(on_line) <= _MOST_DOTS else on_line[-1:]
        stops_early = [row for row in rows[-1:] if row["x"] < positions[-1] and not chart.in_panels]
        draw("rule", stops_early, place, x2=plot.width + 8, stroke=style.GREY, strokeDash=[1, 3])  # leads to its label
        draw("area", banded, span, fill=colour, fillOpacity=0.1)
        draw("line", on_line, place, stroke=colour, strokeWidth=2.5, strokeJoin="round")
        draw("symbol", dots, place, fill=colour, size=55)
        draw("rule", samples, span, stroke=colour)
        draw("symbol", samples, place, fill=style.PAPER, stroke=colour, size=55)
    share_axis: Vega = {"scale": "y", "orient": "left", "values": plot.ticks, "format": ".1~%"}
    share_axis |= {"grid": True, "domain": False, "ticks": False, "labelPadding": 7, "labelOffset": 4}
    size = {"x": plot.x, "y": plot.y, "width": plot.width, "height": plot.height}
    return {
        "type": "group",
        "encode": {"enter": {channel: {"value": value} for channel, value in size.items()}},
        "signals": [{"name": "width", "value": plot.width}, {"name": "height", "value": plot.height}],
        "data": data,
        "scales": [
            {"name": "x", "domain": [positions[0], positions[-1]], "range": [0, plot.width], "zero": False},
            {"name": "y", "domain": [plot.ticks[0], plot.ticks[-1]], "range": [plot.height, 0], "zero": False},
        ],
        "axes": [share_axis, _x_axis(chart, positions, plot.width)],
        "marks": marks,
    }


def _row(point: Point) -> Vega:
    low, high = point.bounds
    return {"x": _position(point.x), "y": point.share, "low": low, "high": high, "is_sample": point.is_sample}
