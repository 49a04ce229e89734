"""A chart as an image that can travel: its title, finding, source and date are inside it."""

import re
from textwrap import wrap

import jinja2
from markupsafe import Markup

from analysis.site.charts import WIDE
from analysis.site.charts.style import characters_in
from analysis.site.parts import Exhibit, SiteScope
from analysis.site.prose import without_marks

_MARGIN = 28
_HEIGHT = re.compile(r'height="([\d.]+)"')
_VARIABLE_DEFINITION = re.compile(r"(--[\w-]+): (#\w+)")
_VARIABLE_USE = re.compile(r"var\((--[\w-]+)\)")


def standalone(template: jinja2.Template, figure: Exhibit, drawn: str, scope: SiteScope, css: str) -> str:
    """A whole SVG file around a chart that was drawn wide. It has the light colours of the stylesheet."""
    lines: list[dict[str, object]] = []
    top = float(_MARGIN)

    def write(text: str, size: int, colour: str, weight: str = "normal") -> None:
        nonlocal top
        for line in wrap(without_marks(text), characters_in(WIDE, size)):
            top += size * 1.35
            lines.append(
                {"text": line, "y": round(top - size * 0.35), "size": size, "colour": colour, "weight": weight}
            )

    write(figure.question, 22, "ink", "bold")
    top += 4
    write(figure.finding, 15, "ink")
    chart_top = top + 16
    top = chart_top + float(_HEIGHT.findall(drawn)[0]) + 12
    write(f"Out of: {figure.denominator} {figure.chart.key if figure.chart else ''}", 12, "muted")
    top += 6
    write(f"Source: MCP roll call. {scope.subtitle}. {' '.join(scope.remarks)}", 12, "ink", "bold")
    size = {"width": WIDE + 2 * _MARGIN, "height": round(top) + _MARGIN, "margin": _MARGIN}
    image = template.render(size, title=figure.question, lines=lines, chart=Markup(drawn), chart_top=round(chart_top))
    # The stylesheet defines each colour for light first, and reversing lets the first definition win.
    light_colours = dict(reversed(_VARIABLE_DEFINITION.findall(css)))
    return _VARIABLE_USE.sub(lambda use: light_colours.get(use[1], use[0]), image)
