"""Which pages the site has, and in which order."""

from dataclasses import replace

from analysis.site import glossary
from analysis.site.chapters import blockers, change, clients, features, method, overview, registry, rules, stacks, tools
from analysis.site.parts import Page, Site
from analysis.site.results import Results
from analysis.site.scope import scope_of


def compose(results: Results) -> Site:
    chapters = [each.page(results) for each in (overview, change, blockers, clients, features, stacks, tools, registry)]
    chapters += clients.cohort_pages(results)
    of_rules = rules.pages(results)
    placed = {figure.figure for page in (*chapters, *of_rules) for figure in page.figures}
    placed |= clients.FIGURES  # even where there is too little to draw
    chapters.append(method.page(results, placed))
    shown = [_without_the_absent(page, results) for page in chapters]
    return Site(scope_of(results), shown, [rules.index(results), glossary.page(results.revision)], of_rules)


def _without_the_absent(page: Page, results: Results) -> Page:
    """A section goes with its last figure."""
    sections = []
    for section in page.sections:
        figures = [figure for figure in section.figures if results.shows(figure.figure)]
        if figures or ((section.paragraphs or section.entries) and not section.figures):
            sections.append(replace(section, figures=figures))
    return replace(page, sections=sections)
