"""Histories told in a few words, and written as scan folders."""

import json
from datetime import UTC, date, datetime, timedelta

from checks.tools.digests import digest_of, text_hash
from scanner.formats.listings import endpoint_id
from tests.support.handmade import write_scan

CLOSED = {"walled": ("auth_required", "http_401"), "dead": ("unreachable", "dns"), "blocked": ("blocked", "bot_filter")}
CLOSED |= {"lost": ("not_probed", "scanner_error"), "opted_out": ("not_probed", "opted_out")}
CLOSED |= {"asleep": ("unreachable", "app_paused"), "erring": ("unreachable", "rpc_error")}
SAMPLE = {"options": {"sample": 1, "seed": 0}, "funnel": (0, 0, 0, 0, 0, 99, 0)}
PARTIAL = {"manifest": {"status": "partial"}}


def url(place):
    return f"https://{place}.org/mcp"


def at(place):
    return endpoint_id(url(place))


def day(number):
    return str(date(2026, 8, 1) + timedelta(10 * number))


def tool(name, description="", **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


def write(folder, number, *listed, statuses=(), **changes):
    """Each listed is "entry place state", alone or with more columns. A place that ends in -sse declares that."""
    endpoints, listings, tools, texts = {}, [], [], {}
    for position, item in enumerate(listed):
        words, columns = (item, {}) if isinstance(item, str) else (item[0], dict(item[1]))
        name, place, state = words.split()
        name = name if "/" in name else f"x.y/{name}"
        listing = {"name": name, "url": url(place), "endpoint_id": at(place), "version": columns.pop("version", "1")}
        listing["published_at"] = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(position)
        listings.append(listing | {"declared_transport": "http_sse" if place.endswith("-sse") else "streamable_http"})
        if state == "unsampled" or at(place) in endpoints:
            continue
        access, reason = CLOSED.get(state, ("open", "answered"))
        row = {"endpoint_id": at(place), "url": url(place), "host": f"{place}.org", "access": access}
        row |= {"access_reason": reason, "readiness": "unknown" if state in CLOSED else state}
        row["era"] = {"ready": "dual", "not_ready": "legacy", "ahead": "modern"}.get(state)
        if (offered := columns.pop("tools", None)) is not None:
            hashes = [digest_of(each).hash for each in offered]
            is_cut = columns.setdefault("lists_truncated", False)
            row |= {"tool_count": len(offered), "catalogue_hash": None if is_cut else text_hash(str(sorted(hashes)))}
            for each, id_ in zip(offered, hashes, strict=True):
                schema, common = json.dumps(each["inputSchema"]), {"name": each["name"], "definition_hash": id_}
                sizes = {"description_length": len(each["description"]), "schema_bytes": len(schema)}
                tools.append({"endpoint_id": at(place)} | common | sizes)
                texts[id_] = common | {"description": each["description"], "input_schema": schema}
        endpoints[at(place)] = row | columns
    entries = {each["name"]: "active" for each in listings} | {f"x.y/{k}": v for k, v in dict(statuses).items()}
    tables = {"endpoints": list(endpoints.values()), "listings": listings, "tools": tools}
    tables |= {
        "tool_texts": list(texts.values()),
        "entries": [{"name": k, "status": v, "distribution": "remote"} for k, v in entries.items()],
    }
    return write_scan(folder / day(number), day(number), **tables | changes)
