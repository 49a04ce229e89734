"""The site's files."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

import jinja2
from markupsafe import Markup

from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.site import charts, sources
from analysis.site.parts import Exhibit, Page, Site
from analysis.site.prose import Prose, markdown, without_marks
from analysis.site.results import Results
from checks.version import VERSION


@dataclass(frozen=True)
class Setting:
    """Where one copy of the site stands."""

    more_pages: Sequence[Page] = ()
    links: Mapping[str, str] = field(default_factory=dict)  # for every footer, from the top of this copy
    current: str | None = None  # in a frozen edition, the way to the current site
    report_at: str = ""  # for pages outside the report, the way into it


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("analysis.site"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"md": markdown, "plain": without_marks, "sentences": sentences}
    return templates


def sentences(text: str) -> list[str]:
    """The first sentence of a text, and the rest."""
    return [*re.split(r"(?<=\.) (?=[A-Z])", text, maxsplit=1), ""][:2]


def asset(name: str) -> str:
    return files("analysis.site").joinpath("templates", name).read_text("utf-8")


def is_outside(address: str) -> bool:
    return bool(urlsplit(address).scheme) or address.startswith("/")


class Renderer:
    """Renders copies of one site, and draws each chart once. A site that only gives a notice has no results."""

    def __init__(self, site: Site, results: Results | None, view: View) -> None:
        self._site, self._results, self._view = site, results, view
        self._charts = {id_: Markup(charts.svg(each.chart)) for id_, each in site.figures.items() if each.chart}
        self._data = {"site.css": asset("site.css")}
        if results:
            self._data |= sources.files(site, results, view)
            self._data["aggregates.json"] = json.dumps(results.aggregates, indent=2, allow_nan=False) + "\n"
            self._data["report.md"] = _templates().get_template("report.md").render(site=site, caveats=self._caveats)

    def _caveats(self, figure: Exhibit) -> list[str]:
        return sources.caveats(figure.figure, self._results, self._view) if self._results else []

    def files(self, setting: Setting) -> Iterator[tuple[str, str]]:
        yield from self._data.items()
        menu = [*self._site.chapters, *self._site.references, *setting.more_pages]
        for page in (*menu, *self._site.rules):
            yield page.path, self.html(page, menu, setting)

    def html(self, page: Page, menu: Sequence[Page], setting: Setting) -> str:
        return _templates().get_template(page.layout).render(self._context(page, menu, setting))

    def _context(self, page: Page, menu: Sequence[Page], setting: Setting) -> dict[str, Any]:
        top = "../" * page.path.count("/")
        root = top + setting.report_at
        return {
            "site": self._site,
            "page": page,
            "menu": [each for each in menu if each.name],
            "setting": setting,
            "scan": self._results and self._results.scan,
            "root": root,
            "link": lambda address: address if is_outside(address) else top + address,
            "prose": Prose(root),
            "charts": self._charts,
            "caveats": self._caveats,
            "with_sql": FIGURES,
            "version": VERSION,
        }
