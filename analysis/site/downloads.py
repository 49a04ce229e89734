"""The pages that offer the dataset and its releases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from analysis.db.view import View
from analysis.publication import Publication
from analysis.site import citing, front
from analysis.site.parts import Page, Section, Site, SiteScope
from analysis.site.render import Renderer
from analysis.site.words import count, day, size
from checks.errors import RollcallError
from checks.version import NAME
from scanner.formats.manifest import EXPORT_CHECKSUMS, EXPORT_MANIFEST
from scanner.formats.scans import noted_checksums
from scanner.formats.table import unlinked
from scanner.formats.tables import TABLES

EMPTIED = "Its files are no longer kept here."
ERASED = "It named a server that has been erased since, at its operator's request, so its files were taken down."

_TEXTS = {
    "README.md": "What the dataset is, and what it leaves out",
    "METHOD.md": "How each scan was made",
    "CITATION.cff": "The citation, for reference managers",
    "datapackage.json": "What each column means, and each table's keys",
    "setup.sql": "Opens the tables in DuckDB",
    EXPORT_MANIFEST: "Each scan's settings and totals",
    EXPORT_CHECKSUMS: "The checksums",
}
_EXAMPLE = 'duckdb -init setup.sql -c "SELECT scan_id, access, count(*) FROM endpoints GROUP BY ALL"'
_ONWARDS = [("The current dataset", "dataset/index.html"), ("All releases", "releases/index.html")]


class _Scan(msgspec.Struct):
    scan_id: str
    started_at: str
    synthetic: bool | None = None


class _Manifest(msgspec.Struct):
    scans: list[_Scan]
    anonymous: bool
    release: dict[str, str | None]


@dataclass(frozen=True)
class Download:
    """An export that has all its files."""

    version: str
    files: Sequence[Path]
    scans: Sequence[_Scan]
    is_anonymous: bool
    publication: Publication  # as it was at its release, but for the address
    follows: str | None  # for an interim dataset, the release that it adds scans to

    @property
    def release_to_cite(self) -> str:
        return self.follows or self.version

    @property
    def archive_name(self) -> str:
        return f"{NAME}-{self.version}.zip"

    @property
    def span(self) -> str:
        """Its scans in words, such as `2 scans from 1 May 2026 to 1 June 2026`."""
        first = day(self.scans[0].started_at)
        last = day(self.scans[-1].started_at)
        return f"{count(len(self.scans), 'scan')} " + (f"on {last}" if first == last else f"from {first} to {last}")


def download_in(folder: Path, url: str | None) -> Download | None:
    """The export in a folder that is served under `url`, or None if it lacks a file."""
    names = [*noted_checksums(folder), EXPORT_CHECKSUMS]
    files = [folder / name for name in names]
    if not all(path.parent == folder and path.is_file() and path.stat().st_size for path in files):
        return None
    try:
        manifest = msgspec.json.decode((folder / EXPORT_MANIFEST).read_bytes(), type=_Manifest)
        package = msgspec.json.decode((folder / "datapackage.json").read_bytes())
        licence = package.get("licenses", [{}])[0]
        publication = Publication(
            package["title"],
            tuple(each["title"] for each in package.get("contributors", ())),
            licence.get("name") or licence.get("path"),
            url,
            package.get("id", "").removeprefix("https://doi.org/"),
        )
        version = str(manifest.release["version"])
        follows = manifest.release.get("follows")
        return Download(version, files, manifest.scans, manifest.anonymous, publication, follows)
    except (OSError, KeyError, msgspec.DecodeError, RollcallError):
        return None


def pages(
    dataset: Download | None, releases: dict[str, Download | str], archives: dict[str, Path]
) -> Iterator[tuple[str, str]]:
    """The pages of the dataset, of each release and of their list.

    For a release that has no files, `releases` has the sentence that says why.
    """
    listed = []
    for version, release in reversed(releases.items()):
        path = f"releases/{version}/index.html"
        title = f"Release {version}"
        if isinstance(release, str):
            summary = release
            yield _gone(path, "Releases", title, f"This release is no longer offered. {release}")
            # Earlier editions link to this file.
            yield f"releases/{version}/README.md", f"{title}. {release} See [the current dataset](../../dataset/).\n"
        else:
            notice = _notice(release, dataset)
            summary = f"{release.span}. {notice or 'This is the current release.'}"
            page = _page(path, "Releases", release, archives[version], notice)
            yield _rendered(page, release, notice)
        link_text = "Files and citation" if version in archives else "Its page"
        listed.append(Section(version, title, [summary], links=[(link_text, path)]))
    finding = f"The dataset has had {count(len(releases), 'release')}. Each holds all scans up to its date, so the "
    finding += "current one is all that you need, unless you are checking a citation."
    if dataset and dataset.follows:
        finding += " The scans since then are in the interim dataset."
    page = Page("releases/index.html", "Releases", "Every release of the dataset", finding, listed, layout="list.html")
    yield _rendered(page, dataset)
    if dataset:
        yield _rendered(_page("dataset/index.html", "Dataset", dataset, archives.get(dataset.version), ""), dataset)
    else:
        finding = "No dataset is offered at present. The last one was withdrawn, and the next release will be here."
        yield _gone("dataset/index.html", "Dataset", "The dataset", finding)


def _notice(release: Download, dataset: Download | None) -> str:
    """What a reader must know before they use a release, if it is not the current one."""
    if dataset is None:
        return "The dataset has been withdrawn for now. Do not rely on this release."
    if not {scan.scan_id for scan in release.scans} <= {scan.scan_id for scan in dataset.scans}:
        return f"This release has a scan that was withdrawn since. Do not rely on it: use {dataset.release_to_cite}."
    if release.version != dataset.release_to_cite:
        return f"This is an old release, replaced by {dataset.release_to_cite}."
    return ""


def _gone(path: str, name: str, title: str, finding: str) -> tuple[str, str]:
    """The page of something that is no longer offered."""
    links = [(text, address) for text, address in _ONWARDS if address != path]
    return _rendered(Page(path, name, title, finding, [Section("more", "Go on to", links=links)], layout="list.html"))


def _page(path: str, name: str, export: Download, archive: Path | None, notice: str) -> Page:
    """The page of a release, or of the current dataset."""
    lasting_address = f"releases/{export.release_to_cite}/index.html"
    links = []
    if archive:
        address = f"releases/{export.version}/{archive.name}"
        links.append((f"All as one zip, {size(archive.stat().st_size)}", address))
    if export.follows:
        title = f"The interim dataset of {day(export.scans[-1].started_at)}"
        links.append((f"Release {export.follows}, with its citation and a zip", lasting_address))
        text = (
            "Do not cite this copy: the next scan replaces it, and it is not kept. For numbers that you will cite, "
            f"use release {export.follows}, which lacks the newest scans. A release is made once a month."
        )
        start = Section("download", "Not for citing", [text], links=links)
        terms = Section("licence", "Licence")
    else:
        title = f"Release {export.version}"
        if path != lasting_address:
            title = f"The dataset, release {export.version}"
            links.append(("This release's lasting address", lasting_address))
        if notice:
            links += _ONWARDS
        start = Section("download", "Download", links=links)
        terms = Section("cite", "How to cite", snippets=_citation(export, lasting_address).snippets)
    sections = [
        start,
        Section("use", "Try it", snippets=[("In its folder, with DuckDB", _EXAMPLE)]),
        citing.with_licence(terms, export.publication),
        *_file_lists(export),
    ]
    naming = "They name no server." if export.is_anonymous else "They name hosts and registry entries."
    finding = f"What remote MCP servers answered in {export.span}. The tables are Parquet files. {naming}"
    return Page(path, name, title, finding, sections, layout="list.html")


def _citation(release: Download, address: str) -> citing.Citation:
    newest = release.scans[-1]
    note = f"Dataset, version {release.version}" + (", synthetic data" if newest.synthetic else "")
    return citing.Citation(release.publication, release.version, note, newest.started_at[:4], address)


def _file_lists(export: Download) -> list[Section]:
    order = [*(table.file for table in TABLES.values()), *_TEXTS]
    files = sorted(export.files, key=lambda file: order.index(file.name) if file.name in order else len(order))
    rows = [(file.name, size(file.stat().st_size), _about(file)) for file in files]
    tables = [row for row in rows if row[0].endswith(".parquet")]
    return [
        Section("tables", "Tables", ["Each with its size, and what one row stands for."], downloads=tables),
        Section("files", "Other files", downloads=[row for row in rows if row not in tables]),
    ]


def _about(file: Path) -> str:
    if file.suffix == ".parquet" and file.stem in TABLES:
        return unlinked(TABLES[file.stem].row)
    return _TEXTS.get(file.name, "")


def _rendered(page: Page, about: Download | None = None, notice: str = "") -> tuple[str, str]:
    warnings = [notice] if notice else []
    tag = "MCP roll call"
    if about and any(scan.synthetic for scan in about.scans):
        tag = "Synthetic data"
        warnings.append("Synthetic data: these servers were invented.")
    site = Site(SiteScope("The dataset and its releases", tag, warnings), [page], [], [])
    return page.path, Renderer(site, None, View([])).html(page, front.MENU, front.PLACEMENT)
