"""What scan.json says when a scan starts, continues and ends."""

import logging
import platform
import ssl
import uuid
from collections.abc import Iterable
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
    return (settings.series or series_of(describe_source(settings))) + "-pilot" * (settings.per_host is not None)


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
    """Besides our own code, these decide what a TLS failure and a domain are."""
    return {
        "python": platform.python_version(),
        "openssl": ssl.OPENSSL_VERSION,
        "certifi": version("certifi"),
        "suffix_list": version("publicsuffixlist"),
    }


def resume(folder: ScanFolder, settings: Settings) -> tuple[Manifest, Settings]:
    manifest = folder.manifest()
    if not Scan(folder.path, manifest).can_continue:
        raise RollcallError(f"{folder.path} holds a finished scan, which is never overwritten; choose another --out")
    before = Settings().described() | manifest["options"] | {"source": manifest["source"]["location"]}
    settings = replace(settings, exclude=(*before["exclude"], *settings.exclude))  # an opt-out is never forgotten
    asked = settings.described() | {"source": describe_source(settings)["location"]}

    def named(keys: list[str]) -> str:
        flags = {"source": "--registry or --targets"} | {
            key: "--" + key.replace("_", "-") for key in settings.described()
        }
        return ", ".join(
            flags[key] + ("" if key == "exclude" else f" was {before.get(key)}, now {asked[key]}") for key in keys
        )

    changed = [key for key in asked if asked[key] != before.get(key)]
    if fixed := [key for key in changed if key in (*FIXED_SETTINGS, "source")]:
        raise RollcallError(
            f"{folder.path} was started with other options ({named(fixed)}); use those, or another --out"
        )
    if changed:
        log.warning("Continuing with changed options: %s.", named(changed))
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


@dataclass(frozen=True)
class Ending:
    """What the crawl knows, and the tables do not."""

    cause: str  # of its stop, if it stopped
    written_off: list[str]  # the files in raw/visits that hold the rows of those whom the stop left
    left_on_dead_hosts: int


def conclude(manifest: Manifest, summary: dict[str, Any], ending: Ending, doubts: Iterable[str]) -> None:
    reasons, total = summary["access_reason"], summary["endpoints"]
    ours, late, refused = (reasons.get(reason, 0) for reason in ("scanner_outage", "deadline", "proxy_refused"))
    given_up = reasons.get("host_gave_up", 0) - ending.left_on_dead_hosts + reasons.get("scanner_error", 0)
    gaps = {
        f"{given_up} of {total} endpoints were given up": given_up,
        f"our proxy refused {refused} of {total} endpoints": refused,
        f"{ours + late} endpoints were not probed, because {ending.cause}": ours + late,
    }
    earlier, doubts = manifest["status_reasons"], list(doubts)
    do_gaps_matter = sum(gaps.values()) > MAX_SHARE_GIVEN_UP * total
    problems = [*earlier, *(text for text, count in gaps.items() if count and do_gaps_matter), *doubts]
    is_suspect = doubts or ours > MAX_SHARE_GIVEN_UP * total
    manifest |= {"status": "suspect" if is_suspect else "partial" if problems else "complete"}
    if ending.written_off and do_gaps_matter:
        manifest["stopped"] = {"segments": ending.written_off, "earlier_reasons": earlier}
    manifest |= {"status_reasons": problems, "finished_at": now(), "graded_at": now()}
    manifest |= {"ruleset_version": RULESET_VERSION, "summary": summary}
