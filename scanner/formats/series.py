"""A series is the scans that may be compared: those of one registry, or of one list."""

import re
from collections.abc import Mapping

from checks.parse.url import parse_url
from checks.tools.digests import text_hash

OFFICIAL_SERIES = "official"
HISTORY_CACHE = ".history"  # a folder beside the scans, with private data worked out from them. It may be deleted


def series_of(source: Mapping[str, str]) -> str:
    """The default name of a source's series. It is published, so it does not say where the source is."""
    kind = source["kind"]
    location = source.get("location")
    if kind == "official_registry":
        return OFFICIAL_SERIES
    if location is None:  # an export of format 1
        return kind
    if kind == "registry" and (url := parse_url(location)):
        location = url.origin + re.sub(r"(/v0(\.1)?)?(/servers)?/?$", "", url.path)
    return f"{kind}-{text_hash(location)[:8]}"
