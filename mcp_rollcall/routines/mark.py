"""Mark a scan as void or as accepted. A person's mark outranks the scanner's own judgement."""

from pathlib import Path

from checks.errors import RollcallError
from scanner.formats.folder import ScanFolder
from scanner.formats.manifest import Manifest, now

MAX_REASON_LENGTH = 500


def mark(path: Path, verdict: str, why: str) -> Manifest:
    """Record a mark, and return the new manifest.

    The status follows the mark, so that a program which knows nothing of marks obeys it too.
    """
    folder = ScanFolder(path)
    why = " ".join(why.split())
    if not 0 < len(why) <= MAX_REASON_LENGTH:
        raise RollcallError(f"--why takes 1 to {MAX_REASON_LENGTH} characters, for whoever reads this scan later")
    if not folder.manifest_file.is_file():
        raise RollcallError(f"{path} is no scan folder; name one scan, and not an export or a folder of scans")
    with folder.locked():
        manifest = folder.manifest()
        status = manifest["status"]
        reasons = manifest["status_reasons"]
        if status == "running":
            raise RollcallError(f"{path} is unfinished, and nothing uses it; continue it with scan --out {path}")
        record = {"at": now(), "mark": verdict, "why": why, "status_before": status, "reasons_before": reasons}
        manifest["marks"] = [*manifest.get("marks", ()), record]
        manifest["status"] = "suspect" if verdict == "void" else "complete"
        manifest["status_reasons"] = ["a person marked it void"] if verdict == "void" else []
        folder.save(manifest)
    return manifest
