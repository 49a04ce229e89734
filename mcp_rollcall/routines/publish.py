"""Write what is published: an export, or all that `run` keeps in its folder."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from analysis.export import export
from analysis.export.descriptions import Release
from analysis.publication import Publication
from analysis.site import publish as publish_site
from checks.errors import RollcallError
from mcp_rollcall.routines.opt_outs import left_out_of
from scanner.formats.scans import Scan

KEY_FILE = ".anonymous.key"  # beside the scans, and as private
MIN_KEY_BYTES = 16


def anonymous_key(scans: Sequence[Scan], file: Path | None = None) -> bytes:
    """Made once and never changed: the ids of every later release follow from it."""
    file = file or scans[-1].folder.absolute().parent / KEY_FILE
    if not file.exists():
        try:
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as made, suppress(FileExistsError):
                print(secrets.token_hex(32), file=made, flush=True)
                os.fsync(made.fileno())
                os.link(made.name, file)
        except OSError as error:
            raise RollcallError(f"cannot keep a key in {file}: {error.strerror}; name a file with --key") from error
    if len(key := file.read_bytes().strip()) < MIN_KEY_BYTES:
        raise RollcallError(f"{file} is too short for a key; restore it from a copy, or the ids will change")
    return key


def publish(scans: Sequence[Scan], home: Path, publication: Publication, exclude: Iterable[str]) -> Release:
    """Each step replaces its folder whole, and can be taken again."""
    dataset, releases = home / "dataset", home / "releases"
    releases.mkdir(exist_ok=True)
    key = None if publication.named else anonymous_key(scans)
    taken = [path.name for path in releases.iterdir()]
    release = export(scans, dataset, left_out_of(scans, exclude), publication, key=key, guarded=True, taken=taken)
    if not (kept := releases / release.version).exists():
        shutil.rmtree(unfinished := releases / ".new", ignore_errors=True)
        shutil.copytree(dataset, unfinished)
        unfinished.rename(kept)
    link = f"../releases/{release.version}/README.md"
    publish_site(
        scans, home / "report", guarded=True, lookup=dataset if publication.lookup else None, dataset_link=link
    )
    return release
