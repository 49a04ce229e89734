"""Write `public/`, the one folder to upload. It has our own files of the report, the dataset and the releases.

Those are hard links, but for the pages that read differently here. Whatever is not written again is deleted.
"""

import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from markupsafe import Markup

from analysis.site import downloads
from analysis.site.downloads import Download, download_in
from analysis.site.editions import EDITIONS, editions_in, read_json
from analysis.site.errata import ERRATA, correction_of
from analysis.site.front import REPORT
from analysis.site.writing import INDEX, own_files, write_files
from checks.version import NAME
from scanner.formats.files import UNFINISHED, files_under

PUBLIC = "public"
SITE_SUFFIXES = (".html", ".js", ".json", ".csv", ".md", ".sql", ".css", ".svg", ".png")

Files = Iterator[tuple[str, str | Path]]

_LINK_TO_EXPORT = re.compile(r'(href="(?:\.\./)+(?:dataset|releases/([\w.-]+))/)(?:README\.md|index\.html)"')
# The start of a page's content, with the notice that it has if it was restored from the public site.
_CONTENT = re.compile(r'(<main\b[^>]*>)(?:<div id="standing".*?</div>)?')
_NOTICE = Markup('<div id="standing" class="notices" role="note"><p><strong>{}</strong> {}</p></div>')


def write_public(
    home: Path,
    front_page: str | Path,
    versions: Sequence[str],
    *,
    url: str | None,
    erased: Collection[str],
    with_lookup: bool = True,
) -> None:
    """Write `public/` from what is beside it. Of the `versions`, oldest first, those `erased` get a notice alone."""
    out = home / PUBLIC
    own = set(own_files(out))
    files: dict[str, str | Path] = {"index.html": front_page, **dict(_report(home / REPORT, with_lookup))}
    if ".nojekyll" in own or not os.path.lexists(out / ".nojekyll"):
        files[".nojekyll"] = ""
    dataset = download_in(home / "dataset", url)
    if dataset and dataset.version in erased:
        dataset = None
    if dataset:
        files |= {f"dataset/{path.name}": path for path in dataset.files}

    # An edition may link to a release that was emptied before there was a record of the versions.
    pages = [text for text in files.values() if isinstance(text, str)]
    linked = {match[2] for page in pages for match in _LINK_TO_EXPORT.finditer(page) if match[2]}
    releases: dict[str, Download | str] = {}
    for version in (*sorted(linked.difference(versions)), *versions):
        if version in erased:
            releases[version] = downloads.ERASED
        else:
            releases[version] = download_in(home / "releases" / version, url) or downloads.EMPTIED
    with _scratch(home) as scratch:
        archives = {}
        for version, release in releases.items():
            if isinstance(release, Download):
                name = f"releases/{version}/{release.archive_name}"
                is_made = name in own and zipfile.is_zipfile(out / name)
                archives[version] = out / name if is_made else _archive(release, scratch)
                files[name] = archives[version]
                files |= {f"releases/{version}/{path.name}": path for path in release.files}
        # With all the user's folders kept, such as .git, the change is still one step.
        kept = [path.name for path in out.glob("*")]
        write_files(out, [*files.items(), *downloads.pages(dataset, releases, archives)], kept)


@contextmanager
def _scratch(home: Path) -> Iterator[Path]:
    """An empty folder for new archives. Its name is fixed, so that none outlives a kill and then an erasure."""
    folder = home / f".archives.{NAME}{UNFINISHED}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


def _archive(release: Download, folder: Path) -> Path:
    """Write the zip of a release in a folder, and return its path."""
    path = folder / release.archive_name
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
        for file in release.files:
            archive.write(file, f"{path.stem}/{file.name}")
    return path


def _report(report: Path, with_lookup: bool) -> Files:
    """The files of the site and of its editions, as `public/` has them."""
    for name, path in _listed_in(report):
        if with_lookup or not name.startswith("lookup/") or name == "lookup/search.js":
            yield REPORT + name, _adapted(path)
    errata = read_json(report / ERRATA)
    editions = {name: edition for name, edition in editions_in(report).items() if name in errata}
    for edition in editions:
        for name, path in _listed_in(report / EDITIONS / edition):
            notice = ""
            if _needs_notice(name, errata[edition]):
                notice = _notice(edition, editions, errata, "../" * (2 + name.count("/")))
            yield f"{REPORT}{EDITIONS}/{edition}/{name}", _adapted(path, notice)


def _listed_in(site: Path) -> Iterator[tuple[str, Path]]:
    """The name and the path of each file that we wrote in a site's folder."""
    names = own_files(site)
    if INDEX not in names:  # an edition that was restored without its hidden files
        names = [str(path.relative_to(site)) for path in files_under(site) if path.suffix in SITE_SUFFIXES]
    for name in names:
        path = site / name
        if path.is_file() and path.resolve().is_relative_to(site.resolve()) and ".." not in Path(name).parts:
            yield name, path


def _needs_notice(name: str, erratum: dict[str, Any]) -> bool:
    """Whether a file of an edition gets a notice. That costs a copy, and every page already links to the errata."""
    if erratum.get("current") or not name.endswith(".html"):
        return False
    if erratum["withdrawn"]:
        return True
    if erratum["figures"]:
        return "/" not in name  # all but the pages of rules
    return name == "index.html"


def _adapted(path: Path, notice: str = "") -> str | Path:
    """A page with a notice on top and with links to the pages of releases, or its path if that changes nothing."""
    if path.suffix != ".html":
        return path
    page = path.read_text("utf-8")
    adapted = _LINK_TO_EXPORT.sub(r'\1index.html"', _CONTENT.sub(lambda match: match[1] + notice, page, count=1))
    return path if adapted == page else adapted


def _notice(name: str, editions: dict[str, Any], errata: dict[str, Any], up: str) -> str:
    """What the reader of an edition must know today, as HTML. `up` leads from the page to the current site."""
    erratum = errata[name]
    link = Markup('<a href="{}{}">{}</a>').format
    onwards = link(up, "index.html", "the current report")
    why = link(up, f"errata.html#{name}", "its errata")
    if not erratum["withdrawn"] and not erratum["figures"]:
        return str(_NOTICE.format("This is an old edition.", Markup("See {}.").format(onwards)))
    if corrected := correction_of(name, editions, errata):
        onwards = link(up, f"{EDITIONS}/{corrected}/index.html", "the corrected edition")
    warning = "This edition was withdrawn. Do not rely on it."
    if not erratum["withdrawn"]:
        warning = "This edition has been corrected."
    return str(_NOTICE.format(warning, Markup("{} See {} and {}.").format(erratum.get("cause", ""), onwards, why)))
