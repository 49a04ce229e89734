"""Exclusion files: who asked to be left alone, and, with the mark `forget:`, who asked to be forgotten."""

import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from checks.parse.url import Url, parse_url
from checks.util.text import quote
from scanner.formats.listings import endpoint_id
from scanner.net.conduct.guard import Exclusions
from scanner.optout.selector import ENDPOINT_ID_PATTERN, EVERYTHING_BELOW, Selector, SelectorKind, as_network, readings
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
    """The lines of the exclude.txt in a folder of scans, which holds for every scan there."""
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
            normal = normal_exclusion(item) if isinstance(item, str) else None
            if normal is None:
                shown = without_query(quote(item, 80))
                cause = f"{shown} is no URL, host, domain, CIDR, registry name or namespace; start a comment with #"
                raise line_error(path, row.line, cause)
            found.append(normal)
    if not found:
        log.warning("%s excludes nothing.", path)
    return found


def _items(value: Any) -> Iterator[Any]:
    """Each value in a row that should name someone."""
    if isinstance(value, list):
        for item in value:
            if inner := list(_items(item)):
                yield from inner
            else:
                yield item  # it names nobody, which the caller reports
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
        return FORGET + normal if normal else None
    normal = _normal_form(text)
    if normal and "://" in normal:
        return normal.removesuffix(EVERYTHING_BELOW).rstrip("/") + EVERYTHING_BELOW
    return normal


def _normal_form(text: str) -> str | None:
    """An endpoint id, network, URL, path or host in the one spelling that is recorded. None for any other text."""
    text = text.removeprefix("*").removeprefix(".")
    if ENDPOINT_ID_PATTERN.fullmatch(text):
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
    """The exclusions that cover every reading of these lines, which are in normal form."""
    selectors: set[Selector] = set()
    for line in lines:
        selectors.update(*readings(line.removeprefix(FORGET)))
    return Exclusions(frozenset(selectors))


def warn_of_incomplete_exclusions(lines: Iterable[str], listed: Iterable[Selector]) -> None:
    """Warn of each line that may leave its operator probed: it matches nothing, or only some URLs of a host."""
    named = sorted({line for line in lines if not line.startswith(FORGET) and not as_network(line)})
    if not named:
        return
    known = set(listed)
    for line in named:
        excluded = as_exclusions([line])
        url = parse_url(line)
        if known.isdisjoint(excluded.selectors):
            log.warning("The exclusion %s matches no listed URL, host, entry or namespace.", line)
        elif url and not all(map(excluded.covers_url, _urls_on(url.host, known))):
            log.warning("The exclusion %s leaves other URLs of its host in. To exclude all, name the host.", line)


def _urls_on(host: str, selectors: Iterable[Selector]) -> Iterator[Url]:
    for selector in selectors:
        if selector.kind is SelectorKind.URL and host in selector.value:
            url = parse_url(f"https://{selector.value}")
            if url and url.host == host:
                yield url
