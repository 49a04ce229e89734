"""How to cite an edition or a release, as text and as BibTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from analysis.publication import Publication
from analysis.site.editions import EDITIONS, title_of
from analysis.site.parts import Page, Section
from analysis.site.results import Row
from analysis.site.words import day

PAGE = "cite.html"
LASTING_ADDRESS = "This edition's lasting address"
LAST_EDITION = "The last edition, which can be cited"
_INTERIM_DATASET = "../dataset/README.md"

_TEX_ESCAPES = {character: "\\" + character for character in "#$%&_"}
_TEX_ESCAPES |= {"{": r"\textbraceleft{}", "}": r"\textbraceright{}", "\\": r"\textbackslash{}"}
_TEX_ESCAPES |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


@dataclass(frozen=True)
class Citation:
    """The citation of an edition or a release."""

    publication: Publication
    id: str  # the edition's name, or the release's version
    note: str  # the same in words
    year: str
    path: str  # in `public/`
    caveat: str = ""  # if the page that offers it has other numbers than what is cited

    @property
    def snippets(self) -> list[tuple[str, str]]:
        return [("As text", self.text), ("BibTeX", self.bibtex)]

    @property
    def text(self) -> str:
        about = self.publication
        parts = [f"{about.title} ({self.year})", self.note]
        if about.creator:
            parts = [f"{'; '.join(about.creator)} ({self.year})", about.title, self.note]
        sentences = [part if part.endswith((".", "?", "!")) else f"{part}." for part in parts]
        addresses = [about.address_of(self.path), f"https://doi.org/{about.doi}" if about.doi else None]
        return " ".join([*sentences, *filter(None, addresses)])

    @property
    def bibtex(self) -> str:
        about = self.publication
        fields = {
            "author": " and ".join(map(_author, about.creator)),
            "title": f"{{{_tex(about.title)}}}",  # in braces, so that styles keep its capitals
            "year": self.year,
            "note": _tex(self.note),
            "url": about.address_of(self.path),
            "doi": about.doi,
        }
        lines = [f"  {name} = {{{value}}}" for name, value in fields.items() if value]
        return ",\n".join([f"@misc{{mcp-rollcall-{self.id}", *lines]) + "\n}"


def _tex(text: str) -> str:
    return text.translate(str.maketrans(_TEX_ESCAPES))


def _author(name: str) -> str:
    """A name for BibTeX. All but a plain `Family, Given` is put in braces, so that it is not taken apart."""
    is_person = name.count(",") == 1 and all(map(str.strip, name.split(","))) and not re.search(r"(?i)\sand\s", name)
    return _tex(name) if is_person else f"{{{_tex(name)}}}"


def of_edition(publication: Publication, scan: Row, name: str, number: int) -> Citation:
    note = f"Edition of {title_of(scan | {'number': number})}" + (", synthetic data" if scan["synthetic"] else "")
    return Citation(publication, name, note, scan["started_at"][:4], f"report/{EDITIONS}/{name}/index.html")


def of_earlier_edition(publication: Publication, scan: Row, name: str, number: int, newest: Row) -> Citation:
    """The citation for pages about the `newest` scan, which no edition has."""
    caveat = (
        f"These pages show the scan of {day(newest['started_at'])}. They follow each scan, and no copy of them is "
        f"kept. The last edition is that of {title_of(scan | {'number': number})}, and its numbers may differ: take "
        "from it any that you cite."
    )
    return replace(of_edition(publication, scan, name, number), caveat=caveat)


def section(citation: Citation, links: Sequence[tuple[str, str]]) -> Section:
    """The front page's section on citing. If the citation has a caveat, it leads to the edition."""
    if not citation.caveat:
        return Section("cite", "How to cite", links=links, snippets=citation.snippets)
    links = [("Read that edition", citation.path), *links]
    return Section("cite", "How to cite the last edition", [citation.caveat], links=links, snippets=citation.snippets)


def with_licence(section: Section, publication: Publication) -> Section:
    """The section with a paragraph on the licence, and a link to it."""
    if not publication.licence_url:
        text = "No licence is given, so do not assume a right to reuse the data."
        return replace(section, paragraphs=[*section.paragraphs, text])
    text = f"The data may be reused under {publication.licence_id or 'the licence that is linked here'}."
    links = [*section.links, ("The licence", publication.licence_url)]
    return replace(section, paragraphs=[*section.paragraphs, text], links=links)


def page(publication: Publication, citation: Citation, edition_link: str, dataset_link: str) -> Page:
    """The page on citing an edition, and on getting the release that it was made of."""
    finding = "Cite the edition, not the current page. An edition keeps its address and its numbers."
    cite = Section("cite", "Cite this edition", links=[(LASTING_ADDRESS, edition_link)], snippets=citation.snippets)
    text = "The numbers come from a dataset of Parquet files. Each release of it has a citation of its own."
    data = Section("data", "Get the data", [text], links=[("The dataset", dataset_link)])
    if citation.caveat:
        finding = f"Cite the last edition, not the current page. {citation.caveat}"
        cite = replace(cite, title="Cite the last edition", links=[(LAST_EDITION, edition_link)])
        links = [("The release of the last edition", dataset_link), ("The data of these pages", _INTERIM_DATASET)]
        data = replace(data, links=links)
    sections = [cite, with_licence(data, publication)]
    return Page(PAGE, "Cite", "How do I cite this, or get the data?", finding, sections, layout="list.html")
