"""Which servers a text names. Exclusions, `forget`, cohorts, `history` and `explain` all read it here."""

import ipaddress
import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum, auto
from typing import Any, NamedTuple

from checks.parse.url import Url, parse_url
from scanner.formats.listings import Entry, endpoint_id

ENDPOINT_ID_PATTERN = re.compile(r"[0-9a-fA-F]{16}")
EVERYTHING_BELOW = "/*"


class SelectorKind(Enum):
    ID = auto()  # one endpoint
    URL = auto()  # one address, with any scheme and query, and with or without a trailing slash
    PATH = auto()  # a path on a host, and the paths below it
    HOST = auto()
    DOMAIN = auto()  # a host and its subdomains
    NETWORK = auto()
    NAME = auto()  # one registry entry
    NAMESPACE = auto()


class Selector(NamedTuple):
    """One way to name servers. Two things match if they share a selector."""

    kind: SelectorKind
    value: str  # in lower case


def readings(text: str) -> list[set[Selector]]:
    """What the text can mean, narrowest first. `acme.net/notes` is an entry or a path, but never all of `acme.net`."""
    text = text.strip()
    if ENDPOINT_ID_PATTERN.fullmatch(text):
        return [{Selector(SelectorKind.ID, text.lower())}]
    if network := as_network(text):
        whole_network = {Selector(SelectorKind.NETWORK, str(network))}
        if network.num_addresses == 1:
            return [{Selector(SelectorKind.HOST, str(network.network_address))}, whole_network]
        return [whole_network]
    is_prefix = text.endswith(EVERYTHING_BELOW)
    has_scheme = "://" in text
    text = text.removesuffix(EVERYTHING_BELOW)
    name = text.rstrip("/").lower()
    found = []
    if not has_scheme:
        found.append({Selector(SelectorKind.NAME, name)})
    if url := parse_url(text if has_scheme else f"http://{text}"):
        found += _readings_of_url(url, is_prefix=is_prefix, has_scheme=has_scheme)
    if not has_scheme and "/" not in name:
        found.append({Selector(SelectorKind.NAMESPACE, name)})
    return found


def _readings_of_url(url: Url, *, is_prefix: bool, has_scheme: bool) -> list[set[Selector]]:
    host = Selector(SelectorKind.HOST, url.host)
    path = url.path.rstrip("/")
    place = f"{url.authority}{path}".lower()
    if url.query:  # which names a tenant, or is a key that the listing lacks
        return [_ids_of(url, f"?{url.query}"), _ids_of(url, "")]
    if is_prefix:
        return [{Selector(SelectorKind.PATH, place) if path else host}]
    exact = {Selector(SelectorKind.URL, place), *_ids_of(url, "")}
    if has_scheme:
        return [exact]
    if path:
        return [exact, {Selector(SelectorKind.PATH, place)}]
    return [{host}, {Selector(SelectorKind.DOMAIN, url.host)}]


def _ids_of(url: Url, query: str) -> set[Selector]:
    """The ids of a URL's spellings. An export has ids, but no URLs."""
    place = url.authority + url.path.rstrip("/")
    spellings = (f"{scheme}://{place}{slash}{query}" for scheme in ("http", "https") for slash in ("", "/"))
    return {Selector(SelectorKind.ID, endpoint_id(spelling)) for spelling in spellings}


def selectors_of_host(host: str) -> Iterator[Selector]:
    """Every selector that covers a host, but for networks."""
    yield Selector(SelectorKind.HOST, host)
    labels = host.split(".")
    for start in range(len(labels)):
        yield Selector(SelectorKind.DOMAIN, ".".join(labels[start:]))


def selectors_of_url(url: Url) -> Iterator[Selector]:
    """Every selector that covers a URL, but for networks. A path that names no port covers all ports."""
    path = url.path.rstrip("/").lower()
    yield Selector(SelectorKind.ID, endpoint_id(str(url)))
    yield Selector(SelectorKind.URL, url.authority + path)
    yield from selectors_of_host(url.host)
    host = f"[{url.host}]" if ":" in url.host else url.host
    while path:
        yield Selector(SelectorKind.PATH, host + path)
        yield Selector(SelectorKind.PATH, f"{host}:{url.port}{path}")
        path = path.rpartition("/")[0]


def selectors_of_entry(name: str) -> Iterator[Selector]:
    yield Selector(SelectorKind.NAME, name.lower())
    yield Selector(SelectorKind.NAMESPACE, name.lower().partition("/")[0])


def selectors_of_entries(entries: Iterable[Entry]) -> Iterator[Selector]:
    """Every selector that covers one of these entries, or one of their remotes."""
    for entry in entries:
        if entry.name:
            yield from selectors_of_entry(entry.name)
        for remote in entry.remotes:
            if url := parse_url(remote.url):
                yield from selectors_of_url(url)


def selectors_of_row(row: Mapping[str, Any]) -> Iterator[Selector]:
    """Every selector that covers a row's `endpoint_id`, `url`, `host` or `name`. Any of them may be null."""
    if row["endpoint_id"]:
        yield Selector(SelectorKind.ID, row["endpoint_id"])
    if url := parse_url(row["url"] or ""):
        yield from selectors_of_url(url)
    if row["host"]:
        yield from selectors_of_host(row["host"])
    if row["name"]:
        yield from selectors_of_entry(row["name"])


def as_network(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network | None:
    try:
        return ipaddress.ip_network(text, strict=False)
    except ValueError:
        return None
