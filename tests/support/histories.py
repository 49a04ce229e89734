"""Write a series of scan folders from a few words for each server."""

import json
from datetime import UTC, date, datetime, timedelta

from checks.tools.digests import digest_of, text_hash
from scanner.formats.listings import endpoint_id
from tests.support.handmade import write_scan

# The states of an endpoint that is not open, each with its access and reason.
CLOSED = {
    "walled": ("auth_required", "http_401"),
    "dead": ("unreachable", "dns"),
    "blocked": ("blocked", "bot_filter"),
    "lost": ("not_probed", "scanner_error"),
    "opted_out": ("not_probed", "opted_out"),
    "asleep": ("unreachable", "app_paused"),
    "erring": ("unreachable", "rpc_error"),
}
SAMPLE = {"options": {"sample": 1, "seed": 0}, "funnel": (0, 0, 0, 0, 0, 99, 0)}
PARTIAL = {"manifest": {"status": "partial"}}


def url(place):
    return f"https://{place}.org/mcp"


def at(place):
    """The endpoint id of a place."""
    return endpoint_id(url(place))


def day(number):
    """The date, and so the id, of the scan with this number. Scans are ten days apart."""
    return str(date(2026, 8, 1) + timedelta(10 * number))


def tool(name, description="", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


def write(folder, number, *listed, statuses=(), **changes):
    """Write the scan with this number. `changes` go to `write_scan`.

    Each of `listed` is "entry place state", or a pair of that and more columns. A place becomes a URL, and one that
    ends in -sse is declared as HTTP+SSE. A state is a readiness, a key of CLOSED, or "unsampled".
    """
    endpoints = {}
    listings = []
    tools = []
    texts = {}
    for position, item in enumerate(listed):
        words = item if isinstance(item, str) else item[0]
        columns = {} if isinstance(item, str) else dict(item[1])
        name, place, state = words.split()
        listings.append(_listing_row(name, place, columns.pop("version", "1"), position))
        if state == "unsampled" or at(place) in endpoints:
            continue
        row = _endpoint_row(place, state)
        if (offered := columns.pop("tools", None)) is not None:
            hashes = sorted(digest_of(each).hash for each in offered)
            is_cut = columns.setdefault("lists_truncated", False)
            row |= {"tool_count": len(offered), "catalogue_hash": None if is_cut else text_hash(str(hashes))}
            for each in offered:
                tool_row, text_row = _tool_rows(place, each)
                tools.append(tool_row)
                texts[text_row["definition_hash"]] = text_row
        endpoints[at(place)] = row | columns
    status_of = {each["name"]: "active" for each in listings}
    status_of |= {f"x.y/{name}": status for name, status in dict(statuses).items()}
    tables = {
        "endpoints": list(endpoints.values()),
        "listings": listings,
        "tools": tools,
        "tool_texts": list(texts.values()),
        "entries": [{"name": name, "status": status, "distribution": "remote"} for name, status in status_of.items()],
    }
    return write_scan(folder / day(number), day(number), **tables | changes)


def _listing_row(name, place, version, position):
    return {
        "name": name if "/" in name else f"x.y/{name}",
        "url": url(place),
        "endpoint_id": at(place),
        "version": version,
        "published_at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(position),
        "declared_transport": "http_sse" if place.endswith("-sse") else "streamable_http",
    }


def _endpoint_row(place, state):
    access, reason = CLOSED.get(state, ("open", "answered"))
    return {
        "endpoint_id": at(place),
        "url": url(place),
        "host": f"{place}.org",
        "access": access,
        "access_reason": reason,
        "readiness": "unknown" if state in CLOSED else state,
        "era": {"ready": "dual", "not_ready": "legacy", "ahead": "modern"}.get(state),
    }


def _tool_rows(place, definition):
    """A tool's row of `tools`, and its row of `tool_texts`."""
    schema = json.dumps(definition["inputSchema"])
    shared = {"name": definition["name"], "definition_hash": digest_of(definition).hash}
    sizes = {"description_length": len(definition["description"]), "schema_bytes": len(schema)}
    texts = {"description": definition["description"], "input_schema": schema}
    return {"endpoint_id": at(place)} | shared | sizes, shared | texts
