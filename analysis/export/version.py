"""A release's version follows what it publishes: one version never stands for two contents, nor two for one."""

import json
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from analysis.db.files import connect, path_literal
from checks.errors import RollcallError
from scanner.formats.files import checksum, files_under
from scanner.formats.manifest import EXPORT_CHECKSUMS, EXPORT_MANIFEST
from scanner.formats.scans import Scan, noted_checksums, scans_in

_CACHE_KEYS = ("rows_basis", "figures_basis")  # in scans.json, and no part of what it says


class Earlier:
    """The export that a new one follows. It has no version if there is none."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._checksums = folder, noted_checksums(folder)
        self._manifests: list[dict[str, Any]] = []
        self.scans: list[Scan] = []  # none, unless their list is undamaged
        release: dict[str, Any] = {}
        with suppress(RollcallError, OSError, ValueError, KeyError, TypeError):
            index = json.loads((folder / EXPORT_MANIFEST).read_bytes())
            self._manifests = index["scans"]
            release = index.get("release", {"version": "an export with no version"})
            self.scans = scans_in(folder) if EXPORT_MANIFEST in self._checksums else []
        self.version: str = release.get("version", "")
        self.replaces: str | None = release.get("replaces")
        self.key_id: str | None = release.get("key_id")

    def has_version(self, wanted: str | None) -> bool:
        return bool(self.scans) and wanted in (None, self.version, _split(self.version)[0])

    def has_tables(self, manifests: Sequence[dict[str, Any]], new: Path) -> bool:
        """Whether it has these scans, and the rows of the tables in `new`. If so, those get its very bytes."""

        def said(scans: Sequence[dict[str, Any]]) -> object:
            return [{key: value for key, value in scan.items() if key not in _CACHE_KEYS} for scan in scans]

        return said(manifests) == said(self._manifests) and all(map(self._adopt, files_under(new)))

    def has_texts(self, new: Path) -> bool:
        """Whether it has the other files in `new` too, and no more. If so, `new` is now a copy of it."""
        paths = [path for path in files_under(new) if path.name != EXPORT_CHECKSUMS]
        texts = [path for path in paths if path.suffix != ".parquet" and path.name != EXPORT_MANIFEST]
        if {path.name for path in paths} != self._checksums.keys() or not all(map(self._adopt, texts)):
            return False
        for name in (EXPORT_MANIFEST, EXPORT_CHECKSUMS):
            shutil.copyfile(self._folder / name, new / name)
        return True

    def _adopt(self, path: Path) -> bool:
        """Replace a file by this export's own if both say the same, and return whether they do."""
        ours, noted = self._folder / path.name, self._checksums.get(path.name)
        if checksum(path) == noted:
            return True
        if not ours.is_file() or checksum(ours) != noted or _content(ours) != _content(path):
            return False
        shutil.copyfile(ours, path)
        return True


def _content(path: Path) -> object:
    """What a file says, however it is packed or indented."""
    if path.suffix != ".parquet":
        return re.findall(rb"\w+|\S", path.read_bytes())
    table = f"read_parquet({path_literal(path)}, hive_partitioning = false) AS rows"
    return connect().execute(f"SELECT count(*), sum(hash(rows)), any_value(typeof(rows)) FROM {table}").fetchall()


def next_version(day: str, wanted: str | None, replaces: str, taken: Collection[str]) -> str:
    """The wanted version, or else the newest scan's date. If that has been used, it gets `-r2`, `-r3` and so on."""
    name = wanted or ".".join(str(int(part)) for part in day.split("-"))
    last_name, last_number = _split(replaces)
    numbers = count(last_number + 1 if last_name == name else 1)
    versions = (name if number == 1 else f"{name}-r{number}" for number in numbers)
    return next(version for version in versions if version not in taken and version != replaces)


def _split(version: str) -> tuple[str, int]:
    numbered = re.fullmatch(r"(.+)-r(\d+)", version)
    return (numbered[1], int(numbered[2])) if numbered else (version, 1)
