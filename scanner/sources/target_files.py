"""Read the entries in a file given with --targets.

The file may be gzipped, may have comments, and may be in UTF-8, UTF-16 or Windows-1252. It can be:

- Text, with one URL on each line.
- CSV or TSV, with a column `url` or `endpoint`, and optionally `name` and `transport`.
- JSON or JSON Lines, with URLs, objects that have those keys, registry entries or registry pages.
- A client's configuration, in JSON or TOML. Its servers are under `mcpServers`, `servers`, `mcp_servers`,
  `context_servers` or `mcp`, which may be nested in `projects`. Each has a `url`, `serverUrl`, `httpUrl` or `baseUrl`.

A file that cannot be read stops the scan with its line and the cause. Stdio servers and rows without a URL are skipped
with a warning, and no command is ever run.

In a directory of servers, `url` is often a page about the server. So `endpoint` is preferred, and a row with fields
such as `slug` or `stars` needs either that column or a remote `transport`.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from checks.parse.jsontext import Json, as_object
from checks.util.text import quote
from scanner.formats.listings import Entry, Remote
from scanner.secrets import without_query
from scanner.sources.client_config import configured_servers
from scanner.sources.credentials import is_secret_field
from scanner.sources.entries import (
    UnknownShape,
    declared_transport,
    has_next_page,
    is_entry,
    read_entry,
    read_page,
    refuse_directory_record,
)
from scanner.sources.text_files import column_name, line_error, read_rows

# In a row that has one of these columns, a plain `url` is likely a web page.
_ENDPOINT_NAMES = ("remote_url", "endpoint_url", "server_url", "mcp_url", "deployment_url", "mcp_endpoint", "endpoint")
_OTHER_NAMES = ("uri", "target", "remote", "urls", "endpoints", "targets", "http_url", "sse_url", "base_url")
URL_COLUMNS = ("url", *_ENDPOINT_NAMES, *_OTHER_NAMES)
_LOCAL_TRANSPORTS = ("stdio", "local")
_KEPT_FIELDS = frozenset(Entry.__dataclass_fields__)


class TargetFile(NamedTuple):
    """What a target file holds."""

    entries: list[Entry]
    incomplete: str | None  # why, if the file shows that it is
    secret_fields: set[str]  # the filled columns and keys that are named like credentials


def read_targets(path: Path) -> TargetFile:
    """Read a registry dump, a list, a client's configuration or what `dump_entries` wrote."""
    entries: list[Entry] = []
    filled: set[str] = set()
    is_cut_short = False
    for row in read_rows(path, URL_COLUMNS):
        try:
            for record in _records_in(row.value):
                entries += _entries_of(record)
                filled.update(key for key, cell in as_object(record).items() if cell)
            values = row.value if isinstance(row.value, list) else [row.value]
            for page in filter(is_page, values):
                is_cut_short = has_next_page(page)
        except UnknownShape as error:
            raise line_error(path, row.line, without_query(str(error))) from None
    incomplete = f"the last page in {path.name} points to a further one" if is_cut_short else None
    return TargetFile(entries, incomplete, set(filter(is_secret_field, map(column_name, filled))))


def dump_entries(entries: list[Entry]) -> bytes:
    """Entries as JSON that `read_targets` reads back."""
    return json.dumps(msgspec.to_builtins(entries)).encode()


def is_page(value: object) -> bool:
    return isinstance(value, dict) and "servers" in value and not isinstance(value["servers"], dict)


def entries_in(value: Any) -> Iterator[Entry]:
    for record in _records_in(value):
        yield from _entries_of(record)


def _records_in(value: Any) -> Iterator[Any]:
    """Each record that stands for one server, in any nesting of lists, pages and client configurations."""
    if isinstance(value, list):
        for item in value:
            yield from _records_in(item)
    elif is_page(value):
        yield from _records_in(read_page(value)[0])
    elif (servers := configured_servers(value)) is not None:
        yield from servers
    else:
        yield value


def _entries_of(record: Any) -> list[Entry]:
    if isinstance(record, str):
        return [Entry(None, remotes=(Remote(_single_url(record.strip())),))]
    if isinstance(record, dict) and record.keys() == _KEPT_FIELDS:
        try:
            return [msgspec.convert(record, Entry)]
        except msgspec.ValidationError as error:
            raise UnknownShape(f"this entry of a scan's source is damaged: {error}") from error
    is_registry_entry = is_entry(record) and "remotes" in record
    if isinstance(record, dict) and not is_registry_entry and (entries := _as_row(record)):
        return entries
    return [read_entry(record)]


def _as_row(value: Json) -> list[Entry]:
    """The entries of a row of a table or a server of a configuration; none if it is neither."""
    cells = {column_name(key): cell for key, cell in value.items()}
    name = cells.get("name")
    if not isinstance(name, str) or not name:
        name = None
    kind = cells.get("transport") or cells.get("transport_type") or cells.get("type")
    is_stdio = str(kind).strip().lower() in _LOCAL_TRANSPORTS
    runs_locally = is_stdio or bool(cells.get("command"))
    column = _url_column(cells)
    if column is None and not runs_locally:
        return []
    url = cells[column] if column else None
    if isinstance(url, list) and url:
        return list(entries_in(url))
    if url and not isinstance(url, str):
        refuse_directory_record(value)
        raise UnknownShape(f"the {column} is not text")
    if is_stdio or not url or not _may_be_url(url):
        return [Entry(name, package_registries=("other",) if runs_locally else ())]
    transport = declared_transport(kind)
    if column not in _ENDPOINT_NAMES:
        refuse_directory_record(value, declares_remote=transport in ("streamable_http", "http_sse"))
    return [Entry(name, remotes=(Remote(url.strip(), transport),))]


def _url_column(cells: Json) -> str | None:
    """The column that holds a row's URL, or would. A `url` column never stands in for an empty endpoint column."""
    present = [name for name in _ENDPOINT_NAMES if name in cells]
    filled = [name for name in present if "://" in str(cells[name])]
    empty = [name for name in present if not _may_be_url(str(cells[name] or ""))]
    others = sorted((name for name in URL_COLUMNS if name in cells), key=lambda name: "://" not in str(cells[name]))
    return next(iter(filled + empty + others), None)


def _may_be_url(cell: str) -> bool:
    """Whether a cell may be a URL. It is not if it is empty, `n/a`, a dash or a command."""
    first, *more = cell.split() or [""]
    return "://" in first or (not more and re.search(r"[.:{]|^/", first) is not None)


def _single_url(text: str) -> str:
    """The text of a line under no header. Raises UnknownShape unless it is one URL and nothing else."""
    if re.search(r'[\s"]|^[^?]*[,;|]|[,;|]https?://', text) or not re.search(r"[.:{]", text):
        raise UnknownShape(f"{quote(text, 80)} is not one URL; start a comment with #, and give a table a url column")
    return text
