"""From scans to a folder: once for `report`, and with editions and errata for the routine."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from analysis.figures.aggregates import aggregate
from analysis.site import editions
from analysis.site.folder import write_files
from analysis.site.lookup import lookup_files, lookup_page
from analysis.site.parts import Site
from analysis.site.render import Renderer, Setting, is_outside
from analysis.site.results import Results
from analysis.site.story import compose
from analysis.subset import EVERYTHING, Subset
from scanner.formats.scans import Scan


def _compared(scans: Sequence[Scan]) -> list[Scan]:
    return [scan for scan in scans if not scan.kind_apart_from(scans[-1])]


def _prepare(scans: Sequence[Scan], aggregates: dict[str, Any]) -> tuple[Site, Renderer]:
    results = Results(aggregates)
    site = compose(results)
    return site, Renderer(site, results, [scan.id for scan in _compared(scans)])


def write_report(
    scans: Sequence[Scan],
    out: Path,
    subset: Subset = EVERYTHING,
    series: dict[str, Any] | None = None,
    lookup: Path | None = None,
) -> Site:
    """`lookup` is the folder of a named export."""
    searched = lookup_files(lookup, scans[-1]) if lookup else {}
    site, renderer = _prepare(scans, aggregate(scans, subset, series))
    write_files(out, [*renderer.files(Setting([lookup_page()] * bool(searched))), *searched.items()])
    return site


def publish(scans: Sequence[Scan], out: Path, *, guarded: bool, lookup: Path | None, dataset_link: str | None) -> None:
    """Write the site of one series, oldest scan first, and keep an edition of it. A relative link starts at `out`."""
    searched = lookup_files(lookup, scans[-1]) if lookup else {}
    site, renderer = _prepare(scans, aggregate(scans, guarded=guarded))
    address = editions.address_of(scans[-1])
    if not (out / address / editions.RECORD).exists():
        up = "../" * address.count("/")
        links = {"The dataset": dataset_link if is_outside(dataset_link) else up + dataset_link} if dataset_link else {}
        frozen = renderer.files(Setting(links=links, current=up))
        write_files(out / address, [*frozen, editions.record(site, _compared(scans), guarded=guarded)])
    pages, errata = editions.review(out, scans)
    links = {"This edition's lasting address": f"{address}index.html"}
    links |= {"The dataset": dataset_link} if dataset_link else {}
    setting = Setting([*[lookup_page()] * bool(searched), *pages], links)
    write_files(out, [*renderer.files(setting), *searched.items(), errata])
