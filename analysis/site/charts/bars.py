"""Bars as a Vega specification. On a desktop each label stands beside its bar, and on a phone above it."""

import math
from textwrap import wrap

from analysis.site.charts import style
from analysis.site.charts.model import Bars
from analysis.site.charts.style import CHARACTER_WIDTH, Vega, characters_in, text

_LEGEND_LINE = 20
_WIDEST_LABEL = 330


def vega(chart: Bars, width: int) -> Vega:
    """The chart's specification for this width."""
    legend, top = _legend(chart, width)
    if width == style.WIDE:
        left, right = _margins(chart)
        thickness = 40 if len(chart.rows) <= 5 else 26
        texts, bar_tops, height = _labels_beside(chart, left, width - right, top, thickness)
    else:
        left, right = 0, 0
        texts, bar_tops, height = _labels_above(chart, width, top)
        thickness = 14
    box = {
        "x": {"field": "start", "scale": "length"},
        "x2": {"field": "end", "scale": "length"},
        "y": {"field": "y"},
        "height": {"value": thickness},
        "fill": {"field": "fill"},
    }
    return {
        "height": height,
        "data": [{"name": "boxes", "values": _boxes(chart, bar_tops)}, {"name": "texts", "values": texts}],
        "scales": [
            {"name": "length", "type": "linear", "domain": [0, _full_length(chart)], "range": [left, width - right]},
            {"name": "fill", "type": "ordinal", "domain": list(chart.fills), "range": list(chart.fills.values())},
        ],
        "legends": legend,
        "marks": [{"type": "rect", "from": {"data": "boxes"}, "encode": {"enter": box}}, style.text_marks("texts")],
    }


def _ends(chart: Bars) -> list[float]:
    return [bar.start + bar.length(sum(bar.parts.values())) for bar in chart.rows]


def _shows_the_whole(chart: Bars) -> bool:
    """Whether the bars are drawn on a track of 100%. Shares that are all small get their own scale instead."""
    are_shares = all(bar.total for bar in chart.rows)
    return are_shares and (max(_ends(chart)) >= 0.5 or len(chart.rows) < 3)


def _full_length(chart: Bars) -> float:
    if _shows_the_whole(chart):
        return 1
    return max(_ends(chart)) or 1


def _boxes(chart: Bars, tops: list[float]) -> list[Vega]:
    boxes = []
    has_track = _shows_the_whole(chart)
    for bar, top in zip(chart.rows, tops, strict=True):
        if has_track:
            boxes.append({"start": 0, "end": 1, "y": top, "fill": style.TRACK})
        start = bar.start
        for part, count in bar.parts.items():
            if count:
                end = start + bar.length(count)
                boxes.append({"start": start, "end": end, "y": top, "fill": chart.fills[part]})
                start = end
    return boxes


def _legend(chart: Bars, width: int) -> tuple[list[Vega], int]:
    """The legend of the parts that occur, if the chart needs one, and the height that it takes."""
    names = [name for name in chart.fills if any(bar.parts.get(name) for bar in chart.rows)]
    if not chart.has_legend or len(chart.fills) < 2 or not names:
        return [], 0
    left = _margins(chart)[0] if width == style.WIDE else 0
    columns = max(1, characters_in(width - left, 13) // (max(map(len, names)) + 5))
    if sum(len(name) + 5 for name in names) <= characters_in(width - left, 13):
        columns = len(names)
    legend = {"fill": "fill", "values": names, "symbolType": "square", "direction": "horizontal", "columns": columns}
    legend |= {"orient": "none", "legendX": left, "legendY": 2, "rowPadding": 6, "columnPadding": 14}
    return [legend], _LEGEND_LINE * math.ceil(len(names) / columns) + 8


def _margins(chart: Bars) -> tuple[int, int]:
    """The room for the labels on the left of wide bars, and for the values on their right."""
    label_width = max(len(bar.label) for bar in chart.rows) * 14 * CHARACTER_WIDTH
    value_width = max(len(bar.text) for bar in chart.rows) * 13 * CHARACTER_WIDTH
    return int(min(label_width, _WIDEST_LABEL)) + 24, int(value_width) + 20


def _labels_beside(
    chart: Bars, left: int, right: int, top: float, thickness: int
) -> tuple[list[Vega], list[float], float]:
    """The texts of a wide chart, the top of each bar, and the chart's height."""
    texts = []
    bar_tops = []
    has_track = _shows_the_whole(chart)
    pixels = (right - left) / _full_length(chart)
    for bar, end in zip(chart.rows, _ends(chart), strict=True):
        lines = wrap(bar.label, characters_in(_WIDEST_LABEL, 14), max_lines=3, placeholder="…")
        height = max(thickness + 12, 17 * len(lines) + 10)
        middle = top + height / 2
        for number, line in enumerate(lines):
            texts.append(text(line, left - 12, middle + 17 * (number - len(lines) / 2) + 13, 14, align="right"))
        value_x = right if has_track else left + end * pixels
        texts.append(text(bar.text, value_x + 8, middle + 4.5, 13, style.MUTED))
        bar_tops.append(middle - thickness / 2)
        top += height
    return texts, bar_tops, top


def _labels_above(chart: Bars, width: int, top: float) -> tuple[list[Vega], list[float], float]:
    """The texts of a narrow chart, the top of each bar, and the chart's height."""
    texts = []
    bar_tops = []
    room = characters_in(width, 13)
    for bar in chart.rows:
        lines = wrap(bar.label, room, max_lines=3, placeholder="…") or [""]
        if len(lines[-1]) + len(bar.text) >= room:
            lines[-1:] = wrap(lines[-1], max(12, room - len(bar.text) - 1))
        for line in lines:
            top += 16
            texts.append(text(line, 1, top - 3, 13))
        texts.append(text(bar.text, width - 1, top - 3, 12, style.MUTED, "right"))
        bar_tops.append(top + 2)
        top += 28
    return texts, bar_tops, top - 10
