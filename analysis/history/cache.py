"""Keep what was worked out from the first scans of a series, so that one more scan costs one scan's work.

A file is named by all that its content follows from, and is written whole. So none is ever stale, two commands need no
lock, and any file or the whole folder may be deleted at any time.
"""

import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import duckdb
import msgspec

from scanner.formats.files import UNFINISHED, checksum
from scanner.formats.scans import Scan
from scanner.formats.series import HISTORY_CACHE

FEWEST_SCANS = 3  # fewer are as quick to read again
MOST_FILES = 8  # of one name
_PACKAGES = ("analysis", "checks", "scanner/formats")
_DIGEST_BYTES = 32

Value = TypeVar("Value")


def key_of(scan: Scan, *more: object) -> str:
    """The same for the same scan and the same code. Format 1 noted no checksums."""
    tables = sorted(name for name in scan.checksums if name.endswith(".parquet"))
    sums = [scan.checksums[name] or ((path := scan.folder / name).is_file() and checksum(path)) for name in tables]
    return hashlib.sha256(json.dumps([_code(), scan.manifest, sums, more]).encode()).hexdigest()[:32]


def chained_keys(scans: Sequence[Scan], *more: object) -> Iterator[str]:
    """Of the first scan, the first two, and so on."""
    key = ""
    for scan in scans:
        yield (key := key_of(scan, key, *more))


@cache
def _code() -> str:
    """All that could bear on a result, since a list of what does would come to miss something."""
    root, digest = Path(__file__).parent.parent, hashlib.sha256(duckdb.__version__.encode())
    for package in _PACKAGES:
        for file in sorted(path for path in (root / package).rglob("*") if path.suffix in (".py", ".sql")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


class Cache(Generic[Value]):
    """Beside the scans, since it is as private as they are. Scans that lie apart, or in an export, have none."""

    def __init__(self, name: str, kind: type[Value], scans: Sequence[Scan]) -> None:
        self._name, self._kind = name, kind
        self._files: list[Path] = []
        homes = {scan.folder.resolve().parent for scan in scans}
        if len(scans) >= FEWEST_SCANS and len(homes) == 1 and not any(scan.is_exported for scan in scans):
            folder = homes.pop() / HISTORY_CACHE
            self._files = [folder / f"{name}.{key}" for key in chained_keys(scans)]

    def load(self) -> Value | None:
        """The whole one that has the most of the scans."""
        for file in reversed(self._files):
            with suppress(OSError, zlib.error, msgspec.DecodeError):
                saved = file.read_bytes()
                if saved[:_DIGEST_BYTES] == _seal(file, packed := saved[_DIGEST_BYTES:]):
                    with suppress(OSError):
                        os.utime(file)
                    return msgspec.msgpack.decode(zlib.decompress(packed), type=self._kind)
        return None

    def save(self, value: Value) -> None:
        """Of all the scans. Where nothing can be written, the next command only takes longer."""
        if not self._files:
            return
        file, packed = self._files[-1], zlib.compress(msgspec.msgpack.encode(value), 1)
        with suppress(OSError):
            file.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f"{self._name}.", suffix=UNFINISHED) as unfinished:
                unfinished.write(_seal(file, packed) + packed)
                unfinished.flush()
                Path(unfinished.name).replace(file)
        with suppress(OSError):
            by_use = sorted(file.parent.glob(f"{self._name}.*"), key=lambda path: path.stat().st_mtime_ns)
            for unused in by_use[:-MOST_FILES]:
                unused.unlink()


def _seal(file: Path, packed: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + packed).digest()
