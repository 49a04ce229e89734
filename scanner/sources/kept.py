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
    """Every version that was listed. None if only an earlier, less careful reader took that source."""
    try:
        if folder.source_copy:
            return read_targets(folder.source_copy).entries
        pages = records.read_records(folder.registry_pages)
        return list(dict.fromkeys(entry for page in pages for entry in read_entries(read_page(page)[0])[0]))
    except (RollcallError, UnknownShape) as error:
        log.warning("The entries table of %s stays empty: %s", folder.path, error)
        return None


def latest_kept_entries(folder: ScanFolder) -> list[Entry]:
    """The latest version of each entry, as the funnel chose it."""
    if (entries := kept_entries(folder)) is None:
        return []
    _demand_every_entry(folder, entries)
    return latest_entries(entries) if folder.source_copy else latest_of_registry(entries)


def _demand_every_entry(folder: ScanFolder, entries: list[Entry]) -> None:
    """Format 1 has no checksums, and its raw/ must not get any while a page is lost."""
    manifest = folder.manifest()
    if manifest["format_version"] != 1 or manifest["source"]["kind"] == "file":
        return
    if (found := count_entries(entries)) < (counted := manifest["funnel"]["entries"]):
        raise RollcallError(
            f"{folder.registry_pages} holds {found} of {counted} entries; it is damaged, so restore it from a copy"
        )
