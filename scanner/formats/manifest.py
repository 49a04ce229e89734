"""scan.json, and the list of them in an export: the one reader of both."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from checks.observation.transcript import Depth
from scanner.formats.migrations import current_manifest
from scanner.formats.version import FORMAT_VERSION

Manifest = dict[str, Any]

SCAN_MANIFEST, EXPORT_MANIFEST, EXPORT_CHECKSUMS = "scan.json", "scans.json", "SHA256SUMS"
_RELIED_ON = {"scan_id": str, "status": str, "started_at": str, "ruleset_version": int, "series": str}
_RELIED_ON |= {"options": dict, "source": dict, "checksums": dict}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def timestamp() -> str:
    """For folder names: it sorts by time, and has no colon."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H%M%SZ")


def read_manifests(file: Path) -> list[Manifest]:
    """Each as today's format has it."""
    try:
        content = json.loads(file.read_bytes())
        if file.name == EXPORT_MANIFEST:  # whose files are all its scans', and have their checksums apart
            return [_checked({"checksums": {}} | each, file) for each in content["scans"]]
        return [_checked(content, file)]
    except (ValueError, KeyError, TypeError) as error:
        raise RollcallError(f"{file} is damaged; restore it from a copy") from error


def _checked(manifest: Manifest, file: Path) -> Manifest:
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise RollcallError(
            f"{file.parent} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade mcp-rollcall"
        )
    manifest = current_manifest(manifest)
    if not all(isinstance(manifest[key], kind) for key, kind in _RELIED_ON.items()):
        raise TypeError(manifest)
    if manifest["options"]["depth"] not in tuple(Depth) or not datetime.fromisoformat(manifest["started_at"]):
        raise ValueError(manifest)
    return manifest
