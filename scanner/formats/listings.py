"""Registry entries, the remotes that they list, and the endpoints that a scan visits."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field

from checks.parse.jsontext import Json
from scanner.formats import records


@dataclass(frozen=True, slots=True)
class Remote:
    """A URL at which an entry says that its server runs."""

    url: str  # with the declared defaults filled in
    transport: str | None = None
    requires_headers: bool | None = None
    masked_url: str | None = None  # if a secret variable has a default: with a mask in its place


@dataclass(frozen=True, slots=True)
class Package:
    """A package with which an entry's server can be run locally."""

    registry_type: str
    identifier: str | None
    version: str | None
    transport: str | None
    requires_secrets: bool


@dataclass(frozen=True, slots=True)
class Entry:
    """One version of a server in a registry, or one row of a target file."""

    name: str | None  # None for a line of a plain list
    version: str | None = None
    status: str = "active"  # or deprecated, or deleted
    is_latest: bool = True
    published_at: str | None = None  # UTC, ISO 8601
    remotes: tuple[Remote, ...] = ()
    package_registries: tuple[str, ...] = ()  # a client's local server has `other` here, and no package
    repository: str | None = None
    packages: tuple[Package, ...] = ()


@dataclass(frozen=True, slots=True)
class ListedRemote:
    """One remote of one active, latest entry: a row of the `listings` table."""

    name: str | None
    version: str | None
    published_at: str | None
    declared_transport: str | None
    url: str  # normalised, unless it is excluded
    excluded: str | None  # why it is not visited
    masked_url: str | None = None


@dataclass(frozen=True, slots=True)
class Target:
    """An endpoint to visit. Several entries may list it."""

    endpoint_id: str
    url: str
    host: str
    domain: str
    publisher: str | None
    request_url: str | None = field(default=None, compare=False)  # without any credential; only a crawl has it


def endpoint_id(url: str) -> str:
    """The id of an endpoint, from its URL in normal form."""
    return hashlib.sha256(url.encode()).hexdigest()[:16]


def publisher_of(name: str | None) -> str | None:
    """The namespace of an entry's name."""
    return name.partition("/")[0] if name else None


def claim_rank(name: str | None, published_at: str | None, host: str) -> tuple[object, ...]:
    """The sort key that decides which entry a URL belongs to, since anyone can list another's URL.

    A namespace that matches the host sorts first, and then the oldest entry.
    """
    domain = ".".join(reversed((publisher_of(name) or "").lower().split(".")))
    matches_host = f".{host}".endswith(f".{domain}")
    return name is None, not matches_host, published_at is None, published_at or "", name or ""


def pack_listings(listings: Iterable[ListedRemote]) -> bytes:
    """The content of raw/listings.jsonl.gz."""
    return records.compress(b"".join(records.line(_listing_line(listing)) for listing in listings))


def _listing_line(listing: ListedRemote) -> Json:
    line: Json = {
        "name": listing.name,
        "version": listing.version,
        "published_at": listing.published_at,
        "declared_transport": listing.declared_transport,
        "url": listing.url,
        "excluded": listing.excluded,
    }
    if listing.masked_url:
        line["masked_url"] = listing.masked_url
    return line


def read_listing(line: Json) -> ListedRemote:
    return ListedRemote(
        name=line["name"],
        version=line["version"],
        published_at=line["published_at"],
        declared_transport=line["declared_transport"],
        url=line["url"],
        excluded=line["excluded"],
        masked_url=line.get("masked_url"),
    )
