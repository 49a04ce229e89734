"""Registry pages and entries, in every shape that registries have served."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from checks.parse.jsontext import Json, as_list, as_object, as_text
from checks.util.text import quote
from scanner.formats.listings import Entry, Package, Remote
from scanner.sources.credentials import MASK

OFFICIAL = "io.modelcontextprotocol.registry/official"
_SERVER_KEYS = ("version", "version_detail", "versionDetail", "remotes", "packages", "description")
_DIRECTORY_KEYS = (
    *("slug", "qualifiedname", "spdxlicense", "externalurl", "sourcecodeurl", "githubstars", "githuburl", "stars"),
    *("repository", "packagename", "installcommand", "usecount"),
)
_DIRECTORY_PAGE = re.compile(
    r"https?://(?:www\.)?(glama\.ai|pulsemcp\.com|smithery\.ai|mcp\.so|mcpservers\.org)/(?:mcp/)?(?:server|connector)s?/",
    re.I,
)
_PACKAGE_INPUTS = (
    *("environmentVariables", "packageArguments", "runtimeArguments"),
    *("environment_variables", "package_arguments", "runtime_arguments"),
)
_TRANSPORTS = {
    **dict.fromkeys(("streamablehttp", "streamable", "http"), "streamable_http"),
    **dict.fromkeys(("sse", "httpsse"), "http_sse"),
}


class UnknownShape(Exception):
    """A page or an entry is in no form that we know. Reading on would give blank records."""


def declared_transport(value: object) -> str | None:
    """Our name for a transport, whatever its case and punctuation."""
    if not isinstance(value, str) or not value.strip():
        return None
    return _TRANSPORTS.get(re.sub(r"[^a-z]", "", unicodedata.normalize("NFKC", value).lower()), "other")


def read_page(page: Any) -> tuple[list[Any], str | None]:
    """The entries of a page, and the cursor of the next."""
    if isinstance(page, list):
        return page, None
    if not isinstance(page, dict) or "servers" not in page or not isinstance(page["servers"], list | None):
        raise UnknownShape(f"a page has no list of servers: {_describe(page)}")
    metadata = as_object(page.get("metadata"))
    cursor = _first((metadata, page), "nextCursor", "next_cursor")
    if not isinstance(cursor, str | int | None):
        raise UnknownShape("a page's cursor is not text")
    servers = page["servers"] or []
    if cursor in (None, ""):
        return servers, None
    return servers, str(cursor)


def has_next_page(page: Any) -> bool:
    """Whether there is a next page, by a registry's cursor or by the keys of other directories."""
    top = as_object(page)
    places = (top, *(as_object(top.get(key)) for key in ("metadata", "pageInfo", "pagination", "links")))
    current = _first(places, "currentPage", "current_page", "page")
    last = _first(places, "totalPages", "total_pages")
    counted = isinstance(current, int) and isinstance(last, int) and current < last
    flagged = _first(places, "hasNextPage", "hasMore", "has_more", "next", "nextPage", "next_page", "nextPageToken")
    return counted or bool(flagged) or read_page(page)[1] is not None


def is_entry(raw: object) -> bool:
    server = as_object(as_object(raw).get("server")) or as_object(raw)
    return isinstance(server.get("name"), str) and any(key in server for key in _SERVER_KEYS)


def read_entry(raw: Any) -> Entry:
    """One entry of a registry. Raises UnknownShape if it is none."""
    refuse_directory_record(as_object(raw))
    if not is_entry(raw):
        raise UnknownShape(f"an entry is no server that we know how to read: {_describe(raw)}")
    server: Json = as_object(raw.get("server")) or raw
    detail = as_object(_value(server, "version_detail", "versionDetail"))
    meta = as_object(raw.get("_meta"))
    # Sub-registries keep these facts under keys of their own. A publisher's block is never trusted for them.
    other_blocks = [as_object(block) for key, block in meta.items() if "publisher" not in key]
    official = as_object(meta.get(OFFICIAL) or raw.get("x-io.modelcontextprotocol.registry"))
    places = (official, detail, server, *other_blocks)
    remotes = _first((server, detail), "remotes")
    if not isinstance(remotes, list | None):
        raise UnknownShape(f"the remotes of {quote(server['name'])} are no list")
    version = _first((server, detail), "version")
    status = str(_first(places, "status")).lower()
    repository = server.get("repository")
    packages = tuple(map(_read_package, as_list(_first((server, detail), "packages"))))
    return Entry(
        name=server["name"],
        version=None if version is None else str(version),
        status=status if status in ("deprecated", "deleted") else "active",
        is_latest=str(_first(places, "isLatest", "is_latest")).lower() != "false",
        published_at=_utc(_first(places, "publishedAt", "published_at", "release_date", "releaseDate")),
        remotes=tuple(map(read_remote, as_list(remotes))),
        package_registries=tuple(sorted({package.registry_type for package in packages})),
        packages=packages,
        repository=as_text(as_object(repository).get("url", repository)) or None,
    )


