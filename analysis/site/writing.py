"""From scans to a folder: once for `report`, and with editions and errata for the routine."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from analysis.db.view import View
from analysis.figures.aggregates import Cohort, aggregate, report_view
from analysis.site import editions
from analysis.site.lookup import lookup_files, lookup_page
from analysis.site.parts import Page, Scope, Site
from analysis.site.render import Renderer, Setting, is_outside
from analysis.site.results import Results
from analysis.site.story import compose
from scanner.formats.files import replacing

_INDEX = ".site-files"  # what was written last time, so that a page which is no longer made goes, and no other file
_FIRST_REPORT = ("index.html", "report.md", "aggregates.json")  # all that version 0.1.0 wrote, with no index


def write_report(
    view: View,
    out: Path,
    cohorts: Sequence[Cohort] = (),
    series: dict[str, Any] | None = None,
    lookup: Path | None = None,
) -> Site:
    """Write the site about a view. `lookup` is the folder of a named export."""
    reported = report_view(view, has_cohorts=bool(cohorts))
    searched = lookup_files(lookup, reported) if lookup else {}
    results = Results(aggregate(view, cohorts, series))
    site = compose(results)
    setting = Setting([lookup_page()] if searched else [])
    write_files(out, [*Renderer(site, results, reported).files(setting), *searched.items()])
    return site


def publish(view: View, out: Path, *, lookup: Path | None, dataset_link: str) -> None:
    """Write the site of one series, and keep an edition of it. A relative link starts at `out`."""
    reported = report_view(view)
    searched = lookup_files(lookup, reported) if lookup else {}
    results = Results(aggregate(view))
    site = compose(results)
    renderer, address = Renderer(site, results, reported), editions.address_of(view)
    if not (out / address / editions.RECORD).exists():
        up = "../" * address.count("/")
        links = {"The dataset": dataset_link if is_outside(dataset_link) else up + dataset_link}
        frozen = renderer.files(Setting(links=links, current=up))
        write_files(out / address, [*frozen, editions.record(site, reported)])
    pages, errata = editions.review(out, view)
    links = {"This edition's lasting address": f"{address}index.html", "The dataset": dataset_link}
    setting = Setting([lookup_page(), *pages] if searched else pages, links)
    write_files(out, [*renderer.files(setting), *searched.items(), errata])


def withdraw(out: Path, notice: str) -> None:
    """Put a notice in the place of the current site, and withdraw every edition."""
    pages, errata = editions.review(out, View([]))
    front = Page("index.html", "Overview", "Withdrawn", notice)
    site = Site(Scope("No scan is published", "Withdrawn", []), [front], pages, [])
    write_files(out, [*Renderer(site, None, View([])).files(Setting()), errata])


def write_files(out: Path, files: Iterable[tuple[str, str]]) -> None:
    """Put a site's files in a folder, whole or not at all."""
    texts = dict(files)
    texts[_INDEX] = "\n".join(sorted(texts)) + "\n"
    with replacing(out, _INDEX, _own_files, kept=[editions.EDITIONS]) as new:
        for name, text in texts.items():
            (new / name).parent.mkdir(exist_ok=True)
            (new / name).write_text(text, encoding="utf-8")


def _own_files(out: Path) -> Sequence[str]:
    if (out / _INDEX).is_file():
        return [_INDEX, *(out / _INDEX).read_text("utf-8", "replace").splitlines()]
    try:
        return _FIRST_REPORT if "figures" in json.loads((out / "aggregates.json").read_bytes()) else ()
    except (OSError, ValueError, TypeError):
        return ()
