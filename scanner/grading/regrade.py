"""Rebuild a scan's tables from raw/, with today's rules and no network."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from checks.version import RULESET_VERSION
from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.formats.manifest import now, timestamp
from scanner.formats.scans import unfinished_message
from scanner.grading.grader import Grader, WorkerDied
from scanner.grading.workers import WorkerPool


@dataclass(frozen=True)
class Regraded:
    """What a regrade changed, and where it kept the old tables."""

    changed: dict[str, int | None]  # by table; None if there was no readable table to compare
    kept_in: Path
    summary: dict[str, Any]


Results = Iterator[Regraded | RollcallError]  # of many scans: one for each, in their order


def new_regrade_id() -> str:
    return f"{timestamp()}-{uuid.uuid4().hex[:8]}"


def regraded_by(regrade_id: str, folder: ScanFolder) -> Regraded | None:
    """What that regrade did, if it is the last one that was committed."""
    manifest = folder.manifest()
    if (last := manifest.get("last_regrade")) and last["id"] == regrade_id:
        return Regraded(last["changed"], folder.previous / regrade_id, manifest["summary"])
    return None


def regrade(
    path: Path,
    rule_files: Sequence[Path] = (),
    workers: WorkerPool | None = None,
    regrade_id: str | None = None,
    wait_seconds: float = 0,
) -> Regraded:
    """Rebuild one scan's tables, and try once more if a worker dies.

    With a `regrade_id` it happens only once, however often it is killed and called again.
    """
    folder = ScanFolder(path)
    regrade_id = regrade_id or new_regrade_id()
    if not folder.raw.is_dir():
        raise RollcallError(f"{path} has no raw/ folder; only a scan folder can be regraded, not an export")
    try:
        with folder.locked(wait_seconds):
            with suppress(WorkerDied):
                return regraded_by(regrade_id, folder) or _rebuild(folder, rule_files, workers, regrade_id)
            return _rebuild(folder, rule_files, workers, regrade_id)
    except OSError as error:
        raise RollcallError(f"cannot regrade {path}: {error.filename or path}: {error.strerror or error}") from error


def _rebuild(folder: ScanFolder, rule_files: Sequence[Path], workers: WorkerPool | None, regrade_id: str) -> Regraded:
    manifest = folder.manifest()
    if manifest["status"] == "running":
        raise RollcallError(unfinished_message(folder.path))
    if "endpoints" not in (manifest.get("summary") or ()):
        raise RollcallError(f"{folder.manifest_file} is damaged; restore it from a copy")
    folder.verify_raw(manifest)
    with Grader(folder, manifest["scan_id"], rule_files, workers) as grader:
        summary = grader.finish(records.segments(folder.visits), manifest["summary"]["endpoints"])
        changed = grader.count_changes()
        manifest |= {
            "graded_at": now(),
            "ruleset_version": RULESET_VERSION,
            "summary": summary,
            "opt_outs": manifest.get("opt_outs") or grader.count_opt_outs(),
            "rule_files": list(map(str, rule_files)),
            "last_regrade": {"id": regrade_id, "changed": changed},
        }
        folder.keep_previous(regrade_id)
        folder.commit(manifest, grader.tables)
    return Regraded(changed, folder.previous / regrade_id, summary)
