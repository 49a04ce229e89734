"""An export that is already on disk, and whether a new one would publish the same."""

import json
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.db.files import connect, literal, read_parquet
from analysis.export.package import publisher_fields
from analysis.export.tables import APPENDED_TABLES
from analysis.export.version import split_version
from analysis.publication import Publication
from checks.errors import RollcallError
from scanner.formats.files import checksum, files_under
from scanner.formats.manifest import EXPORT_CHECKSUMS, EXPORT_MANIFEST
from scanner.formats.scans import Scan, noted_checksums, scans_in

Manifests = Sequence[dict[str, Any]]  # the `scans` of scans.json

_CACHE_KEYS = ("rows_basis", "figures_basis")  # in scans.json, and no part of what it says


class ExistingExport:
    """The export in a folder. Its version is empty if the folder has none."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._checksums = noted_checksums(folder)
        self._manifests: Manifests = []
        self.scans: list[Scan] = []  # none, unless their list is undamaged
        release: dict[str, Any] = {}
        with suppress(RollcallError, OSError, ValueError, KeyError, TypeError):
            index = json.loads((folder / EXPORT_MANIFEST).read_bytes())
            self._manifests = index["scans"]
            release = index.get("release", {"version": "an export with no version"})
            if EXPORT_MANIFEST in self._checksums:
                self.scans = scans_in(folder)
        self.version: str = release.get("version", "")
        self.replaces: str | None = release.get("replaces")
        self.follows: str | None = release.get("follows")  # for an interim dataset, the release that it adds scans to
        self.key_id: str | None = release.get("key_id")

    def has_version(self, wanted: str | None) -> bool:
        """Whether it has the wanted version, or a correction of that. Any will do if none is wanted."""
        return bool(self.scans) and wanted in (None, self.version, split_version(self.version)[0])

    def has_settings(self, publication: Publication) -> bool:
        """Whether it was released with this version, title, licence and so on."""
        try:
            package = json.loads((self._folder / "datapackage.json").read_bytes())
        except (OSError, ValueError):
            return False
        fields = publisher_fields(publication)
        return self.has_version(publication.version) and all(package.get(key) == fields[key] for key in fields)

    def is_start_of(self, manifests: Manifests, new: Path, interim: "ExistingExport") -> bool:
        """Whether the export in `new` only adds later scans to this one.

        Rows are compared only if their basis differs from this export's, and from that of an `interim` dataset that
        followed it. That happens once after an upgrade, say.
        """
        start = manifests[: len(self._manifests)]
        if len(start) == len(manifests) or _published_part(start) != _published_part(self._manifests):
            return False
        if _rows_bases(start) == _rows_bases(self._manifests):
            return True
        if interim.follows == self.version and _rows_bases(start) == _rows_bases(interim._manifests[: len(start)]):
            return True
        is_ours = f"scan_id IN ({', '.join(literal(scan.id) for scan in self.scans)})"
        for table in APPENDED_TABLES:
            if not self._is_undamaged(table.file):
                return False
            if _rows_digest(self._folder / table.file) != _rows_digest(new / table.file, is_ours):
                return False
        return True

    def adopt_tables(self, manifests: Manifests, new: Path) -> bool:
        """Whether this export has the same scans and rows as `new`. Equal tables are copied over those in `new`.

        A release that is written again then keeps its bytes, and so its checksums.
        """
        if _published_part(manifests) != _published_part(self._manifests):
            return False
        return all(map(self._adopt, files_under(new)))

    def adopt_texts(self, new: Path) -> bool:
        """Whether this export has the same files as `new`, with the same texts. If so, `new` becomes a copy of it."""
        paths = [path for path in files_under(new) if path.name != EXPORT_CHECKSUMS]
        texts = [path for path in paths if path.suffix != ".parquet" and path.name != EXPORT_MANIFEST]
        if {path.name for path in paths} != self._checksums.keys() or not all(map(self._adopt, texts)):
            return False
        for name in (EXPORT_MANIFEST, EXPORT_CHECKSUMS):
            shutil.copyfile(self._folder / name, new / name)
        return True

    def _adopt(self, path: Path) -> bool:
        """Replace a file by this export's own if both say the same, and return whether they do."""
        if checksum(path) == self._checksums.get(path.name):
            return True
        ours = self._folder / path.name
        if not self._is_undamaged(path.name) or _content(ours) != _content(path):
            return False
        shutil.copyfile(ours, path)
        return True

    def _is_undamaged(self, name: str) -> bool:
        path = self._folder / name
        return path.is_file() and checksum(path) == self._checksums.get(name)


def _published_part(manifests: Manifests) -> Manifests:
    return [{key: value for key, value in scan.items() if key not in _CACHE_KEYS} for scan in manifests]


def _rows_bases(manifests: Manifests) -> list[str | None]:
    return [scan.get("rows_basis") for scan in manifests]


def _content(path: Path) -> object:
    """What a file says, however it is packed or indented."""
    if path.suffix == ".parquet":
        return _rows_digest(path)
    return re.findall(rb"\w+|\S", path.read_bytes())


def _rows_digest(table: Path, condition: str = "true") -> object:
    """A digest of a table's rows and their type, whatever their order."""
    digest = "count(*), sum(hash(rows)), any_value(typeof(rows))"
    return connect().execute(f"SELECT {digest} FROM {read_parquet(table)} AS rows WHERE {condition}").fetchall()
