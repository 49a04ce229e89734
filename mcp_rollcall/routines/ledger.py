"""What `run` has published from a folder of scans. It lies beside them, so that any backup of them has it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from analysis.export.existing import ExistingExport
from analysis.privacy.totals import totals_in
from analysis.site.editions import EDITIONS, RECORD, editions_in, read_json
from checks.errors import RollcallError
from scanner.formats.files import write_atomically
from scanner.formats.scans import Scan

LEDGER_FILE = "published.json"


class Ledger(msgspec.Struct):
    """The content of published.json."""

    key_id: str | None = None  # of the key of the anonymous ids
    releases: list[str] = []  # oldest first
    editions: list[str] = []
    totals: dict[str, dict[str, dict[str, int]]] = {}  # of withheld results, as they were first published
    url: str | None = None  # of `public/`
    erased: list[str] = []  # the releases that name somebody who was erased, and so are not in `public/`
    erased_for: str = ""  # a digest of the `forget:` lines that the releases were last searched for

    def save(self, scans_folder: Path) -> None:
        content = msgspec.json.format(msgspec.json.encode(self)) + b"\n"
        write_atomically(scans_folder / LEDGER_FILE, content, among_others=True)


def saved_ledger(scans_folder: Path) -> Ledger | None:
    """The ledger beside some scans, or None if they have none."""
    file = scans_folder / LEDGER_FILE
    if not file.exists():
        return None
    try:
        return msgspec.json.decode(file.read_bytes(), type=Ledger)
    except msgspec.DecodeError as error:
        raise RollcallError(f"{file} is damaged ({error}); restore it from a copy") from error


def ledger_of(home: Path, scans: Sequence[Scan]) -> Ledger:
    """The ledger of a folder that `run` keeps. It is an error if one of its editions is missing."""
    ledger = saved_ledger(home / "scans") or _rebuilt(home, scans)
    for name in ledger.editions:
        folder = home / "report" / EDITIONS / name
        if not all((folder / file).is_file() for file in (RECORD, "aggregates.json", "index.html")):
            ledger.save(home / "scans")
            raise RollcallError(
                f"the published edition {folder} is missing; restore report/ and releases/ from a copy or from the "
                f"public site. If it is lost for good, take it off `editions` in {home / 'scans' / LEDGER_FILE}"
            )
    return ledger


def _rebuilt(home: Path, scans: Sequence[Scan]) -> Ledger:
    """A ledger made of what is published, for a folder that has none yet."""
    editions = editions_in(home / "report")
    ledger = Ledger(editions=list(editions))
    figures = {}  # by scan, as they were published
    with suppress(OSError):
        ledger.editions = sorted({*editions, *read_json(home / "report/errata.json")})
    for name, edition in editions.items():
        with suppress(OSError):
            shown = json.loads((home / "report" / EDITIONS / name / "aggregates.json").read_bytes())["figures"]
            figures[edition["scans"][-1]] = {id_: figure["rows"] for id_, figure in shown.items()}
    releases = sorted((home / "releases").glob("[!.]*/"), key=lambda path: path.stat().st_mtime)
    for export in map(ExistingExport, [*releases, home / "dataset"]):
        ledger.key_id = export.key_id or ledger.key_id
        if export.version and not export.follows:
            ledger.releases = [*(version for version in ledger.releases if version != export.version), export.version]
        figures |= {scan.id: scan.manifest["figures"] for scan in export.scans if scan.manifest.get("guarded")}
    by_id = {scan.id: scan for scan in scans}
    ledger.totals = {id_: totals_in(edition_figures, by_id.get(id_)) for id_, edition_figures in figures.items()}
    return ledger
