"""What the site is made of. HTML, Markdown and the terminal all render these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Chart = dict[str, Any]  # Vega-Lite or Vega


@dataclass(frozen=True)
class Exhibit:
    """A figure, or one part of it, as it is shown."""

    id: str  # the figure's, and after a dot which part of it
    question: str
    finding: str
    denominator: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    chart: Chart | None = None
    note: str = ""

    @property
    def figure(self) -> str:
        return self.id.partition(".")[0]


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    paragraphs: Sequence[str] = ()
    figures: Sequence[Exhibit] = ()
    links: Sequence[tuple[str, str]] = ()  # text and address
    entries: Sequence[tuple[str, str, str]] = ()  # an anchor, a term and what it means
    snippets: Sequence[tuple[str, str]] = ()  # a caption, and a text to copy
    downloads: Sequence[tuple[str, str, str]] = ()  # a file beside the page, its size and what it holds


@dataclass(frozen=True)
class Page:
    path: str
    name: str  # in the menu
    title: str
    finding: str
    sections: Sequence[Section] = ()
    numbers: Sequence[tuple[str, str]] = ()  # a large number, and what it is
    layout: str = "page.html"

    @property
    def figures(self) -> list[Exhibit]:
        return [figure for section in self.sections for figure in section.figures]


@dataclass(frozen=True)
class Scope:
    """What a reader must know of the data, wherever they land."""

    subtitle: str
    tag: str  # the same in a few words, for a title or a chart
    warnings: Sequence[str]


@dataclass(frozen=True)
class Site:
    scope: Scope
    chapters: Sequence[Page]  # the overview first
    references: Sequence[Page]  # in the menu, but not in report.md
    rules: Sequence[Page]

    @property
    def finding(self) -> str:
        return self.chapters[0].finding

    @property
    def figures(self) -> dict[str, Exhibit]:
        return {figure.id: figure for page in self.chapters for figure in page.figures}
