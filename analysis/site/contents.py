"""Which pages the site has, and in which order."""

from dataclasses import replace

from analysis.site import glossary
from analysis.site.chapters import (
    blockers,
    clients,
    cohorts,
    features,
    method,
    overview,
    registry,
    rules,
    stacks,
    tools,
    trend,
)
from analysis.site.parts import Page, Site
from analysis.site.results import Results
from analysis.site.scope import scope_of

_CHAPTERS = (overview, trend, blockers, stacks, clients, features, tools, registry)


def compose(results: Results) -> Site:
    """The whole site about these results."""
    chapters = [chapter.page(results) for chapter in _CHAPTERS] + cohorts.pages(results)
    rule_pages = rules.pages(results)
    references = [rules.index(results), glossary.page(results.revision)]
    placed = {figure.figure for page in (*chapters, *rule_pages) for figure in page.figures}
    placed |= clients.FIGURES  # even where there is too little to draw
    chapters.append(method.page(results, placed))
    chapters = [_without_absent_figures(page, results) for page in chapters]
    if not _may_have_headlines(results):
        chapters = [replace(page, headline="") for page in chapters]
    return Site(scope_of(results), chapters, references, rule_pages, overview.quotable_finding(results))


def _may_have_headlines(results: Results) -> bool:
    """Whether a claim may stand in large type, which has no room for caveats. It takes a whole scan of a registry."""
    scan = results.scan
    is_whole = scan["status"] == "complete" and not scan["is_sample"] and not results.aggregates["subset"]
    return is_whole and not results.is_pilot and scan["source"]["kind"] != "file"


def _without_absent_figures(page: Page, results: Results) -> Page:
    """The page without the figures that this report lacks, and without the sections that had only those."""
    sections = []
    for section in page.sections:
        figures = [figure for figure in section.figures if results.shows(figure.figure)]
        is_text_only = bool(section.paragraphs or section.entries) and not section.figures
        if figures or is_text_only:
            sections.append(replace(section, figures=figures))
    details = [figure for figure in page.details if results.shows(figure.figure)]
    lead = page.lead if page.lead and results.shows(page.lead.figure) else None
    if lead and not lead.rows:
        details.insert(0, lead)
        lead = None
    return replace(page, lead=lead, sections=sections, details=details)
