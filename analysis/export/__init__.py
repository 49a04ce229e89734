"""The dataset that is safe to publish: only what the tables declare public, and nobody who opted out."""

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from analysis.db.dataset import Dataset
from analysis.db.view import LeftOut, View
from analysis.export.descriptions import DESCRIPTIONS, write_descriptions
from analysis.export.existing import ExistingExport, Manifests
from analysis.export.release import Release
from analysis.export.tables import write_tables
from analysis.export.version import interim_version, next_version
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
    last_release: ExistingExport | None = None,
    allow_interim: bool = False,
    taken: Collection[str] = (),
    exact_version: bool = False,
) -> Release:
    """Write a view's scans as a release, which is anonymous if there is a `key`.

    It replaces the release in `out`, or else `last_release`, and keeps that one's version if it says the same.
    Otherwise its version is none of those `taken`. With `exact_version`, a version that is taken is an error.

    With `allow_interim`, an export that only adds scans to `last_release` is an interim dataset, and no release.
    """
    _check_destination(view.scans, out)
    with replacing(out, EXPORT_CHECKSUMS, _own_files) as new:
        in_place = ExistingExport(out)
        previous = in_place
        if last_release and (in_place.follows or not in_place.scans):
            previous = last_release
        manifests = _write_scans(view, new, key, in_place.scans or previous.scans)
        release = Release(view.scans, publication, previous.version, previous.replaces, key is not None)

        if allow_interim and last_release and last_release.is_start_of(manifests, new, in_place):
            content = json.dumps([_tables_hash(new), manifests, last_release.version])
            version = interim_version(release.day, text_hash(content))
            release = replace(release, version=version, replaces=None, follows=last_release.version)
            _write_descriptions(release, manifests, key, new)
            return release

        if previous.has_version(publication.version) and previous.adopt_tables(manifests, new):
            _write_descriptions(release, manifests, key, new)
            if previous.adopt_texts(new):
                return release

        replaces = previous.version or in_place.follows
        version = next_version(release.day, publication.version, replaces, taken)
        if exact_version and version != publication.version:
            raise RollcallError(f"version {publication.version} was released with other content; give a new version")
        release = replace(release, version=version, replaces=replaces)
        _write_descriptions(release, manifests, key, new)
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
    if ExistingExport(out).version:  # whose list is lost
        return {*(table.file for table in PUBLIC_TABLES), *DESCRIPTIONS, EXPORT_MANIFEST, EXPORT_CHECKSUMS}
    return ()


def _check_destination(scans: Sequence[Scan], out: Path) -> None:
    """Refuse to export an anonymous export, or into a folder that holds something else."""
    for scan in scans:
        if scan.is_anonymous:
            raise RollcallError(f"{scan.folder} is an anonymous export; export from the scans that it came from")
    is_input = out.resolve() in [scan.folder.resolve() for scan in scans]
    if is_input or (any(out.glob("[!.]*")) and not _own_files(out)):
        raise RollcallError(f"{out} holds other files, which would be published too; move them, or use another folder")


def _write_scans(view: View, out: Path, key: bytes | None, earlier: Sequence[Scan]) -> Manifests:
    """Write the tables, and return what scans.json says about each scan. Work is reused from the `earlier` scans."""
    dataset = Dataset(view.scans)
    bases = write_tables(dataset, view.left_out, out, key, earlier)
    return [
        {
            **public_facts(scan),
            "format_version": FORMAT_VERSION,
            "anonymous": key is not None,
            "guarded": view.audience is Audience.GUARDED,
            "funnel": scan.manifest["funnel"],
            "rows_basis": bases[scan.id],
            **_carried_figures(dataset, view, scan, earlier),
        }
        for scan in view.scans
    ]


def _carried_figures(dataset: Dataset, view: View, scan: Scan, earlier: Sequence[Scan]) -> dict[str, Any]:
    """A scan's part of the figures whose rows an export lacks. The earlier export's is reused if it can be."""
    if view.audience is not Audience.GUARDED:
        # Count those who opted out too, so that the figures equal those of `report` on the scans.
        view = replace(view, left_out=LeftOut())
    basis = key_of(scan, view.inputs_of(scan))
    figures = next((each.manifest["figures"] for each in earlier if each.manifest.get("figures_basis") == basis), None)
    if not figures:
        carried = [figure for figure in FIGURES.values() if figure.is_carried]
        figures = figures_of(dataset, replace(view, scans=[scan]), carried)
    return {"figures": figures, "figures_basis": basis}


def _tables_hash(out: Path) -> str:
    return text_hash(" ".join(checksum(out / table.file) for table in PUBLIC_TABLES))


def _write_descriptions(release: Release, manifests: Manifests, key: bytes | None, out: Path) -> None:
    """Write all the other files beside the tables."""
    about = {
        "version": release.version,
        "replaces": release.replaces,
        "content": _tables_hash(out),
        "key_id": key_id(key) if key else None,
    }
    if release.follows:
        about["follows"] = release.follows
    index = {"anonymous": key is not None, "release": about, "scans": manifests}
    indented = msgspec.json.format(json.dumps(index))  # json itself takes seconds to indent a year of scans
    (out / EXPORT_MANIFEST).write_text(indented + "\n", encoding="utf-8")
    write_descriptions(release, out)
    _write_checksums(out)


def _write_checksums(out: Path) -> None:
    paths = [path for path in files_under(out) if path.name != EXPORT_CHECKSUMS]
    (out / EXPORT_CHECKSUMS).write_text("".join(f"{checksum(path)}  {path.name}\n" for path in paths))