def read_entries(raws: Iterable[Any]) -> tuple[list[Entry], list[UnknownShape]]:
    """The entries of a registry's page, and what is wrong with each of the others."""
    entries = []
    malformed = []
    for raw in raws:
        try:
            entries.append(read_entry(raw))
        except UnknownShape as problem:
            malformed.append(problem)
    return entries, malformed


def refuse_directory_record(record: Json, *, declares_remote: bool = False) -> None:
    """Raise UnknownShape for another directory's record, whose URL is a web page about a server and not the server.

    If the record declares a remote transport, its URL is taken for the server's unless it is a known directory's.
    """
    if record.keys() & {"remotes", "server", "packages"}:
        return
    keys = {re.sub(r"[^a-z]", "", key.lower()): key for key in record}
    page = _DIRECTORY_PAGE.match(str(record.get(keys.get("url", ""), "")))
    signs = [keys[sign] for sign in _DIRECTORY_KEYS if sign in keys]
    has_link = "url" in keys or "homepage" in keys
    if page:
        directory = page[1]
    elif signs and has_link and not declares_remote:
        directory = f"another directory (it has the key {quote(signs[0])})"
    else:
        return
    raise UnknownShape(
        f"this is a record of {directory}, whose url is a page about a server and not the server; "
        "give the servers' own URLs, in a column named endpoint"
    )


def read_remote(raw: Any) -> Remote:
    """One remote of an entry, with the values and defaults of its variables filled in."""
    if isinstance(raw, str):
        return Remote(raw)
    remote = as_object(raw)
    url = as_text(_value(remote, "url", "url_direct")) or ""
    masked = url
    for name, variable in as_object(remote.get("variables")).items():
        value = _value(as_object(variable), "value", "default")
        if isinstance(value, str | int) and value != "":
            url = url.replace(f"{{{name}}}", str(value))
            is_secret = _is_true(as_object(variable), "isSecret", "is_secret")
            masked = masked.replace(f"{{{name}}}", MASK if is_secret else str(value))
    transport = declared_transport(_value(remote, "type", "transport_type", "transportType", "transport"))
    required = (_value(as_object(header), "isRequired", "is_required") for header in as_list(remote.get("headers")))
    return Remote(url, transport, any(flag is True for flag in required), masked if masked != url else None)


def _read_package(raw: Any) -> Package:
    package = as_object(raw)
    registry = as_text(_value(package, "registryType", "registry_type", "registry_name", "registryName")) or ""
    version = package.get("version")
    transport = _value(package, "transport", "transport_type", "transportType")
    inputs = [item for key in _PACKAGE_INPUTS for item in as_list(package.get(key))]
    inputs += as_list(as_object(transport).get("headers"))
    return Package(
        registry_type=registry.lower() if re.fullmatch(r"[\w.-]{1,32}", registry, re.ASCII) else "other",
        identifier=as_text(_value(package, "identifier", "name")) or None,
        version=str(version) if isinstance(version, str | int | float) and version != "" else None,
        transport=_package_transport(as_object(transport).get("type", transport)),
        requires_secrets=any(_is_required_secret(as_object(item)) for item in inputs),
    )


def _package_transport(value: object) -> str | None:
    return "stdio" if str(value).strip().lower() == "stdio" else declared_transport(value)


def _is_required_secret(item: Json) -> bool:
    """Whether an input must be given a secret, as its own value or in one of its variables."""
    for part in (item, *map(as_object, as_object(item.get("variables")).values())):
        is_required = any(_is_true(each, "isRequired", "is_required") for each in (item, part))
        if is_required and _is_true(part, "isSecret", "is_secret"):
            return True
    return False


def _is_true(place: Json, *keys: str) -> bool:
    return str(_value(place, *keys)).lower() == "true"


def _value(place: Json, *keys: str) -> Any:
    """The first value that is not null under any of the keys, which are spellings of one name."""
    return _first((place,), *keys)


def _first(places: tuple[Json, ...], *keys: str) -> Any:
    """The first value that is not null under any of the keys, looking in each place in turn."""
    for place in places:
        for key in keys:
            if (value := place.get(key)) is not None:
                return value
    return None


def _utc(value: object) -> str | None:
    """A time in UTC as ISO 8601, or None if the value is no time."""
    try:
        moment = datetime.fromisoformat(str(value))
        if moment.year == 1:  # how Go writes a time that was never set
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        return None


def _describe(value: object) -> str:
    return f"it has the keys {quote(list(value))}" if isinstance(value, dict) else f"it is a {type(value).__name__}"
