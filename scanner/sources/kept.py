"""The entries of a scan, read again from what raw/ kept of its source."""

import logging

from checks.errors import RollcallError
from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import Entry
from scanner.sources.entries import UnknownShape, read_entries, read_page
from scanner.sources.funnel import count_entries, latest_entries, latest_of_registry
from scanner.sources.target_files import read_targets

log = logging.getLogger(__name__)


def kept_entries(folder: ScanFolder) -> list[Entry] | None:
    """Every version of every entry in the stored source, or None if this release cannot read that source."""
    try:
        if folder.source_copy:
            return read_targets(folder.source_copy).entries
        entries: list[Entry] = []
        for page in records.read_records(folder.registry_pages):
            raws, _cursor = read_page(page)
            readable, _malformed = read_entries(raws)
            entries += readable
        return list(dict.fromkeys(entries))
    except (RollcallError, UnknownShape) as error:
        log.warning("The entries table of %s stays empty: %s", folder.path, error)
        return None


def latest_kept_entries(folder: ScanFolder) -> list[Entry]:
    """The latest version of each entry, as the funnel chose it."""
    entries = kept_entries(folder)
    if entries is None:
        return []
    _refuse_lost_pages(folder, entries)
    return latest_entries(entries) if folder.source_copy else latest_of_registry(entries)


def _refuse_lost_pages(folder: ScanFolder, entries: list[Entry]) -> None:
    """Raise if a scan of format 1 has lost registry pages. It has no checksums, and must not get any while damaged."""
    manifest = folder.manifest()
    if manifest["format_version"] != 1 or manifest["source"]["kind"] == "file":
        return
    found = count_entries(entries)
    counted = manifest["funnel"]["entries"]
    if found < counted:
        raise RollcallError(
            f"{folder.registry_pages} holds {found} of {counted} entries; it is damaged, so restore it from a copy"
        )
