"""Exclusion files: who asked to be left alone, and who asked to be forgotten.

In normal form an item is a network (`10.0.0.0/8`), a name that stands for a host and for a namespace (`acme.net`), a
registry name (`net.acme/notes`), or all of a namespace (`net.acme/*`). One that is marked may also be a single URL.
"""

import ipaddress
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from checks.parse.url import parse_host, parse_url
from checks.text import quote
from scanner.net.guard import Exclusions, Network, is_address
from scanner.secrets import without_query
from scanner.sources.saved import column_name, complaint, read_rows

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
    """Each in normal form."""
    found = []
    for row in read_rows(path, _COLUMNS, saved):
        items = list(_items(row.value))
        if not items and isinstance(row.value, dict) and not any(isinstance(v, list) for v in row.value.values()):
            raise complaint(path, row.line, "there is no host, domain, cidr, entry or namespace in this row")
        for item in items:
            if not isinstance(item, str) or (normal := normal_exclusion(item)) is None:
                shown = without_query(quote(item, 80))
                cause = f"{shown} is no host, domain, CIDR, registry name or namespace; start a comment with #"
                raise complaint(path, row.line, cause)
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
    text = text.strip()
    if text.lower().startswith(FORGET):
        text = text[len(FORGET) :].strip()
        item = str(url).partition("?")[0] if (url := parse_url(text)) else normal_exclusion(text)
        return item and FORGET + item.removeprefix(FORGET)
    text = text.removeprefix("*").removeprefix(".")
    if network := as_network(text):
        return str(network)
    if re.fullmatch(r"[\d.:]+/\d+", text) or "@" in text:
        return None
    url = parse_url(text if "://" in text else f"http://{text}")
    host = url.host if url else parse_host(text)
    if host and is_address(host):
        return str(ipaddress.ip_network(host))
    # It may be a registry name, or a URL that was typed without its scheme. It then excludes both.
    if host and (name := re.fullmatch(r"[\w.-]+/(\*|[\w.-]+)", text)):
        return f"{host}/{name[1].lower()}"
    return host if host and ("." in host or host == "localhost") else None


def as_network(item: str) -> Network | None:
    try:
        return ipaddress.ip_network(item, strict=False)
    except ValueError:
        return None


def as_exclusions(items: Iterable[str]) -> Exclusions:
    plain = {item.removeprefix(FORGET) for item in items if "://" not in item}
    names = {item for item in plain if as_network(item) is None}
    return Exclusions(
        frozenset(name.partition("/")[0] for name in names),
        [network for item in plain if (network := as_network(item))],
        frozenset(name if "/" in name else name + "/*" for name in names),
    )


def warn_of_idle_lines(items: Iterable[str], names: Iterable[str | None], hosts: Iterable[str]) -> None:
    """A mistyped line would leave its operator probed. Networks and forgotten names match nothing listed by nature."""
    known = {".".join(labels[start:]) for labels in (host.split(".") for host in hosts) for start in range(len(labels))}
    for name in (name.lower() for name in names if name):
        known |= {name, name.partition("/")[0] + "/*"}
    for item in sorted({item for item in items if not item.startswith(FORGET) and as_network(item) is None}):
        if known.isdisjoint((item, item.partition("/")[0], item + "/*")):
            log.warning("The exclusion %s matches no listed host, entry or namespace.", item)
