"""The dataset that is safe to publish: only what the tables declare public, and nobody who opted out."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.db.dataset import Dataset
from analysis.db.view import LeftOut, View
from analysis.export.descriptions import DESCRIPTIONS, describe
from analysis.export.release import Release
from analysis.export.tables import write_tables
from analysis.export.version import Earlier, next_version
from analysis.figures import FIGURES
from analysis.figures.aggregates import figures_of, public_facts
from analysis.history.cache import key_of
from analysis.privacy.policy import PUBLIC_TABLES, Audience
from analysis.publication import Publication
from checks.errors import RollcallError
from checks.tools.digests import text_hash
from scanner.formats.files import checksum, files_under, replacing
from scanner.formats.manifest import EXPORT_CHECKSUMS, EXPORT_MANIFEST
from scanner.formats.scans import Scan, noted_checksums
from scanner.formats.version import FORMAT_VERSION


def export(
    view: View,
    out: Path,
    publication: Publication,
    *,
    key: bytes | None = None,
    last_release: Path | None = None,
    taken: Collection[str] = (),
    exact_version: bool = False,
) -> Release:
    """Write a view's scans as a release, which is anonymous if there is a `key`.

    It follows `last_release`, or else the export in `out`, and keeps that one's version if it says the same. Otherwise
    its version is none of those `taken`. With `exact_version`, a version that is taken is an error.
    """
    _demand_room(view.scans, out)
    dataset = Dataset(view.scans)
    with replacing(out, EXPORT_CHECKSUMS, _own_files) as new:
        earlier = Earlier(last_release or out)
        bases = write_tables(dataset, view.left_out, new, key, earlier.scans)
        forms = {"format_version": FORMAT_VERSION, "anonymous": key is not None}
        forms["guarded"] = view.audience is Audience.GUARDED
        manifests = [
            public_facts(scan)
            | forms
            | {"funnel": scan.manifest["funnel"], "rows_basis": bases[scan.id]}
            | _carried_figures(dataset, view, scan, earlier.scans)
            for scan in view.scans
        ]
        release = Release(view.scans, publication, earlier.version, earlier.replaces, key is not None)
        if earlier.has_version(publication.version) and earlier.has_tables(manifests, new):
            _finish(release, manifests, key, new)
            if earlier.has_texts(new):
                return release
        version = next_version(release.day, publication.version, earlier.version, taken)
        if exact_version and version != publication.version:
            raise RollcallError(f"version {publication.version} was released with other content; give a new version")
        release = replace(release, version=version, replaces=earlier.version or None)
        _finish(release, manifests, key, new)
    return release


def withdraw(out: Path, notice: str) -> None:
    """Put a notice in the place of an export."""
    with replacing(out, EXPORT_CHECKSUMS, _own_files) as new:
        (new / "README.md").write_text(f"{notice}\n", encoding="utf-8")
        _write_checksums(new)


def key_id(key: bytes) -> str:
    """A name for a key that does not give it away."""
    return hashlib.sha256(b"id of " + key).hexdigest()[:8]


def _own_files(out: Path) -> Collection[str]:
    """The files that an earlier export wrote in `out`."""
    noted = noted_checksums(out)
    if EXPORT_MANIFEST in noted or noted.keys() == {"README.md"}:
        return {*noted, EXPORT_CHECKSUMS}
    if Earlier(out).version:  # whose list is lost
        return {*(table.file for table in PUBLIC_TABLES), *DESCRIPTIONS, EXPORT_MANIFEST, EXPORT_CHECKSUMS}
    return ()


def _demand_room(scans: Sequence[Scan], out: Path) -> None:
    if anonymous := next((scan.folder for scan in scans if scan.is_anonymous), None):
        raise RollcallError(f"{anonymous} is an anonymous export; export from the scans that it came from")
    is_input = out.resolve() in [scan.folder.resolve() for scan in scans]
    if is_input or (any(out.glob("[!.]*")) and not _own_files(out)):
        raise RollcallError(f"{out} holds other files, which would be published too; move them, or use another folder")


def _carried_figures(dataset: Dataset, view: View, scan: Scan, earlier: Sequence[Scan]) -> dict[str, Any]:
    """A scan's part of the figures whose rows an export lacks. The earlier export's is reused if it can be."""
    if view.audience is not Audience.GUARDED:  # they are then those of `report` on the scans
        view = replace(view, left_out=LeftOut())
    basis = key_of(scan, view.inputs_of(scan))
    figures = next((each.manifest["figures"] for each in earlier if each.manifest.get("figures_basis") == basis), None)
    carried = [figure for figure in FIGURES.values() if figure.is_carried]
    return {"figures": figures or figures_of(dataset, replace(view, scans=[scan]), carried), "figures_basis": basis}


def _finish(release: Release, manifests: list[dict[str, Any]], key: bytes | None, out: Path) -> None:
    """Write all the other files beside the tables."""
    content = text_hash(" ".join(checksum(out / table.file) for table in PUBLIC_TABLES))
    noted = {"version": release.version, "replaces": release.replaces, "content": content}
    index = {"anonymous": key is not None, "release": noted | {"key_id": key and key_id(key)}, "scans": manifests}
    (out / EXPORT_MANIFEST).write_text(json.dumps(index, indent=2) + "\n", encoding="utf-8")
    describe(release, out)
    _write_checksums(out)


def _write_checksums(out: Path) -> None:
    paths = [path for path in files_under(out) if path.name != EXPORT_CHECKSUMS]
    (out / EXPORT_CHECKSUMS).write_text("".join(f"{checksum(path)}  {path.name}\n" for path in paths))
