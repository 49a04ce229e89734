"""Read manifests: a scan's scan.json, and the list of them in an export's scans.json."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from checks.observation.transcript import Depth
from scanner.formats.migrations import current_manifest
from scanner.formats.version import FORMAT_VERSION

Manifest = dict[str, Any]

SCAN_MANIFEST = "scan.json"
EXPORT_MANIFEST = "scans.json"
EXPORT_CHECKSUMS = "SHA256SUMS"
_REQUIRED_TYPES = {
    "scan_id": str,
    "status": str,
    "started_at": str,
    "ruleset_version": int,
    "series": str,
    "options": dict,
    "source": dict,
    "checksums": dict,
}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def timestamp() -> str:
    """The current time for a folder's name: it sorts by time, and has no colon."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H%M%SZ")


def read_manifests(file: Path) -> list[Manifest]:
    """The manifests in a scan.json or a scans.json, migrated to today's format."""
    try:
        content = json.loads(file.read_bytes())
        if file.name == EXPORT_MANIFEST:  # an export keeps its checksums in a file of their own
            return [_checked({"checksums": {}} | each, file) for each in content["scans"]]
        return [_checked(content, file)]
    except (ValueError, KeyError, TypeError) as error:
        raise RollcallError(f"{file} is damaged; restore it from a copy") from error


def _checked(manifest: Manifest, file: Path) -> Manifest:
    """The migrated manifest. Raises KeyError, TypeError or ValueError if a field that we rely on is wrong."""
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise RollcallError(
            f"{file.parent} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade mcp-rollcall"
        )
    manifest = current_manifest(manifest)
    if not all(isinstance(manifest[key], kind) for key, kind in _REQUIRED_TYPES.items()):
        raise TypeError(manifest)
    if manifest["options"]["depth"] not in tuple(Depth):
        raise ValueError(manifest)
    datetime.fromisoformat(manifest["started_at"])  # raises ValueError if it is no time
    return manifest
