"""Charts. A page says what to draw with `Bars` or `Lines`, and `svg` draws that for a phone or for a desktop."""

import re

from analysis.site.charts import bars, lines
from analysis.site.charts.model import Bar, Bars, Chart, Lines, Point
from analysis.site.charts.style import CONFIG, NARROW, WIDE

__all__ = ["NARROW", "WIDE", "Bar", "Bars", "Chart", "Lines", "Point", "png", "svg"]

_PNG_SCALE = 1.5
_SIZE_AS_FONT = re.compile(r'font-family="(\d+px)" font-size="0px"')
_NEEDLESS_DIGITS = re.compile(r"(?<=\d\.\d)\d+(?=[^<>]*>)")  # inside a tag, where every number is a position or a size
_NEEDLESS_ATTRIBUTES = re.compile(r' (?:class|role|aria-\w+|pointer-events|font-family)="[^"]*"')


def svg(chart: Chart, width: int) -> str:
    """The chart as SVG, drawn by Vega. Its colours are the variables of site.css."""
    import vl_convert  # slow to load, and only a report needs it

    spec = bars.vega(chart, width) if isinstance(chart, Bars) else lines.vega(chart, width)
    drawn = vl_convert.vega_to_svg(spec | {"width": width, "autosize": "none", "config": CONFIG})
    drawn = _SIZE_AS_FONT.sub(r'font-size="\1"', drawn)
    return _NEEDLESS_DIGITS.sub("", _NEEDLESS_ATTRIBUTES.sub("", drawn))


def png(image: str) -> bytes:
    """An SVG image as PNG."""
    import vl_convert

    return vl_convert.svg_to_png(image, scale=_PNG_SCALE)
