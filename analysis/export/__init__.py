"""The dataset that is safe to publish: only what the tables declare public, and nobody who opted out."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from analysis.export.descriptions import DESCRIPTIONS, PUBLIC_TABLES, Release, describe
from analysis.export.tables import LeftOut, write_tables
from analysis.figures import FIGURES
from analysis.figures.aggregates import figures_of, public_facts
from analysis.history.cache import key_of
from analysis.publication import Publication
from checks.digests import text_hash
from checks.errors import RollcallError
from scanner.formats.files import checksum, files_under, replacing
from scanner.formats.manifest import EXPORT_CHECKSUMS, EXPORT_MANIFEST
from scanner.formats.scans import Scan, scans_in
from scanner.formats.version import FORMAT_VERSION

_FILES = (*(table.file for table in PUBLIC_TABLES), *DESCRIPTIONS, EXPORT_MANIFEST, EXPORT_CHECKSUMS)


def export(
    scans: Sequence[Scan],
    out: Path,
    left_out: LeftOut,
    publication: Publication,
    *,
    key: bytes | None = None,
    guarded: bool = False,
    taken: Collection[str] = (),
) -> Release:
    """With a `key` it is anonymous. `taken` are the versions of earlier releases, which a new one cannot have."""
    _demand_room(scans, out)
    with replacing(out, _FILES) as new:
        earlier, its_scans = _index_in(out), _scans_in(out)
        bases = write_tables(scans, new, left_out, key, its_scans)
        known = {scan.manifest.get("figures_basis"): scan.manifest.get("figures") for scan in its_scans}
        forms = {"format_version": FORMAT_VERSION, "anonymous": key is not None, "guarded": guarded}
        manifests = [
            public_facts(scan)
            | forms
            | {"funnel": scan.manifest["funnel"], "rows_basis": bases[scan.id]}
            | _totals(scan, guarded, known)
            for scan in scans
        ]
        content = text_hash(json.dumps([manifests, asdict(publication), list(map(checksum, files_under(new)))]))
        noted = _version(scans[-1], publication, content, earlier and earlier["release"], taken)
        release = Release(scans, publication, noted["version"], noted["replaces"], key is not None)
        noted["key_id"] = key and hashlib.sha256(b"id of " + key).hexdigest()[:8]
        index = {"anonymous": key is not None, "release": noted, "scans": manifests}
        (new / EXPORT_MANIFEST).write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")
        describe(release, new)
        (new / EXPORT_CHECKSUMS).write_text("".join(f"{checksum(path)}  {path.name}\n" for path in files_under(new)))
    return release


def _demand_room(scans: Sequence[Scan], out: Path) -> None:
    if anonymous := next((scan.folder for scan in scans if scan.is_anonymous), None):
        raise RollcallError(f"{anonymous} is an anonymous export; export from the scans that it came from")
    found = {path.name for path in out.iterdir()} if out.is_dir() else set()
    strangers = found - {*_FILES, f".{out.name}.new"} or ("README.md" in found and EXPORT_MANIFEST not in found)
    if strangers or out.resolve() in [scan.folder.resolve() for scan in scans]:
        raise RollcallError(f"{out} holds other files, which would be published too; give --out a new or empty folder")


def _index_in(out: Path) -> dict[str, Any] | None:
    """Of the export that is being replaced."""
    try:
        unversioned = {"release": {"version": "an export with no version", "content": None}}
        return unversioned | dict(json.loads((out / EXPORT_MANIFEST).read_bytes()))
    except (OSError, ValueError):
        return None


def _scans_in(out: Path) -> list[Scan]:
    """Of the export that is being replaced, unless their list is damaged."""
    try:
        scans = scans_in(out)
    except (RollcallError, OSError):
        return []
    return scans if scans and scans[0].checksums.get(EXPORT_MANIFEST) else []


def _totals(scan: Scan, guarded: bool, known: Mapping[str | None, Any]) -> dict[str, Any]:
    """Worked out once for each grading, or each release would take longer than the last."""
    basis, figures = key_of(scan, guarded), [figure for figure in FIGURES.values() if figure.is_withheld]
    return {"figures": known.get(basis) or figures_of(scan, figures, guarded=guarded), "figures_basis": basis}


def _version(
    newest: Scan, publication: Publication, content: str, earlier: dict[str, Any] | None, taken: Collection[str]
) -> dict[str, Any]:
    """One version never stands for two contents. By default it is the newest scan's date."""
    if earlier and earlier["content"] == content:
        return earlier
    replaces = earlier and earlier["version"]
    taken = {*taken, replaces or ""}
    if publication.version in taken:
        raise RollcallError(f"version {publication.version} was released with other content; give a new version")
    day = ".".join(str(int(part)) for part in newest.manifest["started_at"][:10].split("-"))
    first = int(replaces.rpartition("-r")[2]) if replaces and re.fullmatch(rf"{day}-r\d+", replaces) else 1
    versions = (day if number == 1 else f"{day}-r{number}" for number in count(first))
    version = publication.version or next(version for version in versions if version not in taken)
    return {"version": version, "replaces": replaces, "content": content}
