"""Write a site to a folder: by itself for `report`, and with editions and errata for `run`."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.db.view import View
from analysis.figures.aggregates import aggregate, report_view
from analysis.figures.cohorts import Cohort
from analysis.publication import Publication
from analysis.site import citing, editions, front, operators
from analysis.site.contents import compose
from analysis.site.errata import review
from analysis.site.lookup import lookup_files, lookup_page
from analysis.site.parts import Page, Site, SiteScope
from analysis.site.render import Placement, Renderer, is_outside
from analysis.site.results import Results
from scanner.formats.files import link_or_copy, replacing
from scanner.formats.scans import Scan

INDEX = ".site-files"  # what was written last time, so that a page which is no longer made goes, and no other file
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
    placement = Placement([lookup_page()] if searched else [])
    write_files(out, [*Renderer(site, results, reported).files(placement), *searched.items()])
    return site


def publish(
    view: View,
    out: Path,
    *,
    lookup: Path | None,
    dataset_link: str,
    publication: Publication | None = None,
    cited_edition: str | None = None,
) -> str:
    """Write the site of one series, keep an edition of it, and return the front page that goes with it.

    With `cited_edition`, no edition is kept, and readers are led to that earlier one. `dataset_link` leads to the
    edition's release. A relative link starts at `out`.
    """
    publication = publication or Publication()
    reported = report_view(view)
    searched = lookup_files(lookup, reported) if lookup else {}
    results = Results(aggregate(view))
    site = compose(results)
    renderer = Renderer(site, results, reported)
    links = {"The dataset": f"{citing.PAGE}#data", "How to cite": citing.PAGE}

    if cited_edition:
        name = cited_edition
        scan, number = editions.scan_and_number(out, name)
        citation = citing.of_earlier_edition(publication, scan, name, number, results.scan)
    else:
        name, number = editions.edition_for(out, reported, results)
        citation = citing.of_edition(publication, results.scan, name, number)
    address = f"{editions.EDITIONS}/{name}/"
    if not (out / address / editions.RECORD).exists():
        up = "../" * address.count("/")
        data = dataset_link if is_outside(dataset_link) else up + dataset_link
        page = citing.page(publication, citation, "index.html", data)
        edition_links = links | {"Contact and opt-out": up + operators.PAGE}
        url = publication.address_of(front.REPORT + address)
        frozen = renderer.files(Placement([page], edition_links, current=up, url=url))
        write_files(out / address, [*frozen, editions.record(site, reported, number)])

    pages, errata = review(out, view, name)
    pages.append(citing.page(publication, citation, f"{address}index.html", dataset_link))
    pages.append(operators.page(publication, view.scans, has_lookup=bool(searched)))
    links[citing.LAST_EDITION if cited_edition else citing.LASTING_ADDRESS] = f"{address}index.html"
    links |= {"Errata": "errata.html", "Contact and opt-out": operators.PAGE}
    placement = Placement(
        [lookup_page(), *pages] if searched else pages, links, url=publication.address_of(front.REPORT)
    )
    write_files(out, [*renderer.files(placement), *searched.items(), *errata.items()])
    front_page = front.page(site, publication, citation, has_lookup=bool(searched))
    return renderer.html(front_page, front.MENU, replace(front.PLACEMENT, url=placement.url))


def withdraw(out: Path, notice: str, publication: Publication, scans: Sequence[Scan]) -> str:
    """Put a notice in the place of the current site, withdraw every edition, and return a front page that says so."""
    pages, errata = review(out, View([]))
    first = Page("index.html", "Overview", "Withdrawn", notice)
    site = Site(
        SiteScope("No scan is published", "Withdrawn", []), [first], [*pages, operators.page(publication, scans)], []
    )
    renderer = Renderer(site, None, View([]))
    write_files(out, [*renderer.files(Placement()), *errata.items()])
    return renderer.html(front.withdrawn(notice), front.MENU, front.PLACEMENT)


def write_files(
    out: Path, files: Iterable[tuple[str, str | bytes | Path]], kept: Collection[str] = (editions.EDITIONS,)
) -> None:
    """Put a site's files in a folder, whole or not at all. One that is given as a path is linked if it can be."""
    contents = dict(files)
    contents[INDEX] = "\n".join(sorted(contents)) + "\n"
    with replacing(out, INDEX, own_files, kept) as new:
        for name, content in contents.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                link_or_copy(content, new / name)
            elif isinstance(content, bytes):
                (new / name).write_bytes(content)
            else:
                (new / name).write_text(content, encoding="utf-8")


def own_files(out: Path) -> Sequence[str]:
    """The names of the files that `write_files` put in a folder."""
    if (out / INDEX).is_file():
        return [INDEX, *(out / INDEX).read_text("utf-8", "replace").splitlines()]
    try:
        return _FIRST_REPORT if "figures" in json.loads((out / "aggregates.json").read_bytes()) else ()
    except (OSError, ValueError, TypeError):
        return ()
