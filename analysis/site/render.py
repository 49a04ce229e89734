"""Render a site's pages, charts and data as files."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from urllib.parse import urlsplit

import jinja2
from markupsafe import Markup

from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.site import charts, images, sources
from analysis.site.parts import Exhibit, Page, Site
from analysis.site.prose import Prose, markdown, without_marks
from analysis.site.results import Results
from checks.version import VERSION


@dataclass(frozen=True)
class Placement:
    """Where one copy of the site stands."""

    more_pages: Sequence[Page] = ()
    links: Mapping[str, str] = field(default_factory=dict)  # for every footer, from the top of this copy
    current: str | None = None  # in a frozen edition, the way to the current site
    report_at: str = ""  # for pages outside the report, the way into it
    url: str | None = None  # the public address of the report's folder, which a link preview needs


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("analysis.site"),
        autoescape=jinja2.select_autoescape(["html", "svg"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"md": markdown, "plain": without_marks, "sentences": sentences}
    return templates


def sentences(text: str) -> list[str]:
    """The first sentence of a text, and the rest."""
    return [*re.split(r"(?<=\.) (?=[A-Z0-9])", text, maxsplit=1), ""][:2]


@cache
def asset(name: str) -> str:
    """The text of a file in `templates`."""
    return files("analysis.site").joinpath("templates", name).read_text("utf-8")


def is_outside(address: str) -> bool:
    """Whether a link leads to the same place from every page."""
    return bool(urlsplit(address).scheme) or address.startswith("/")


class Renderer:
    """Renders copies of one site, and draws each chart once. A site that only gives a notice has no results."""

    def __init__(self, site: Site, results: Results | None, view: View) -> None:
        self._site = site
        self._results = results
        self._view = view
        self._charts: dict[str, dict[str, Markup]] = {}
        self._data: dict[str, str | bytes] = {"site.css": asset("site.css")}
        self._leads = [page.lead.id for page in site.chapters if page.lead and page.lead.chart]
        for figure in site.figures.values():
            self._draw(figure)
        if results:
            self._data |= sources.files(site, results, view)
            self._data["aggregates.json"] = json.dumps(results.aggregates, indent=2, allow_nan=False) + "\n"
            self._data["report.md"] = _templates().get_template("report.md").render(site=site, caveats=self._caveats)

    def _draw(self, figure: Exhibit) -> None:
        """Draw a figure's chart for both widths, and as an image. A page's lead is also a PNG, for link previews."""
        if figure.chart is None:
            return
        narrow = charts.svg(figure.chart, charts.NARROW)
        wide = charts.svg(figure.chart, charts.WIDE)
        self._charts[figure.id] = {"narrow": Markup(narrow), "wide": Markup(wide)}
        template = _templates().get_template("image.svg")
        image = images.standalone(template, figure, wide, self._site.scope, asset("site.css"))
        self._data[f"charts/{figure.id}.svg"] = image
        if figure.id in self._leads:
            self._data[f"charts/{figure.id}.png"] = charts.png(image)

    def _caveats(self, figure: Exhibit) -> list[str]:
        return sources.caveats(figure.figure, self._results, self._view) if self._results else []

    def files(self, placement: Placement) -> Iterator[tuple[str, str | bytes]]:
        """The name and the content of each file of one copy."""
        yield from self._data.items()
        others = [*self._site.references, *placement.more_pages]
        for page in (*self._site.chapters, *others, *self._site.rules):
            yield page.path, self.html(page, self._site.chapters, placement, others)

    def html(self, page: Page, menu: Sequence[Page], placement: Placement, second_menu: Sequence[Page] = ()) -> str:
        top = "../" * page.path.count("/")
        root = top + placement.report_at
        context = {
            "site": self._site,
            "page": page,
            "menu": [each for each in menu if each.name],
            "second_menu": [each for each in second_menu if each.name],
            "placement": placement,
            "scan": self._results and self._results.scan,
            "root": root,
            "link": lambda address: address if is_outside(address) else top + address,
            "prose": Prose(root),
            "charts": self._charts,
            "leads": self._leads,
            "preview": self._preview(page, placement.url or root),
            "caveats": self._caveats,
            "with_sql": FIGURES,
            "version": VERSION,
        }
        return _templates().get_template(page.layout).render(context)

    def _preview(self, page: Page, root: str) -> str | None:
        """The address of the image that a link to the page shows: its own lead, or else the overview's."""
        if page.lead and page.lead.id in self._leads:
            return f"{root}charts/{page.lead.id}.png"
        return f"{root}charts/{self._leads[0]}.png" if self._leads else None
