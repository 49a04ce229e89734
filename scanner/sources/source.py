"""Read the source that the settings name: a registry, or a file."""

import logging
import math
import time
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from checks.parse.url import parse_url
from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import Entry
from scanner.interrupts import run_interruptibly
from scanner.net.network import Conduct
from scanner.optout.redaction import STAND_IN, Redactor
from scanner.secrets import without_query
from scanner.settings import Settings
from scanner.sources.credentials import entry_to_keep
from scanner.sources.entries import read_page
from scanner.sources.funnel import latest_entries, latest_of_registry
from scanner.sources.kept import kept_entries
from scanner.sources.registry import OFFICIAL_REGISTRY, Walk, walk_registry
from scanner.sources.target_files import dump_entries, read_targets

log = logging.getLogger(__name__)

PAGES_PER_LOG_LINE = 50


def registry_of(settings: Settings) -> str:
    return settings.registry or OFFICIAL_REGISTRY


def describe_source(settings: Settings) -> dict[str, str]:
    """The kind and location of the source, as scan.json records them."""
    if settings.targets:
        return {"kind": "file", "location": str(settings.targets.resolve())}
    url = parse_url(registry_of(settings))
    kind = "official_registry" if url and url.origin == OFFICIAL_REGISTRY else "registry"
    return {"kind": kind, "location": without_query(registry_of(settings)).rstrip("/")}


class Source(NamedTuple):
    """What a registry or a target file listed."""

    entries: list[Entry]
    incomplete: str | None  # why entries may be missing
    left_out: dict[str, int]  # for the funnel: the counts of malformed entries, and of those that are deleted


def read_source(
    settings: Settings, conduct: Conduct, folder: ScanFolder | None = None, deadline: float = math.inf
) -> Source:
    """Read the registry or the target file, and keep a copy in `folder`. `deadline` is on the monotonic clock."""
    redactor = Redactor(settings.exclude)
    malformed = 0
    if settings.targets:
        entries, incomplete = _read_file(settings.targets, folder, redactor)
    else:
        walk = _walk(settings, conduct, folder, redactor, deadline)
        entries = walk.entries + walk.deleted
        incomplete = walk.incomplete
        malformed = walk.malformed
    if folder and redactor:
        entries = kept_entries(folder) or []
    if settings.targets:
        latest = latest_entries(entries)
    else:
        latest = latest_of_registry(entries)
        entries = [entry for entry in entries if entry.status != "deleted"]
    if not entries:
        log.warning("%s lists no entry.", describe_source(settings)["location"])
    if malformed:
        log.warning("%d registry entries cannot be read, and are left out.", malformed)
    deleted = sum(entry.status == "deleted" for entry in latest)
    return Source(entries, incomplete, {"malformed_entries": malformed, "latest_deleted": deleted})


def _read_file(path: Path, folder: ScanFolder | None, redactor: Redactor) -> tuple[list[Entry], str | None]:
    """The entries of a target file without their credentials, and why some may be missing.

    The folder keeps the entries and not the file, in which any column or comment could hold a credential.
    """
    listed, incomplete, secret_fields = read_targets(path)
    entries = [entry_to_keep(entry) for entry in listed]
    if skipped := sum(not entry.remotes for entry in entries):
        log.warning("%s: skipped %d of %d entries with no URL, such as stdio servers.", path, skipped, len(entries))
    places = sorted(secret_fields)
    if changed := sum(kept != entry for kept, entry in zip(entries, listed, strict=True)):
        places.append(f"the URLs of {changed} of {len(entries)} entries")
    if places:
        log.warning("%s may hold credentials (%s). They are never sent or stored.", path, ", ".join(places))
    if folder:
        saved = dump_entries(entries)
        if redactor:
            saved = redactor.source_file(path, saved)
        folder.keep_source(f"{path.stem}.json", saved)
    return entries, incomplete


def _walk(settings: Settings, conduct: Conduct, folder: ScanFolder | None, redactor: Redactor, deadline: float) -> Walk:
    """Walk the registry, going on after the pages that the folder holds, and store each new page there."""
    new_segment = cache(records.next_segment)

    def keep(page: Any, walk: Walk) -> None:
        if folder:
            with new_segment(folder.registry_pages).open("ab") as file:
                file.write(records.pack(redactor.page(page)))
        if walk.pages % PAGES_PER_LOG_LINE == 0:
            log.info("Read %d registry entries so far.", len(walk.entries))

    url = registry_of(settings)
    headers = settings.registry_headers
    saved = records.read_records(folder.registry_pages) if folder else iter(())
    # A cursor is often an entry's name. One that was erased leads nowhere, so its page is asked for again.
    saved = takewhile(lambda page: STAND_IN not in (read_page(page)[1] or ""), saved)
    return run_interruptibly(lambda: walk_registry(url, headers, conduct, saved, keep, deadline - time.monotonic()))
