"""The front page of `public/`: the finding, and the ways in."""

from analysis.publication import Publication
from analysis.site import citing, operators
from analysis.site.parts import Page, Section, Site
from analysis.site.render import Placement

REPORT = "report/"
MENU = [
    Page(path, name, name, "")
    for path, name in {
        "index.html": "Home",
        f"{REPORT}index.html": "Report",
        "dataset/index.html": "Dataset",
        "releases/index.html": "Releases",
        f"{REPORT}editions.html": "Editions",
        REPORT + operators.PAGE: "For operators",
    }.items()
]
PLACEMENT = Placement(links={"Contact and opt-out": REPORT + operators.PAGE}, report_at=REPORT)


def page(site: Site, publication: Publication, citation: citing.Citation, *, has_lookup: bool) -> Page:
    ways = [
        _way("Read the report", f"{REPORT}index.html", "Who has moved, what holds the rest back, and who would break."),
        _way("Get the data", "dataset/index.html", "Every scan as Parquet tables, to download and query."),
        _way("Run a server?", REPORT + operators.PAGE, "What we sent, how to opt out, and whom to write to."),
    ]
    if has_lookup:
        lookup = _way("Look up a server", f"{REPORT}lookup.html", "Its verdict, its clients and what to do next.")
        ways.insert(1, lookup)
    links = [("Earlier editions", f"{REPORT}editions.html"), ("Errata", f"{REPORT}errata.html")]
    cite = citing.section(citation, links)
    sections = [Section("about", publication.title), *ways, citing.with_licence(cite, publication)]
    overview = site.chapters[0]
    return Page(
        "index.html",
        "Home",
        overview.title,
        overview.finding,
        sections,
        "front.html",
        headline=overview.headline,
        lead=overview.lead,
    )


def _way(title: str, address: str, text: str) -> Section:
    return Section("", title, [text], links=[(title, address)])


def withdrawn(notice: str) -> Page:
    links = [("What the editions said", f"{REPORT}editions.html"), ("Whom to write to", REPORT + operators.PAGE)]
    sections = [Section("remains", "What remains", links=links)]
    return Page("index.html", "Home", "Withdrawn", notice, sections, layout="list.html")
