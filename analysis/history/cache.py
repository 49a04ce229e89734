"""Keep what was worked out from the first scans of a series, so that one more scan costs one scan's work.

A file is named by all that its content follows from, and is written whole. So none is ever stale, two commands need no
lock, and any file or the whole folder may be deleted at any time.
"""

import hashlib
import json
import os
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import duckdb
import msgspec

from scanner.formats.files import UNFINISHED, checksum, remove_if_empty, source_checksum
from scanner.formats.scans import Scan
from scanner.formats.series import HISTORY_CACHE

FEWEST_SCANS = 3  # fewer are as quick to read again
MOST_FILES = 8  # of one name
_PACKAGES = ("analysis", "checks", "scanner/formats", "mcp_rollcall/routines")
_DIGEST_BYTES = 32
_KEY = "[0-9a-f]" * 32  # as a glob pattern

Value = TypeVar("Value")


def key_of(scan: Scan, *more: object) -> str:
    """A key that is the same for the same scan, the same code and the same `more`.

    It says whether earlier work can be reused, and never whether something published has changed.
    """
    sums = [
        noted or checksum(scan.folder / name)  # format 1 noted none
        for name, noted in sorted(scan.checksums.items())
        if name.endswith(".parquet") and (noted or (scan.folder / name).is_file())
    ]
    return hashlib.sha256(json.dumps([_code(), scan.manifest, sums, more]).encode()).hexdigest()[:32]


def chained_keys(scans: Sequence[Scan], more: Callable[[Scan], object] = lambda _: None) -> Iterator[str]:
    """The keys of the first scan, the first two, and so on. `more` gives what else a scan's part depends on."""
    key = ""
    for scan in scans:
        key = key_of(scan, key, more(scan))
        yield key


def clear_cache(scans_folder: Path) -> None:
    for file in (scans_folder / HISTORY_CACHE).glob(f"*.{_KEY}*"):
        file.unlink(missing_ok=True)
    remove_if_empty(scans_folder / HISTORY_CACHE)


@cache
def _code() -> str:
    """DuckDB's version and a digest of our code. Whole packages count, since a list of files could miss one."""
    return f"{duckdb.__version__} {source_checksum(*_PACKAGES)}"


class Cache(Generic[Value]):
    """Saves and loads one kind of result for a list of scans, in a private folder beside them.

    It does nothing if there are fewer than `FEWEST_SCANS`, if they are in different folders, or if one is in an export.
    """

    def __init__(
        self, name: str, kind: type[Value], scans: Sequence[Scan], more: Callable[[Scan], object] = lambda _: None
    ) -> None:
        self._name = name
        self._kind = kind
        self._files: list[Path] = []
        parents = {scan.folder.resolve().parent for scan in scans}
        if len(scans) >= FEWEST_SCANS and len(parents) == 1 and not any(scan.is_exported for scan in scans):
            folder = parents.pop() / HISTORY_CACHE
            self._files = [folder / f"{name}.{key}" for key in chained_keys(scans, more)]

    def load(self) -> Value | None:
        """The undamaged value that covers the most of the scans, if there is one."""
        for file in reversed(self._files):
            with suppress(OSError, zlib.error, msgspec.DecodeError):
                saved = file.read_bytes()
                packed = saved[_DIGEST_BYTES:]
                if saved[:_DIGEST_BYTES] == _digest(file, packed):
                    with suppress(OSError):
                        os.utime(file)  # the files that were used longest ago are deleted first
                    return msgspec.msgpack.decode(zlib.decompress(packed), type=self._kind)
        return None

    def save(self, value: Value) -> None:
        """Keep the value for all the scans. Where nothing can be written, the next command only takes longer."""
        if not self._files:
            return
        file = self._files[-1]
        packed = zlib.compress(msgspec.msgpack.encode(value), 1)
        with suppress(OSError):
            file.parent.mkdir(mode=0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=file.parent, prefix=file.name, suffix=UNFINISHED) as unfinished:
                unfinished.write(_digest(file, packed) + packed)
                unfinished.flush()
                Path(unfinished.name).replace(file)
        with suppress(OSError):
            by_use = sorted(file.parent.glob(f"{self._name}.{_KEY}*"), key=lambda path: path.stat().st_mtime_ns)
            for unused in by_use[:-MOST_FILES]:
                unused.unlink()


def _digest(file: Path, packed: bytes) -> bytes:
    """The digest with which a file begins. It shows damage, and content that was saved under another name."""
    return hashlib.sha256(file.name.encode() + packed).digest()
