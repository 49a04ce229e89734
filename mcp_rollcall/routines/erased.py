"""Find what was published about those who were erased, and keep it out of `public/`. A release is never changed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from analysis.db.files import connect, path_literal
from analysis.export.version import Earlier
from analysis.site.public import PUBLIC, write_public
from analysis.site.writing import own_files
from checks.digests import text_hash
from mcp_rollcall.routines.ledger import Ledger, saved_ledger
from scanner.formats.files import files_under
from scanner.formats.folder import sole_use
from scanner.formats.manifest import EXPORT_MANIFEST
from scanner.optout.exclusions import FORGET, as_exclusions, standing_exclusions
from scanner.optout.redaction import Redactor
from scanner.optout.selector import Kind

_SITE_TEXTS = (".html", ".js", ".json", ".csv", ".md")


def publications_naming(home: Path, lines: Sequence[str], ids: Collection[str]) -> Iterator[Path]:
    """The exports and the site in `home` that name whom the `forget:` lines cover, or have one of these endpoints."""
    is_theirs, redactor = _matcher(lines, ids), Redactor(lines)
    for place in ("*", "*/*"):
        for export in sorted(path.parent for path in home.glob(f"{place}/{EXPORT_MANIFEST}")):
            is_a_second_name = export == home / PUBLIC / "dataset"
            if not is_a_second_name and any(map(is_theirs, _texts_of(export))):
                yield export
    pages = (path for path in files_under(home / "report") if path.suffix in _SITE_TEXTS)
    if any(redactor.mentions(path.read_text(errors="replace")) for path in pages):
        yield home / "report"


def take_down(home: Path, publications: Sequence[Path]) -> Path | None:
    """Take these releases out of `public/` for good, and the lookup's data until the next run. Return that folder."""
    with sole_use(home):
        if (ledger := saved_ledger(home / "scans")) is None:
            return None
        versions = {Earlier(path).version for path in publications if home / "dataset" == path}
        versions |= {path.name for path in publications if path.parent == home / "releases"}
        ledger.erased = sorted(versions.union(ledger.erased))
        ledger.save(home / "scans")
        if "index.html" not in own_files(public := home / PUBLIC):
            return None
        write_public(
            home, public / "index.html", ledger.releases, url=ledger.url, erased=ledger.erased, with_lookup=False
        )
    return public


def note_erased_releases(home: Path, ledger: Ledger, exclude: Iterable[str]) -> None:
    """Add to the ledger the releases that name somebody on a `forget:` line, however that came to be there."""
    lines = sorted({line for line in (*exclude, *standing_exclusions(home / "scans")) if line.startswith(FORGET)})
    if lines and ledger.erased_for != (digest := text_hash(" ".join(lines))):
        is_theirs = _matcher(lines, ())
        naming = {name for name in ledger.releases if any(map(is_theirs, _texts_of(home / "releases" / name)))}
        ledger.erased, ledger.erased_for = sorted(naming.union(ledger.erased)), digest


def _matcher(lines: Sequence[str], ids: Collection[str]) -> Callable[[str], bool]:
    """A test of whether a value in an export is theirs."""
    redactor = Redactor(lines)
    all_ids = {*ids, *(selector.value for selector in as_exclusions(lines).selectors if selector.kind is Kind.ID)}
    return lambda text: text in all_ids or redactor.mentions(text)


def _texts_of(export: Path) -> Iterator[str]:
    db = connect()
    for file in (export / f"{name}.parquet" for name in ("endpoints", "listings", "entries")):
        if not file.is_file() or not file.stat().st_size:  # of a release that was emptied
            continue
        columns = "COLUMNS('^(endpoint_id|host|domain|publisher|name|repository|scan_id)$')"
        sql = f"SELECT DISTINCT unnest([*{columns}]) FROM read_parquet({path_literal(file)})"
        yield from (text for (text,) in db.execute(sql).fetchall() if text)
