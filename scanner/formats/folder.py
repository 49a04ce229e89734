"""The layout of a scan folder, its lock, and its one commit point.

New files wait in a staging folder until scan.json, which is replaced in one step, names them with their checksums.
Only then are they moved into place. So whenever a run is killed, the folder is whole by the scan.json that it has.
"""

import gzip
import json
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from checks.errors import RollcallError
from scanner.formats.files import UNFINISHED, checksum, files_under, remove_if_empty, sync, write_atomically
from scanner.formats.listings import ListedRemote, pack_listings, read_listing
from scanner.formats.manifest import SCAN_MANIFEST, Manifest, read_manifests
from scanner.formats.version import FORMAT_VERSION

_LOCK = ".lock"
_SCRATCH = ".work-"
_STAGED = ".staged-"
_RESTORE = "restore it from a copy"


@contextmanager
def exclusive_lock(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Lock a folder against other runs. The system frees the lock when a process dies, so a crash leaves none."""
    lock = filelock.FileLock(folder / _LOCK, timeout=wait_seconds)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise RollcallError(f"{folder} is in use by another run; wait for it, or use another folder") from None
    try:
        yield
    finally:
        lock.release()


class ScanFolder:
    """The paths in one scan's folder, and the safe ways to read and change it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest_file = path / SCAN_MANIFEST
        self.raw = path / "raw"
        self.registry_pages = self.raw / "registry"
        self.visits = self.raw / "visits"
        self.listings_file = self.raw / "listings.jsonl.gz"
        self.previous = path / "previous"

    @contextmanager
    def locked(self, wait_seconds: float = 0) -> Iterator[None]:
        """Lock the folder, and first clean up after any run that was killed in it."""
        with exclusive_lock(self.path, wait_seconds):
            if self.manifest_file.exists():
                self._recover(self.manifest())
            yield

    def create(self) -> None:
        """Make the folder, readable by its owner alone. One that holds other files and no scan is refused."""
        self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        other_files = [path for path in self.path.iterdir() if path.name not in (_LOCK, SCAN_MANIFEST + UNFINISHED)]
        if other_files and not self.manifest_file.exists():
            raise RollcallError(f"{self.path} holds other files and no scan; give --out a new or empty folder")

    def manifest(self) -> Manifest:
        return read_manifests(self.manifest_file)[0]

    def save(self, manifest: Manifest) -> None:
        """Write scan.json. It gets today's format version, since an older release would not update its checksums."""
        manifest["format_version"] = FORMAT_VERSION
        write_atomically(self.manifest_file, json.dumps(manifest, indent=2).encode() + b"\n")

    # raw/

    @property
    def source_copy(self) -> Path | None:
        """The stored copy of the target file, or None if the source was no file."""
        return next((path for path in self.raw.glob("source-*") if path.suffix != UNFINISHED), None)

    def keep_source(self, name: str, saved: bytes) -> None:
        self.raw.mkdir(exist_ok=True)
        write_atomically(self.raw / f"source-{name.removesuffix(UNFINISHED)}", saved)

    def write_listings(self, listings: Iterable[ListedRemote]) -> None:
        self.raw.mkdir(exist_ok=True)
        write_atomically(self.listings_file, pack_listings(listings))

    def listings(self) -> Iterator[ListedRemote]:
        try:
            with gzip.open(self.listings_file) as lines:
                yield from (read_listing(json.loads(line)) for line in lines)
        except (OSError, EOFError, ValueError, KeyError, zlib.error) as error:
            raise RollcallError(f"{self.listings_file} is missing or damaged; {_RESTORE}") from error

    # Checksums and the commit

    def record_checksums(self, manifest: Manifest, paths: Iterable[Path]) -> None:
        """Add checksums to the manifest for files that will not be written again. An existing one is never replaced."""
        for path in paths:
            name = path.relative_to(self.path).as_posix()
            if not manifest["checksums"].get(name):
                sync(path)
                manifest["checksums"][name] = checksum(path)

    def locate(self, manifest: Manifest, name: str) -> Path:
        """Where a file is, also if a run was killed while it moved that file into place."""
        staged = self._staging(manifest) / name
        return staged if staged.is_file() else self.path / name

    def verified(self, manifest: Manifest, name: str, advice: str = _RESTORE) -> Path:
        """The path of a file that matches its checksum. `advice` ends the error for a damaged file of raw/."""
        path = self.locate(manifest, name)
        expected = manifest["checksums"].get(name)
        if path.is_file() and (expected is None or checksum(path) == expected):
            return path
        if self.manifest().get("commit") != manifest.get("commit"):
            raise RollcallError(f"{self.path} was rewritten while it was being read; run the command again")
        if not name.startswith("raw/"):
            advice = f"`mcp-rollcall regrade {self.path}` rebuilds it"
        raise RollcallError(f"{self.path / name} is {'damaged' if path.exists() else 'missing'}; {advice}")

    def verify_raw(self, manifest: Manifest, advice: str = _RESTORE) -> None:
        for name in manifest["checksums"]:
            if name.startswith("raw/"):
                self.verified(manifest, name, advice)

    def new_scratch(self) -> Path:
        """Make a scratch folder. Its name is new, since a worker of a killed run may still write to the last one."""
        return Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=self.path))

    def commit(self, manifest: Manifest, ready: Path) -> None:
        """Put `manifest` and the files under `ready` in place, all or none. `ready` must lie in a scratch folder."""
        manifest["commit"] = uuid.uuid4().hex[:12]
        for path in files_under(ready):
            sync(path)
            manifest["checksums"][path.relative_to(ready).as_posix()] = checksum(path)
        self.record_checksums(manifest, files_under(self.raw))
        sync(ready)
        ready.rename(self._staging(manifest))
        self.save(manifest)
        self._move_in(manifest)

    def keep_previous(self, name: str) -> None:
        """Copy the tables and the manifest aside, all or none, before a regrade replaces them."""
        if not (self.previous / name).exists():  # else a killed try of the same regrade has done it
            copy = self.new_scratch()
            for path in (self.manifest_file, *self.path.glob("*.parquet")):
                sync(Path(shutil.copy2(path, copy)))
            self.previous.mkdir(exist_ok=True)
            copy.rename(self.previous / name)

    def drop_previous(self, except_for: Path | None = None) -> None:
        """Delete the earlier tables that regrades have kept. Any other file in previous/ stays."""
        for manifest_file in self.previous.glob(f"*/{SCAN_MANIFEST}"):
            kept = manifest_file.parent
            if kept != except_for and not (kept.is_symlink() or (kept / "raw").exists()):
                for path in (*kept.glob("*.parquet"), manifest_file):
                    path.unlink()
                remove_if_empty(kept)
        remove_if_empty(self.previous)

    def _staging(self, manifest: Manifest) -> Path:
        return self.path / f"{_STAGED}{manifest.get('commit')}"

    def _move_in(self, manifest: Manifest) -> None:
        staging = self._staging(manifest)
        for path in files_under(staging):
            path.replace(self.path / path.relative_to(staging))
        shutil.rmtree(staging, ignore_errors=True)

    def _recover(self, manifest: Manifest) -> None:
        """Finish what a killed run had committed, and drop what it had not."""
        self._move_in(manifest)
        for unfinished in (self.path / (SCAN_MANIFEST + UNFINISHED), *self.raw.rglob("*" + UNFINISHED)):
            unfinished.unlink(missing_ok=True)
        for leftover in (*self.path.glob(_STAGED + "[0-9a-f]" * 12), *self.path.glob(_SCRATCH + "[a-z0-9_]" * 8)):
            shutil.rmtree(leftover, ignore_errors=True)
