"""Atomic writes and checksums: a crash leaves a file whole or as it was, and a later change is noticed.

A site or an export is written beside its folder, and then swapped with it in one step. Files that are not ours are
kept, and one that is in the way is an error. The swap is not possible if the file system lacks it, or if the folder is
a mount point, is the working directory or has a read-only parent. Nor is it done if the folder holds a folder that is
not ours, such as `.git`, except for `public/`. The files are then moved one at a time, so a kill can leave old files
beside new ones until the command is run again.
"""

import ctypes
import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from checks.errors import RollcallError
from checks.version import NAME

UNFINISHED = ".tmp"
_OURS = f".{NAME}"  # marks a temporary name as ours, where a user's files may end in .tmp too
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2  # on Linux; RENAME_SWAP on macOS has the same value


def sync(path: Path) -> None:
    """Flush a file's content, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes, *, among_others: bool = False) -> None:
    """Replace a file in one step. `among_others` is for a folder in which people keep files of their own."""
    suffix = _OURS + UNFINISHED if among_others else UNFINISHED
    unfinished = path.with_name(path.name + suffix)
    unfinished.write_bytes(data)
    sync(unfinished)
    unfinished.replace(path)
    sync(path.parent)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Open a file for a library that may hide why a write failed, such as a full disk, behind an error of its own."""
    with path.open("wb") as file:
        try:
            yield file
        except Exception:
            file.write(bytes(2**20))  # raises the system's own error, if that was the cause
            raise


@contextmanager
def replacing(
    folder: Path, index: str, own_files: Callable[[Path], Collection[str]], kept: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder to write into. If that ends well, its files take the place of ours in `folder`.

    `own_files` says which files are ours, as the file `index` lists them. No other is deleted or replaced. The change
    is one step, unless `folder` has other folders in it than ours and those `kept`; then it is one step for each file.
    """
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    must_stay = os.path.ismount(folder) or Path.cwd().is_relative_to(folder)
    is_movable = os.access(folder.parent, os.W_OK) and not must_stay
    new = (folder.parent if is_movable else folder) / f".{folder.name}{_OURS}{UNFINISHED}"
    with _folder_lock(new.parent):
        shutil.rmtree(new, ignore_errors=True)  # left by a killed run
        new.mkdir()
        try:
            yield new
            written = [path.relative_to(new) for path in files_under(new)]
            own = {Path(name) for name in own_files(folder) if _is_file_in(folder, folder / name)}
            for name in written:
                if name not in own and os.path.lexists(folder / name):
                    raise RollcallError(f"{folder / name} was not written by {NAME}, and is in the way; move it")
                sync(new / name)
            if not folder.exists():
                new.rename(folder)
                return
            shutil.copymode(folder, new)
            known = {*kept, *(name.parts[0] for name in (*written, *own))}
            has_others = any(path.is_dir() and path.name not in known for path in folder.iterdir())
            if is_movable and not has_others and _link_others(folder, new, own) and _swap_folders(new, folder):
                return
            index_first = sorted(written, key=lambda name: name != Path(index))
            _move_each(new, folder, own, index_first)
        finally:
            shutil.rmtree(new, ignore_errors=True)


def _is_file_in(folder: Path, path: Path) -> bool:
    return path.is_file() and path.resolve().is_relative_to(folder)


@contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _link_others(folder: Path, new: Path, own: Collection[Path]) -> bool:
    """Hard-link each file in `folder` that is not ours into `new`. False if the file system cannot."""
    own_folders = {name.parent for name in own}
    try:
        for path in folder.rglob("*"):
            name = path.relative_to(folder)
            if path.is_dir() and not path.is_symlink():
                if name not in own_folders:
                    (new / name).mkdir(parents=True, exist_ok=True)
                    shutil.copymode(path, new / name)
            elif name not in own:
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                os.link(path, new / name, follow_symlinks=False)
    except OSError:
        return False
    return True


def _swap_folders(one: Path, other: Path) -> bool:
    """Swap two folders in one step. False if the system cannot. Python has no call for it."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE) == 0)
    if hasattr(libc, "renamex_np"):
        return bool(libc.renamex_np(bytes(one), bytes(other), _RENAME_EXCHANGE) == 0)
    return False


def _move_each(new: Path, folder: Path, own: set[Path], written: Sequence[Path]) -> None:
    """Move the files one by one. The index is the first of `written`, so a kill leaves none of ours unlisted."""
    for name in own.difference(written):
        (folder / name).unlink(missing_ok=True)
        if name.parent.name:
            remove_if_empty(folder / name.parent)
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (new / name).replace(folder / name)


def link_or_copy(source: Path, target: Path) -> None:
    """Hard-link a file, or copy it where the file system cannot."""
    try:
        os.link(source.resolve(), target)
    except OSError:
        shutil.copyfile(source, target)


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(folder: Path) -> list[Path]:
    """Every file below a folder, sorted, without those that are still being written."""
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != UNFINISHED)


def source_checksum(*packages: str) -> str:
    """The SHA-256 of the Python and SQL source in these packages of ours, such as "scanner/formats"."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for package in packages:
        for file in sorted((root / package).rglob("*")):
            if file.suffix in (".py", ".sql"):
                digest.update(file.read_bytes())
    return digest.hexdigest()
