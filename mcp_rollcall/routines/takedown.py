"""Find what was published about those who were erased, and keep it out of `public/`. A release is never changed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

import duckdb

from analysis.db.files import connect, read_parquet
from analysis.export.existing import ExistingExport
from analysis.site.editions import editions_in
from analysis.site.public import PUBLIC, SITE_SUFFIXES, write_public
from analysis.site.writing import own_files
from checks.errors import RollcallError
from checks.tools.digests import text_hash
from mcp_rollcall.routines.ledger import Ledger, ledger_of, saved_ledger
from scanner.formats.files import files_under
from scanner.formats.folder import exclusive_lock
from scanner.formats.manifest import EXPORT_MANIFEST
from scanner.formats.scans import readable_scans
from scanner.optout.exclusions import FORGET, as_exclusions, standing_exclusions
from scanner.optout.redaction import Redactor
from scanner.optout.selector import SelectorKind


def publications_naming(home: Path, lines: Sequence[str], ids: Collection[str]) -> Iterator[Path]:
    """The exports and the site in `home` that name whom the `forget:` lines cover, or have one of these endpoints."""
    is_theirs = _matcher(lines, ids)
    redactor = Redactor(lines)
    for place in ("*", "*/*"):
        for export in sorted(path.parent for path in home.glob(f"{place}/{EXPORT_MANIFEST}")):
            is_our_copy = export == home / PUBLIC / "dataset" and bool(own_files(home / PUBLIC))
            if not is_our_copy and any(map(is_theirs, _texts_of(export))):
                yield export
    pages = (path for path in files_under(home / "report") if path.suffix in SITE_SUFFIXES)
    if any(redactor.mentions(path.read_text(errors="replace")) for path in pages):
        yield home / "report"


def take_down(home: Path, publications: Sequence[Path]) -> bool:
    """Take these releases out of `public/` for good, and the lookup's data until the next run.

    It is written anew even if there are none, since it may have the last copy of a release that was emptied. Return
    whether there is such a folder.
    """
    if not editions_in(home / "report"):  # `run` does not keep this folder
        return False
    with exclusive_lock(home):
        ledger = saved_ledger(home / "scans") or ledger_of(home, readable_scans(home / "scans")[0])
        versions = {path.name for path in publications if path.parent == home / "releases"}
        if home / "dataset" in publications:
            versions.add(ExistingExport(home / "dataset").version)
        ledger.erased = sorted(versions.union(ledger.erased))
        ledger.save(home / "scans")
        front_page = home / PUBLIC / "index.html"
        own = own_files(home / PUBLIC)
        if front_page.name not in own:
            return False
        with_lookup = not publications and "report/lookup/index.js" in own
        write_public(home, front_page, ledger.releases, url=ledger.url, erased=ledger.erased, with_lookup=with_lookup)
    return True


def note_erased_releases(home: Path, ledger: Ledger, exclude: Iterable[str]) -> None:
    """Add to the ledger the releases that name somebody on a `forget:` line, however that came to be there."""
    lines = sorted({line for line in (*exclude, *standing_exclusions(home / "scans")) if line.startswith(FORGET)})
    digest = text_hash(" ".join(lines))
    if lines and ledger.erased_for != digest:
        is_theirs = _matcher(lines, ())
        naming = {name for name in ledger.releases if any(map(is_theirs, _texts_of(home / "releases" / name)))}
        ledger.erased = sorted(naming.union(ledger.erased))
        ledger.erased_for = digest


def _matcher(lines: Sequence[str], ids: Collection[str]) -> Callable[[str], bool]:
    """A test of whether a value in an export is theirs."""
    redactor = Redactor(lines)
    all_ids = {
        *ids,
        *(selector.value for selector in as_exclusions(lines).selectors if selector.kind is SelectorKind.ID),
    }
    return lambda text: text in all_ids or redactor.mentions(text)


def _texts_of(export: Path) -> Iterator[str]:
    """The values in an export that could name a server."""
    db = connect()
    for file in (export / f"{name}.parquet" for name in ("endpoints", "listings", "entries", "packages")):
        if not file.is_file() or not file.stat().st_size:  # of a release that was emptied
            continue
        columns = "COLUMNS('^(endpoint_id|host|domain|publisher|name|repository|identifier|scan_id)$')"
        sql = f"SELECT DISTINCT unnest([*{columns}]) FROM {read_parquet(file)}"
        try:
            yield from (text for (text,) in db.execute(sql).fetchall() if text)
        except duckdb.Error as error:
            raise RollcallError(f"{file} is damaged, and may name who was erased; restore or delete it") from error
