"""Exclusion files: who asked to be left alone, and, with the mark `forget:`, who asked to be forgotten."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from checks.parse.url import parse_url
from checks.util.text import quote
from scanner.formats.listings import endpoint_id
from scanner.net.conduct.guard import Exclusions
from scanner.optout.selector import ENDPOINT_ID, EVERYTHING_BELOW, Kind, Selector, as_network, readings
from scanner.secrets import without_query
from scanner.sources.text_files import column_name, line_error, read_rows

log = logging.getLogger(__name__)

STANDING_FILE = "exclude.txt"  # beside the scans
FORGET = "forget:"

_NAMES = (
    *("host", "hostname", "host_name", "domain", "cidr", "network", "ip", "url", "exclude", "exclusion"),
    *("namespace", "registry_name", "entry"),
)
_COLUMNS = (*_NAMES, *(name + "s" for name in _NAMES), "address", "addresses", "entries")
_SEPARATOR = re.compile(r"[,;\t]")
# A URL may hold a comma or a semicolon itself. Those separate only before a space, a URL, a host or a network.
_AFTER_A_URL = re.compile(r"[,;|]*(?<!forget:)\s+|[,;|](?=https?://|forget:|[\w*-]+\.[\w.-]+(?:[,;|/]|$))", re.I)


def standing_exclusions(scans: Path) -> list[str]:
    file = scans / STANDING_FILE
    return read_exclusions(file) if file.is_file() and file.stat().st_size else []


def read_exclusions(path: Path, saved: bytes | None = None) -> list[str]:
    """The lines of a file, in normal form."""
    found = []
    for row in read_rows(path, _COLUMNS, saved):
        items = list(_items(row.value))
        if not items and isinstance(row.value, dict) and not any(isinstance(v, list) for v in row.value.values()):
            raise line_error(path, row.line, "there is no host, domain, cidr, entry or namespace in this row")
        for item in items:
            if not isinstance(item, str) or (normal := normal_exclusion(item)) is None:
                shown = without_query(quote(item, 80))
                cause = f"{shown} is no URL, host, domain, CIDR, registry name or namespace; start a comment with #"
                raise line_error(path, row.line, cause)
            found.append(normal)
    if not found:
        log.warning("%s excludes nothing.", path)
    return found


def _items(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from list(_items(item)) or [item]
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, list) or (column_name(key) in _COLUMNS and item not in (None, "")):
                yield from _items(item)
    elif isinstance(value, str):
        separator = _AFTER_A_URL if "://" in value else _SEPARATOR
        yield from filter(None, (part.strip(' "') for part in separator.split(value)))
    else:
        yield value


def normal_exclusion(text: str) -> str | None:
    """A line as it is recorded, or None if it names nobody.

    A URL to exclude takes the paths below it along. One to forget does not, since erasing cannot be undone.
    """
    text = text.strip()
    if text.lower().startswith(FORGET):
        normal = _normal_form(text[len(FORGET) :].strip())
        return normal and FORGET + normal
    normal = _normal_form(text)
    if normal and "://" in normal:
        return normal.removesuffix(EVERYTHING_BELOW).rstrip("/") + EVERYTHING_BELOW
    return normal


def _normal_form(text: str) -> str | None:
    text = text.removeprefix("*").removeprefix(".")
    if ENDPOINT_ID.fullmatch(text):
        return text.lower()
    if network := as_network(text):
        return str(network)
    url = parse_url(text if "://" in text else f"https://{text}")
    if url is None or re.fullmatch(r"[\d.:]+/\d+", text) or "@" in text.partition("/")[0]:
        return None
    if url.query:  # which may name one tenant of many, and may hold a key
        return endpoint_id(str(url))
    if "://" in text:
        return str(url)
    if path := url.path.rstrip("/"):
        return (url.authority + path).lower()
    if address := as_network(url.host):
        return str(address)
    return url.host if "." in url.host or url.host == "localhost" else None


def as_exclusions(lines: Iterable[str]) -> Exclusions:
    """All that these lines in normal form can mean."""
    return Exclusions(frozenset().union(*(each for line in lines for each in readings(line.removeprefix(FORGET)))))


def warn_of_incomplete_exclusions(lines: Iterable[str], listed: Iterable[Selector]) -> None:
    """Name each line that may leave its operator probed: one that matches nothing, or a URL on a host with others."""
    named = sorted({line for line in lines if not line.startswith(FORGET) and not as_network(line)})
    known = set(listed) if named else set()
    for line in named:
        its, url = as_exclusions([line]), parse_url(line)
        places = (each.value for each in known if url and each.kind is Kind.URL and url.host in each.value)
        neighbours = (other for place in places if (other := parse_url(f"https://{place}")))
        if known.isdisjoint(its.selectors):
            log.warning("The exclusion %s matches no listed URL, host, entry or namespace.", line)
        elif url and any(other.host == url.host and not its.covers_url(other) for other in neighbours):
            log.warning("The exclusion %s leaves other URLs of its host in. To exclude all, name the host.", line)
