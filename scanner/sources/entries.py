"""Registry pages and entries, in every shape that registries have served."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from checks.parse.jsontext import Json, as_list, as_object, as_text
from checks.text import quote

OFFICIAL = "io.modelcontextprotocol.registry/official"
_SIGNS_OF_A_SERVER = ("version", "version_detail", "versionDetail", "remotes", "packages", "description")
_TRANSPORTS = {"streamable-http": "streamable_http", "streamable": "streamable_http", "http": "streamable_http"}
_TRANSPORTS |= {"streamable_http": "streamable_http", "streamablehttp": "streamable_http", "sse": "http_sse"}


class UnknownShape(Exception):
    """Reading on would turn this into blank records."""


@dataclass(frozen=True, slots=True)
class Remote:
    url: str  # with the declared defaults filled in
    transport: str | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    name: str | None  # None for a line of a plain list
    version: str | None = None
    is_active: bool = True
    is_latest: bool = True
    published_at: str | None = None  # UTC, ISO 8601
    remotes: tuple[Remote, ...] = ()


def declared_transport(value: object) -> str | None:
    return _TRANSPORTS.get(value.strip().lower(), "other") if isinstance(value, str) and value.strip() else None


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


def is_entry(raw: object) -> bool:
    server = as_object(as_object(raw).get("server")) or as_object(raw)
    return isinstance(server.get("name"), str) and any(key in server for key in _SIGNS_OF_A_SERVER)


def read_entry(raw: Any) -> Entry:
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
    version = _first((server, detail), "version")
    return Entry(
        name=server["name"],
        version=None if version is None else str(version),
        is_active=str(_first(places, "status")).lower() not in ("deprecated", "deleted"),
        is_latest=str(_first(places, "isLatest", "is_latest")).lower() != "false",
        published_at=_utc(_first(places, "publishedAt", "published_at", "release_date", "releaseDate")),
        remotes=tuple(map(_remote, as_list(remotes))),
    )


def _remote(raw: Any) -> Remote:
    if isinstance(raw, str):
        return Remote(raw)
    remote = as_object(raw)
    url = as_text(remote.get("url")) or ""
    for name, variable in as_object(remote.get("variables")).items():
        value = _first((as_object(variable),), "value", "default")
        if isinstance(value, str | int) and value != "":
            url = url.replace(f"{{{name}}}", str(value))
    return Remote(url, declared_transport(_first((remote,), "type", "transport_type", "transportType", "transport")))


def _first(places: tuple[Json, ...], *keys: str) -> Any:
    return next((place[key] for place in places for key in keys if place.get(key) is not None), None)


def _utc(value: object) -> str | None:
    try:
        moment = datetime.fromisoformat(str(value))
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat() if moment.year > 1 else None
    except (ValueError, OverflowError):
        return None


def _outline(value: object) -> str:
    return f"it has the keys {quote(list(value))}" if isinstance(value, dict) else f"it is a {type(value).__name__}"
