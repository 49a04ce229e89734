"""What scan.json says when a scan starts, continues and ends."""

import logging
import platform
import ssl
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

from checks.errors import RollcallError
from checks.protocol.revisions import REVISIONS
from checks.version import NAME, PLAN_VERSION, RULESET_VERSION, VERSION
from scanner.formats.folder import ScanFolder
from scanner.formats.manifest import Manifest, now, timestamp
from scanner.formats.scans import Scan
from scanner.formats.series import series_of
from scanner.formats.version import FORMAT_VERSION
from scanner.settings import FIXED_SETTINGS, Settings
from scanner.sources.source import describe_source

log = logging.getLogger(__name__)

MAX_SHARE_GIVEN_UP = 0.02


def series_for(settings: Settings) -> str:
    """The series that a scan with these settings belongs to. Pilots have their own."""
    series = settings.series or series_of(describe_source(settings))
    if settings.per_host is not None:
        return f"{series}-pilot"
    return series


def new_manifest(settings: Settings, synthetic: bool) -> Manifest:
    return {
        "format_version": FORMAT_VERSION,
        "scan_id": f"{timestamp()}-{uuid.uuid4().hex[:6]}",
        "status": "running",
        "status_reasons": [],
        "synthetic": synthetic,
        "started_at": now(),
        "finished_at": None,
        "graded_at": None,
        "source": describe_source(settings),
        "series": series_for(settings),
        "options": settings.described(),
        "resumed": [],
        "tool": NAME,
        "tool_version": VERSION,
        "plan_version": PLAN_VERSION,
        "revisions": [revision.id for revision in REVISIONS.values() if revision.readiness_tests],
        "ruleset_version": RULESET_VERSION,
        "environment": _environment(),
        "funnel": None,
        "summary": None,
        "checksums": {},
    }


def _environment() -> dict[str, str]:
    """The versions that decide, besides our own code, what a TLS failure and a domain are."""
    return {
        "python": platform.python_version(),
        "openssl": ssl.OPENSSL_VERSION,
        "certifi": version("certifi"),
        "suffix_list": version("publicsuffixlist"),
    }


def resume(folder: ScanFolder, settings: Settings) -> tuple[Manifest, Settings]:
    """The manifest and settings with which to continue a scan. Raises if it is finished, or a fixed option differs."""
    manifest = folder.manifest()
    if not Scan(folder.path, manifest).can_continue:
        raise RollcallError(f"{folder.path} holds a finished scan, which is never overwritten; choose another --out")
    before = Settings().described() | manifest["options"] | {"source": manifest["source"]["location"]}
    settings = replace(settings, exclude=(*before["exclude"], *settings.exclude))  # an opt-out is never forgotten
    asked = settings.described() | {"source": describe_source(settings)["location"]}
    changed = [key for key in asked if asked[key] != before.get(key)]
    if fixed := [key for key in changed if key in (*FIXED_SETTINGS, "source")]:
        changes = _describe_changes(fixed, before, asked)
        raise RollcallError(f"{folder.path} was started with other options ({changes}); use those, or another --out")
    if changed:
        log.warning("Continuing with changed options: %s.", _describe_changes(changed, before, asked))
    versions = {"tool_version": VERSION, "plan_version": PLAN_VERSION, "environment": _environment()}
    manifest["resumed"].append({"at": now(), "earlier_options": {key: before[key] for key in changed}, **versions})
    manifest["options"] = settings.described()
    if stopped := manifest.pop("stopped", None):
        manifest["superseded"] = [
            *manifest.get("superseded", ()),
            *(name for name in stopped["segments"] if (folder.visits / name).exists()),
        ]
        manifest |= {"status": "running", "status_reasons": stopped["earlier_reasons"], "finished_at": None}
        manifest.pop("opt_outs", None)
    return manifest, settings


def _describe_changes(keys: list[str], before: dict[str, Any], asked: dict[str, Any]) -> str:
    changes = []
    for key in keys:
        flag = "--registry or --targets" if key == "source" else "--" + key.replace("_", "-")
        if key == "exclude":  # its lines name those who opted out
            changes.append(flag)
        else:
            changes.append(f"{flag} was {before.get(key)}, now {asked[key]}")
    return ", ".join(changes)


@dataclass(frozen=True)
class Ending:
    """What the crawl knows, and the tables do not."""

    cause: str  # of its stop, if it stopped
    unvisited_segments: list[str]  # the files in raw/visits that hold the endpoints which the stop left
    left_on_dead_hosts: int


def record_ending(manifest: Manifest, summary: dict[str, Any], ending: Ending, doubts: Sequence[str]) -> None:
    """Write a finished scan's status, the reasons for it and its summary into the manifest."""
    reasons: Counter[str] = Counter(summary["access_reason"])
    total = summary["endpoints"]
    given_up = reasons["host_gave_up"] - ending.left_on_dead_hosts + reasons["scanner_error"]
    refused = reasons["proxy_refused"]
    not_probed = reasons["scanner_outage"] + reasons["deadline"]
    gaps = {
        f"{given_up} of {total} endpoints were given up": given_up,
        f"our proxy refused {refused} of {total} endpoints": refused,
        f"{not_probed} endpoints were not probed, because {ending.cause}": not_probed,
    }
    problems = list(manifest["status_reasons"])
    if sum(gaps.values()) > MAX_SHARE_GIVEN_UP * total:
        problems += [text for text, count in gaps.items() if count]
        if ending.unvisited_segments:
            manifest["stopped"] = {"segments": ending.unvisited_segments, "earlier_reasons": manifest["status_reasons"]}
    problems += doubts
    if doubts or reasons["scanner_outage"] > MAX_SHARE_GIVEN_UP * total:
        manifest["status"] = "suspect"
    elif problems:
        manifest["status"] = "partial"
    else:
        manifest["status"] = "complete"
    manifest |= {"status_reasons": problems, "finished_at": now(), "graded_at": now()}
    manifest |= {"ruleset_version": RULESET_VERSION, "summary": summary}
