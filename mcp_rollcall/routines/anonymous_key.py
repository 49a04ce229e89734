"""The secret key from which the ids of an anonymous export are made."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from analysis.export import key_id
from checks.errors import RollcallError

KEY_FILE = ".anonymous.key"  # beside the scans, and as private
MIN_KEY_BYTES = 16


def anonymous_key(file: Path, expected_id: str | None = None, or_else: str = "") -> bytes:
    """Read the key, or make it. If ids were published, it must be the key with `expected_id`.

    `or_else` tells the user what to do if that key is lost.
    """
    if not file.exists() and not expected_id:
        _create(file)
    key = file.read_bytes().strip() if file.exists() else b""
    if expected_id and key_id(key) != expected_id:
        raise RollcallError(
            f"{file} is {'not the key of the published ids' if key else 'missing'}, so every anonymous id would "
            f"change; restore this hidden file from a copy. If it is lost for good, {or_else}"
        )
    if len(key) < MIN_KEY_BYTES:
        raise RollcallError(f"{file} is too short for a key; restore it from a copy, or the ids will change")
    return key


def _create(file: Path) -> None:
    """Write a new key in one step. If another command has just made one, that one stays."""
    try:
        with tempfile.NamedTemporaryFile("w", dir=file.parent) as new, suppress(FileExistsError):
            print(secrets.token_hex(32), file=new, flush=True)
            os.fsync(new.fileno())
            os.link(new.name, file)
    except OSError as error:
        raise RollcallError(f"cannot keep a key in {file}: {error.strerror}; name a file with --key") from error
