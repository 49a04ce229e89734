"""Read what earlier formats wrote as today's. raw/ is never rewritten, so its lines are migrated on each reading."""

from checks.parse.jsontext import Json
from scanner.formats.series import series_of

_FORMAT_1_TABLES = ("endpoints", "findings", "tools", "listings", "rules")


def current_manifest(manifest: Json) -> Json:
    """A manifest of any format, with the keys that today's has."""
    if manifest["format_version"] == 1:  # its files have no checksums until it is continued or regraded
        tables = () if manifest["status"] == "running" else _FORMAT_1_TABLES
        unchecked = dict.fromkeys(f"{table}.parquet" for table in tables)
        added = {"first_format_version": 1, "series": series_of(manifest["source"]), "checksums": unchecked}
        manifest = manifest | {key: value for key, value in added.items() if key not in manifest}
    return manifest


def current_visit(line: Json) -> Json:
    """A visit's record of any format, with the keys that today's has."""
    if "format" not in line:
        unrecorded: Json = {"peer": None, "robots": None, "resumptions": 0, "http_deviations": []}
        exchanges = [exchange | unrecorded for exchange in line["exchanges"]]
        line = line | {"format": 2, "peers": [], "exchanges": exchanges}
    return line
