"""What the site is made of. HTML, Markdown and the terminal all render these."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.site.charts import Chart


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
    is_folded: bool = False


@dataclass(frozen=True)
class Advice:
    """What one kind of reader should do about a page's finding."""

    reader: str  # such as "If you run a server"
    text: str
    link: tuple[str, str] | None = None  # text and address


@dataclass(frozen=True)
class Page:
    """A page. A chapter reads in this order: headline, finding, lead, why, advice, sections and details."""

    path: str
    name: str  # in the menu
    title: str  # a chapter's is the question that it answers
    finding: str
    sections: Sequence[Section] = ()
    layout: str = "page.html"
    headline: str = ""  # the answer in a few words, where the data bears one out
    lead: Exhibit | None = None  # the one large chart
    why: Sequence[str] = ()  # paragraphs on why the finding matters
    advice: Sequence[Advice] = ()
    details: Sequence[Exhibit] = ()  # figures that are folded away at the end

    @property
    def figures(self) -> list[Exhibit]:
        figures = [self.lead] if self.lead else []
        for section in self.sections:
            figures += section.figures
        return [*figures, *self.details]


@dataclass(frozen=True)
class SiteScope:
    """What a reader must know of the data, wherever they land."""

    subtitle: str
    tag: str  # the same in a few words, for a title or a chart
    warnings: Sequence[str]
    remarks: Sequence[str] = ()  # the warnings in a few words each, for an image


@dataclass(frozen=True)
class Site:
    scope: SiteScope
    chapters: Sequence[Page]  # the overview first
    references: Sequence[Page]  # linked from every page, but not in report.md
    rules: Sequence[Page]
    finding: str = ""  # the headline figure with its caveats, for wherever it is quoted without its page

    @property
    def figures(self) -> dict[str, Exhibit]:
        return {figure.id: figure for page in self.chapters for figure in page.figures}
