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
_SIGNS_OF_A_SERVER = ("version", "version_detail", "versionDetail", "remotes", "packages", "description")
_SIGNS_OF_A_DIRECTORY = (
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
    """Reading on would turn this into blank records."""


def declared_transport(value: object) -> str | None:
    """Our name for a transport, whatever its case and punctuation."""
    if not isinstance(value, str) or not value.strip():
        return None
    return _TRANSPORTS.get(re.sub(r"[^a-z]", "", unicodedata.normalize("NFKC", value).lower()), "other")


def read_page(page: Any) -> tuple[list[Any], str | None]:
    """The entries of a page, and the cursor of the next."""
    if isinstance(page, list):
        return page, None
    if not isinstance(page, dict) or not isinstance(page.get("servers", 0), list | None):
        raise UnknownShape(f"a page has no list of servers: {_outline(page)}")
    metadata = as_object(page.get("metadata"))
    cursor = _first((metadata, page), "nextCursor", "next_cursor")
    if not isinstance(cursor, str | int | None):
        raise UnknownShape("a page's cursor is not text")
    return page["servers"] or [], None if cursor in (None, "") else str(cursor)


def points_onward(page: Any) -> bool:
    """Whether there is a next page, by a registry's cursor or by the keys of other directories."""
    places = tuple(map(as_object, (page, *map(as_object(page).get, ("metadata", "pageInfo", "pagination", "links")))))
    current, last = _first(places, "currentPage", "current_page", "page"), _first(places, "totalPages", "total_pages")
    counted = isinstance(current, int) and isinstance(last, int) and current < last
    flagged = _first(places, "hasNextPage", "hasMore", "has_more", "next", "nextPage", "next_page", "nextPageToken")
    return counted or bool(flagged) or read_page(page)[1] is not None


def is_entry(raw: object) -> bool:
    server = as_object(as_object(raw).get("server")) or as_object(raw)
    return isinstance(server.get("name"), str) and any(key in server for key in _SIGNS_OF_A_SERVER)


def read_entry(raw: Any) -> Entry:
    refuse_directory_record(as_object(raw))
    if not is_entry(raw):
        raise UnknownShape(f"an entry is no server that we know how to read: {_outline(raw)}")
    server: Json = as_object(raw.get("server")) or raw
    detail = as_object(_first((server,), "version_detail", "versionDetail"))
    meta = as_object(raw.get("_meta"))
    # Sub-registries keep these facts under keys of their own. A publisher's block is never trusted for them.
    theirs = [as_object(block) for key, block in meta.items() if "publisher" not in key]
    places = (as_object(meta.get(OFFICIAL) or raw.get("x-io.modelcontextprotocol.registry")), detail, server, *theirs)
    remotes = _first((server, detail), "remotes")
    if not isinstance(remotes, list | None):
        raise UnknownShape(f"the remotes of {quote(server['name'])} are no list")
    version, status = _first((server, detail), "version"), str(_first(places, "status")).lower()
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
    entries, malformed = [], []
    for raw in raws:
        try:
            entries.append(read_entry(raw))
        except UnknownShape as problem:
            malformed.append(problem)
    return entries, malformed


def refuse_directory_record(record: Json, *, declares_remote: bool = False) -> None:
    """Other directories describe a server by a web page about it, which a scan must never take for the server.

    Beside a remote transport, a URL is the server's unless it is a known directory's.
    """
    if record.keys() & {"remotes", "server", "packages"}:
        return
    keys = {re.sub(r"[^a-z]", "", key.lower()): key for key in record}
    page = _DIRECTORY_PAGE.match(str(record.get(keys.get("url", ""), "")))
    signs = [keys[sign] for sign in _SIGNS_OF_A_DIRECTORY if sign in keys and keys.keys() & {"url", "homepage"}]
    if page or (signs and not declares_remote):
        whose = page[1] if page else f"another directory (it has the key {quote(signs[0])})"
        raise UnknownShape(
            f"this is a record of {whose}, whose url is a page about a server and not the server; "
            "give the servers' own URLs, in a column named endpoint"
        )


def read_remote(raw: Any) -> Remote:
    if isinstance(raw, str):
        return Remote(raw)
    remote = as_object(raw)
    url = masked = as_text(_first((remote,), "url", "url_direct")) or ""
    for name, variable in as_object(remote.get("variables")).items():
        value = _first((as_object(variable),), "value", "default")
        if isinstance(value, str | int) and value != "":
            url = url.replace(f"{{{name}}}", str(value))
            is_secret = _is_set(as_object(variable), "isSecret", "is_secret")
            masked = masked.replace(f"{{{name}}}", MASK if is_secret else str(value))
    transport = declared_transport(_first((remote,), "type", "transport_type", "transportType", "transport"))
    required = (_first((as_object(header),), "isRequired", "is_required") for header in as_list(remote.get("headers")))
    return Remote(url, transport, any(flag is True for flag in required), masked if masked != url else None)


def _read_package(raw: Any) -> Package:
    package = as_object(raw)
    registry = as_text(_first((package,), "registryType", "registry_type", "registry_name", "registryName")) or ""
    version = package.get("version")
    transport = _first((package,), "transport", "transport_type", "transportType")
    inputs = [item for key in _PACKAGE_INPUTS for item in as_list(package.get(key))]
    inputs += as_list(as_object(transport).get("headers"))
    return Package(
        registry_type=registry.lower() if re.fullmatch(r"[\w.-]{1,32}", registry, re.ASCII) else "other",
        identifier=as_text(_first((package,), "identifier", "name")) or None,
        version=str(version) if isinstance(version, str | int | float) and version != "" else None,
        transport=_package_transport(as_object(transport).get("type", transport)),
        requires_secrets=any(_is_required_secret(as_object(item)) for item in inputs),
    )


def _package_transport(value: object) -> str | None:
    return "stdio" if str(value).strip().lower() == "stdio" else declared_transport(value)


def _is_required_secret(item: Json) -> bool:
    """Whether an input must be given a secret, as its own value or in one of its variables."""
    for part in (item, *map(as_object, as_object(item.get("variables")).values())):
        is_required = any(_is_set(each, "isRequired", "is_required") for each in (item, part))
        if is_required and _is_set(part, "isSecret", "is_secret"):
            return True
    return False


def _is_set(place: Json, *keys: str) -> bool:
    return str(_first((place,), *keys)).lower() == "true"


def _first(places: tuple[Json, ...], *keys: str) -> Any:
    for place in places:
        for key in keys:
            if (value := place.get(key)) is not None:
                return value
    return None


def _utc(value: object) -> str | None:
    try:
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat() if moment.year > 1 else None
    except (ValueError, OverflowError):
        return None


def _outline(value: object) -> str:
    return f"it has the keys {quote(list(value))}" if isinstance(value, dict) else f"it is a {type(value).__name__}"
