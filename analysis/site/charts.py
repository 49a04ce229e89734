"""Charts as Vega-Lite or Vega, drawn to SVG. They are as wide as a phone, and take their colours from the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from textwrap import wrap
from typing import Any

from analysis.site.parts import Chart
from analysis.site.words import percent

WIDTH = 330
INK, MUTED, RULE = "var(--ink)", "var(--muted)", "var(--rule)"
# Each differs from the others in pattern or lightness, and not in hue alone. base.html defines the patterns.
SOLID, WARM, PALE = "var(--c1)", "var(--c2)", "var(--pale)"
HATCHED, DOTTED, STRIPED = (f"url(#fill-{name})" for name in ("hatched", "dotted", "striped"))
_DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3])
_MOST_MARKED_POINTS = 24
_LINE, _BAR, _GAP = 14, 10, 9  # pixels
_CHARACTERS = 51  # in a line, with room for a wider font where Arial is missing
_FONT = "Arial, sans-serif"
_DAY = 86_400_000

_CONFIG = {
    "aria": False,
    "background": None,
    "font": _FONT,
    "padding": {"left": 1, "right": 1, "top": 2, "bottom": 2},
    "view": {"stroke": None},
    "text": {"font": _FONT, "fontSize": 0},  # so that it is not measured, which is slow; `svg` gives it its size
    "axis": {"labelColor": MUTED, "titleColor": MUTED, "labelFontSize": 11, "titleFontSize": 11}
    | {"titleFontWeight": "normal", "gridColor": RULE, "domainColor": MUTED, "tickColor": MUTED},
    "axisX": {"grid": False, "labelFlush": True, "labelOverlap": False},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 5},
    "legend": {"orient": "top", "title": None, "labelColor": INK, "labelFontSize": 12, "labelLimit": WIDTH - 70}
    | {"labelFont": _FONT}
    | {"offset": 10, "rowPadding": 3, "columnPadding": 12, "symbolOpacity": 1},
    "header": {"title": None, "labelColor": INK, "labelFontSize": 11, "labelAnchor": "start", "labelPadding": 5}
    | {"labelLimit": 152},
}


@dataclass(frozen=True)
class Bar:
    label: str
    value: str
    parts: Sequence[tuple[str, float]]  # a key of `fills`, and a share of the full width
    start: float = 0


@dataclass(frozen=True)
class Point:
    line: str
    x: str | int  # a time in UTC, or a number of days
    share: float | None
    interval: tuple[float, float] | None = None  # a sample's, which stands apart from the line
    band: tuple[float, float] | None = None  # an estimate's, which is shaded along the line


def svg(chart: Chart) -> str:
    import vl_convert  # only a report needs it

    draw = vl_convert.vega_to_svg if "marks" in chart else vl_convert.vegalite_to_svg
    drawn = draw(chart | {"config": _CONFIG})
    return drawn.replace('font-size="0px"', 'font-size="12px"')


def _field(name: str, **more: Any) -> dict[str, Any]:
    return {"field": name, "type": "quantitative"} | more


def _legend(names: Sequence[str]) -> dict[str, Any]:
    return {"columns": max(1, min(3, 42 // (max(map(len, names)) + 4)))}


def bars(rows: Sequence[Bar], fills: dict[str, str] | None = None) -> Chart | None:
    """Each label stands above its bar, so that both have the whole width.

    It is in Vega itself: most charts are bars, and compiling Vega-Lite would double their time.
    """
    if not rows:
        return None
    texts: list[dict[str, Any]] = []
    parts, top = [], 0
    for bar in rows:
        lines = wrap(bar.label, _CHARACTERS, max_lines=3, placeholder="…") or [""]
        if len(lines[-1]) + len(bar.value) >= _CHARACTERS:
            lines[-1:] = wrap(lines[-1], _CHARACTERS - len(bar.value) - 1)
        texts += [{"x": 0, "y": top + _LINE * (n + 1) - 3, "text": line} for n, line in enumerate(lines)]
        top += _LINE * len(lines) + 1
        texts.append({"x": WIDTH, "y": top - 4, "text": bar.value})
        edge = bar.start
        for kind, share in (("track", 1), *bar.parts):
            start = 0 if kind == "track" else edge
            if kind != "track":
                edge += share
            if share:
                parts.append({"x": start * WIDTH, "x2": (start + share) * WIDTH, "y": top, "kind": kind})
        top += _BAR + _GAP
    fills = fills or {"": SOLID}
    legend = _legend(list(fills)) | {"fill": "kind", "values": list(fills), "symbolType": "square", "symbolSize": 150}
    place = {"x": {"field": "x"}, "y": {"field": "y"}}
    box = {"x2": {"field": "x2"}, "height": {"value": _BAR}, "fill": {"field": "kind", "scale": "kind"}}
    text = {"text": {"field": "text"}, "align": {"signal": "datum.x ? 'right' : 'left'"}, "fill": {"value": INK}}
    return {
        "width": WIDTH,
        "height": top - _GAP,
        "data": [{"name": "parts", "values": parts}, {"name": "texts", "values": texts}],
        "scales": [
            {"name": "kind", "type": "ordinal", "domain": ["track", *fills], "range": ["var(--track)", *fills.values()]}
        ],
        "legends": [legend | {"direction": "horizontal", "symbolStrokeWidth": 0}] if len(fills) > 1 else [],
        "marks": [
            {"type": "rect", "from": {"data": "parts"}, "encode": {"enter": place | box}},
            {"type": "text", "from": {"data": "texts"}, "encode": {"enter": place | text}},
        ],
    }


def _instant(time: str) -> int:
    return int(datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp() * 1000)


def _values(points: Sequence[Point]) -> list[dict[str, Any]]:
    return [
        {"line": point.line, "x": _instant(point.x) if isinstance(point.x, str) else point.x, "y": point.share}
        | dict(zip(("low", "high"), point.interval or (), strict=False))
        | dict(zip(("band_low", "band_high"), point.band or (), strict=False))
        for point in points
    ]


def _time_axis(values: Sequence[dict[str, Any]], *, is_narrow: bool = False) -> dict[str, Any]:
    """The first and the last scan are labelled, and one near the middle if there is room."""
    times = [each["x"] for each in values]
    first, last = min(times), max(times)
    off_centre, middle = min((abs(time - (first + last) / 2), time) for time in times)
    ticks = [first, middle, last] if not is_narrow and off_centre < (last - first) / 8 else [first, last]
    days = (last - first) / _DAY
    form = "%-d %b %H:%M" if days < 2 else "%-d %b %Y"
    if is_narrow:
        form = "%H:%M:%S" if days < 1 else "%-d %b" if days < 90 else "%b %Y"
    axis = {"title": None, "values": ticks, "labelExpr": f"utcFormat(datum.value, '{form}')"}
    return {"field": "x", "type": "temporal", "scale": {"type": "utc"}, "axis": axis}


def _share_axis(top: float, ticks: int) -> dict[str, Any]:
    scale = {"domain": [0, min(1, top * 1.05) or 1], "nice": ticks}
    return _field("y", scale=scale, axis={"title": None, "format": "~%", "tickCount": ticks})


def _samples(values: Sequence[dict[str, Any]], encoding: dict[str, Any]) -> list[Chart]:
    if not any("low" in each for each in values):
        return []
    only = {"transform": [{"filter": "isValid(datum.low)"}]}
    span = {"y": encoding["y"] | {"field": "low"}, "y2": {"field": "high"}}
    hollow = {"type": "point", "fill": "var(--paper)", "stroke": INK, "opacity": 1, "size": 36}
    return [
        only | {"mark": {"type": "rule", "color": INK}, "encoding": encoding | span},
        only | {"mark": hollow, "encoding": encoding},
    ]


def _bands(values: Sequence[dict[str, Any]], encoding: dict[str, Any], colours: dict[str, str]) -> list[Chart]:
    """A shaded band of steps for each line that has one."""
    span = {"y": encoding["y"] | {"field": "band_low"}, "y2": {"field": "band_high"}}
    return [
        {
            "data": {"values": banded},
            "mark": {"type": "area", "interpolate": "step-after", "color": colour, "opacity": 0.18},
            "encoding": encoding | span,
        }
        for name, colour in colours.items()
        if (banded := [each for each in values if each["line"] == name and "band_low" in each])
    ]


def lines(points: Sequence[Point], marked: Sequence[str] = (), days: str = "") -> Chart | None:
    """Shares over time, with a rule at each `marked` time. With `days`, the title of its axis, steps over days."""
    values = _values(points)
    if all(each["y"] is None for each in values):
        return None
    names = list(dict.fromkeys(each["line"] for each in values))
    x = _field("x", axis={"title": days, "tickCount": 5, "tickMinStep": 1}) if days else _time_axis(values)
    top = max(each.get("high") or each.get("band_high") or each["y"] or 0 for each in values)
    place = {"x": x, "y": _share_axis(top, 5)}
    legend = _legend(names) | {"symbolType": "stroke", "symbolSize": 500, "symbolStrokeWidth": 2}

    def by_line(styles: Sequence[object]) -> dict[str, Any]:
        scale = {"domain": names, "range": styles[: len(names)]}
        return {"field": "line", "scale": scale, "legend": legend if len(names) > 1 else None}

    colours = [f"var(--c{n + 1})" for n in range(len(_DASHES))]
    on_line = {"transform": [{"filter": "!isValid(datum.low)"}]}
    line = {"type": "line", "strokeWidth": 2, "interpolate": "step-after" if days else "linear"}
    layers: list[Chart] = [
        *_bands(values, place, dict(zip(names, colours, strict=False))),
        on_line | {"mark": line, "encoding": place | {"stroke": by_line(colours), "strokeDash": by_line(_DASHES)}},
        *_samples(values, place),
    ]
    if not days and len(values) <= _MOST_MARKED_POINTS * len(names):
        values = [each | {"colour": colours[names.index(each["line"])]} for each in values]
        style = {"fill": {"field": "colour", "scale": None}}
        mark = {"type": "point", "size": 30, "opacity": 1, "stroke": None}
        layers.append(on_line | {"mark": mark, "encoding": place | style})
    if marked:
        rule = {"type": "rule", "color": MUTED, "strokeDash": [3, 3]}
        layers.append({"data": {"values": [{"x": _instant(t)} for t in marked]}, "mark": rule, "encoding": {"x": x}})
    size = {"width": WIDTH, "height": 150, "autosize": {"type": "fit-x", "contains": "padding"}}
    return size | {"data": {"values": values}, "layer": layers}


def small_multiples(points: Sequence[Point], marked: Sequence[str] = ()) -> Chart | None:
    """A small chart for each line, all on one scale, each headed by its latest share."""
    titles = {point.line: f"{point.line}: {percent(point.share)}" for point in points}
    values: list[dict[str, Any]] = [each | {"line": titles[each["line"]]} for each in _values(points)]
    if all(each["y"] is None for each in values):
        return None
    names, instants = list(dict.fromkeys(each["line"] for each in values)), [_instant(time) for time in marked]
    place = {
        "x": _time_axis(values, is_narrow=True),
        "y": _share_axis(max(e.get("high") or e["y"] or 0 for e in values), 2),
    }
    area = {"type": "area", "color": "var(--wash)", "opacity": 1, "line": {"color": SOLID, "strokeWidth": 2}}
    if len(values) <= _MOST_MARKED_POINTS / 2 * len(names):
        area["point"] = {"color": SOLID, "size": 16}
    layers: list[Chart] = [{"transform": [{"filter": "!isValid(datum.low)"}], "mark": area, "encoding": place}]
    if marked:
        only = {"transform": [{"filter": {"field": "x", "oneOf": instants}}], "encoding": {"x": place["x"]}}
        layers.append(only | {"mark": {"type": "rule", "color": MUTED, "strokeDash": [3, 3]}})
    return {
        "data": {"values": values},
        "facet": {"field": "line", "sort": names},
        "columns": 2,
        "bounds": "flush",
        "spacing": {"row": 50, "column": 16},
        "resolve": {"axis": {"x": "independent"}},
        "spec": {"width": 138 if len(names) > 1 else 294, "height": 52, "layer": layers + _samples(values, place)},
    }
