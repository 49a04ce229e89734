"""The timeline of each server that a person means."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from analysis.db.dataset import Dataset, Rows
from analysis.who import endpoint_ids
from scanner.formats.table import TEXT

SCHEMA_VERSION = 1

_ADDRESS = dict.fromkeys(("endpoint_id", "url", "host", "name"), TEXT)
_EXPORTED_ADDRESSES = """
SELECT DISTINCT endpoint_id, url, host, name
FROM endpoints LEFT JOIN (SELECT scan_id, endpoint_id, name FROM listings) USING (scan_id, endpoint_id)
"""
_EXPORTED_SERVERS = "SELECT DISTINCT server_id FROM lineage WHERE endpoint_id IN (SELECT unnest($ids))"
_STAYS = """
SELECT server_id, endpoint_id, min(started_at) AS first_seen, max(started_at) AS last_seen, count(*) AS scans,
    arg_min(scan_id, started_at) AS first_id, arg_max(scan_id, started_at) AS last_id
FROM lineage JOIN scans USING (scan_id) GROUP BY server_id, endpoint_id ORDER BY first_seen
"""
_STATES = """
SELECT scan_id, endpoint_id, access, access_reason, readiness, protocol_version, sdk_family, tool_count FROM endpoints
WHERE endpoint_id IN (SELECT unnest($ids))
"""
_IN_ORDER = "SELECT started_at, {0}.* FROM {0} JOIN scans USING (scan_id) ORDER BY started_at, scan_id, {1}"
_EVENT_ORDER = "list_position(['arrived', 'returned', 'moved', 'access', 'readiness'], event), event"


def timelines(dataset: Dataset, who: str) -> dict[str, Any]:
    """It reads the history, and of the scans only those in which one of these servers was first or last seen."""
    addresses, book = _addresses(dataset), Dataset([])
    book.load("endpoints", _ADDRESS, addresses)
    book.load("listings", _ADDRESS, addresses)
    theirs = dataset.narrowed(servers=_servers_at(dataset, endpoint_ids(book, who)))
    stays, events, changes = (
        _by_server(theirs.rows(sql))
        for sql in (_STAYS, _IN_ORDER.format("events", _EVENT_ORDER), _IN_ORDER.format("tool_changes", "position"))
    )
    ends = {}
    for id_, its in stays.items():
        last = max(its, key=lambda stay: stay["last_seen"])
        ends[id_] = {
            "first": (its[0]["first_id"], its[0]["endpoint_id"]),
            "last": (last["last_id"], last["endpoint_id"]),
        }
    keys = [key for both in ends.values() for key in both.values()]
    scans = {scan_id for scan_id, _ in keys}
    rows = dataset.narrowed([s for s in dataset.scans if s.id in scans]).rows(
        _STATES, {"ids": [id_ for _, id_ in keys]}
    )
    states = {(row["scan_id"], row["endpoint_id"]): row for row in rows}
    places = {row["endpoint_id"]: _place(row) for row in addresses}
    return {
        "schema_version": SCHEMA_VERSION,
        "synthetic": any(scan.manifest.get("synthetic") for scan in dataset.scans),
        "servers": [
            _with_times_as_text(server)
            | {end: states[key] for end, key in ends[server["server_id"]].items()}
            | {
                "endpoints": [
                    places[stay["endpoint_id"]] | {key: stay[key] for key in ("first_seen", "last_seen", "scans")}
                    for stay in stays[server["server_id"]]
                ],
                "events": events[server["server_id"]],
                "tool_changes": changes[server["server_id"]],
            }
            for server in theirs.rows("FROM servers ORDER BY series, name, first_seen, server_id")
        ],
    }


def _servers_at(dataset: Dataset, ids: list[str]) -> set[str]:
    wanted = set(ids)
    return {row["server_id"] for row in _exported(dataset, _EXPORTED_SERVERS, {"ids": ids})} | {
        server.id
        for _, state in dataset.history.followed
        for server in state.servers.values()
        if any(stay.endpoint_id in wanted for stay in server.stays)
    }


def _exported(dataset: Dataset, sql: str, parameters: dict[str, Any] | None = None) -> Rows:
    return dataset.narrowed(scans).rows(sql, parameters) if (scans := dataset.history.exported) else []


def _addresses(dataset: Dataset) -> Rows:
    return _exported(dataset, _EXPORTED_ADDRESSES) + [
        {"endpoint_id": id_, "url": address.url, "host": address.host, "name": name}
        for _, state in dataset.history.followed
        for id_, address in state.addresses.items()
        for name in (*address.names,) or (None,)
    ]


def _place(address: dict[str, Any]) -> dict[str, Any]:
    """A query may hold a key."""
    url = address["url"] and address["url"].partition("?")[0]
    return {"endpoint_id": address["endpoint_id"], "host": address["host"], "url": url}


def _by_server(rows: Rows) -> dict[str, Rows]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("server_id")].append(_with_times_as_text(row))
    return grouped


def _with_times_as_text(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value.isoformat() if isinstance(value, datetime) else value for key, value in row.items()}
