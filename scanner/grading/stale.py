"""Whether a scan's tables are those that this release and these rule files would write."""

from collections.abc import Sequence
from pathlib import Path

from checks.errors import RollcallError
from checks.version import RULESET_VERSION
from scanner.formats.folder import ScanFolder
from scanner.formats.scans import Scan, damage_in, scans_in
from scanner.formats.tables import STORED_TABLES
from scanner.formats.version import FORMAT_VERSION
from scanner.grading.own_rules import checksums_of


def why_stale(folder: Path, rule_files: Sequence[Path]) -> str | None:
    """Why a scan needs regrading, or None if it is up to date.

    A scan that cannot be regraded counts as stale too, so that the attempt says what is wrong with it.
    """
    try:
        scan = scans_in(folder)[0]
        return _by_manifest(scan, rule_files) or _by_files(scan)
    except (RollcallError, OSError):
        return "it cannot be read"


def _by_manifest(scan: Scan, rule_files: Sequence[Path]) -> str | None:
    manifest = scan.manifest
    if scan.is_exported or scan.status == "running" or not isinstance(manifest.get("summary"), dict):
        return "it is no finished scan"
    if manifest["format_version"] < FORMAT_VERSION:
        return f"it has format {manifest['format_version']}"
    if manifest["ruleset_version"] < RULESET_VERSION:  # a later release's verdicts are not undone
        return f"it was graded by ruleset {manifest['ruleset_version']}"
    # Where no checksums were noted, the names stand in, and match nothing.
    if manifest["summary"].get("rule_checksums", manifest.get("rule_files", [])) != checksums_of(rule_files):
        return "it was graded with other rule files"
    return None


def _by_files(scan: Scan) -> str | None:
    import polars  # slow to load, and only now needed

    if damage_in(scan):
        return "a file is missing or damaged"
    for table in STORED_TABLES:
        file = scan.folder / table.file
        if file.name not in scan.checksums:
            return f"it lacks the table {table.name}"
        if ScanFolder(scan.folder).locate(scan.manifest, table.file) != file:
            return "a killed run did not move its tables into place"
        with file.open("rb") as opened:
            if not {column.name for column in table.columns} <= polars.read_parquet_schema(opened).keys():
                return f"its table {table.name} lacks a column"
    return None
