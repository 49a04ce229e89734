"""The sizes and colours that all charts share. The colours are defined in site.css, for light and for dark."""

from typing import Any

Vega = dict[str, Any]

NARROW = 328  # pixels: the room on a phone of 360
WIDE = 860  # the room in the column of a desktop

INK = "var(--ink)"
MUTED = "var(--muted)"
RULE = "var(--rule)"
PAPER = "var(--paper)"
TRACK = "var(--track)"
BLUE, ORANGE, GREEN, PURPLE, RED, BROWN = (f"var(--c{number})" for number in range(1, 7))
LINE_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, RED, BROWN)
# Neighbours in a bar differ in lightness or pattern too, and never in hue alone.
LIGHT_BLUE = "var(--light-blue)"
LIGHT_ORANGE = "var(--light-orange)"
GREY = "var(--pale)"
HATCHED = "url(#hatched)"  # for what is unknown; hatching.svg defines it

CHARACTER_WIDTH = 0.52  # of the font size: the mean for Arial, with a little to spare

# Measuring text would take two thirds of Vega's time, and we place it ourselves. Text of size 0 is not measured, so
# each text is drawn at that size, with its real one as the name of its font. `charts.svg` then swaps the two.
CONFIG: Vega = {
    "text": {"fontSize": 0},
    "aria": False,
    "background": None,
    "padding": 0,
    "axis": {
        "labelColor": MUTED,
        "labelFont": "12px",
        "labelFontSize": 0,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": RULE,
        "domainColor": MUTED,
        "tickColor": MUTED,
    },
    "legend": {"labelColor": INK, "labelFontSize": 13, "labelLimit": 0, "symbolStrokeWidth": 0, "symbolSize": 170},
}


def characters_in(width: float, font_size: int) -> int:
    """About how many characters fit on a line."""
    return int(width / (font_size * CHARACTER_WIDTH))


def text_marks(data: str) -> Vega:
    """Marks for rows that have `text`, `x`, `y`, `align`, `size`, `weight` and `colour`."""
    fields = {"text": "text", "x": "x", "y": "y", "align": "align", "font": "size", "fontWeight": "weight"}
    encoding = {channel: {"field": field} for channel, field in (fields | {"fill": "colour"}).items()}
    return {"type": "text", "from": {"data": data}, "encode": {"enter": encoding}}


def text(
    content: str, x: float, y: float, size: int, colour: str = INK, align: str = "left", bold: bool = False
) -> Vega:
    """A row for `text_marks`. `y` is its baseline."""
    weight = "bold" if bold else None
    return {"text": content, "x": x, "y": y, "align": align, "size": f"{size}px", "weight": weight, "colour": colour}
