"""Charts read at both widths, and travel by themselves."""

import csv
import struct
from xml.etree import ElementTree

import pytest

from analysis.site import charts
from analysis.site.charts import Bar, Bars, Lines, Point
from tests.support.pages import HOSTILE, Markup

SVG = "{http://www.w3.org/2000/svg}"
WIDTHS = (charts.NARROW, charts.WIDE)


def texts_of(image):
    return [element.text for element in ElementTree.fromstring(image).iter(f"{SVG}text")]


def monthly(*shares):
    return [Point(f"{2026 + month // 12}-{month % 12 + 1:02}-01", share) for month, share in enumerate(shares)]


@pytest.mark.parametrize("width", WIDTHS)
def test_lines_have_their_own_scale_dated_ticks_and_a_label_at_each_end(width):
    chart = Lines({"falls": monthly(*[0.06] * 35, 0.02), "stays": monthly(*[0.021] * 36)})
    texts = texts_of(charts.svg(chart, width))
    assert {"Jan 2026", "Dec 2028", "6%", "2.0%", "falls", "2.1%", "stays"} <= set(texts) and "10%" not in texts


@pytest.mark.parametrize("width", WIDTHS)
def test_a_label_stays_text_and_keeps_its_digits(width):
    chart = Bars([Bar(HOSTILE[:30], "1.234", {"a": 1}), Bar("2.567", "0", {"a": 0})], {"a": "red"})
    image = charts.svg(chart, width)
    assert "<img" not in image and 'font-size="0' not in image and {"1.234", "2.567"} <= set(texts_of(image))


def test_each_chart_has_an_image_with_its_title_source_and_date(demo):
    report = demo[0] / "report"
    drawn = sum(path.read_text().count('class="chart"') for path in report.glob("*.html"))
    images = list(report.glob("charts/*.svg"))
    assert len(images) == drawn
    for path in images:
        texts = texts_of(path.read_text())
        assert texts[0][0].isupper() and "var(" not in path.read_text(), path
        assert texts and "Source: MCP roll call. A census of a synthetic ecosystem, 1 November 2026" in " ".join(texts)


def test_each_page_has_a_preview_image(demo):
    report = demo[0] / "report"
    for name, lead in {"index": "trend", "features": "removal", "rules/cache.ttl": "trend"}.items():
        page = report / f"{name}.html"
        image = (page.parent / Markup(page.read_text()).meta["og:image"]).resolve()
        assert image == (report / f"charts/{lead}.png").resolve()
        assert image.read_bytes().startswith(b"\x89PNG") and struct.unpack(">I", image.read_bytes()[16:20])[0] >= 1200


def test_a_charts_csv_has_the_values_that_it_draws(demo):
    def rows(name):
        with (demo[0] / "report" / name).open() as file:
            return list(csv.DictReader(file))

    drawn = [row for row in rows("charts/trend.csv") if row["line"] == "of open endpoints"]
    trend = rows("figures/trend.csv")
    assert [(row["share"], row["high"]) for row in drawn] == [(row["share"], row["high_with_walls"]) for row in trend]
    assert len(rows("charts/protocol.era.csv")) == 3 < len(rows("figures/protocol.csv"))
