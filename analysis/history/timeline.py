"""The timelines of servers."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from analysis.db.dataset import Dataset, Rows
from analysis.db.view import View

SCHEMA_VERSION = 1

_ADDRESSES = """
SELECT DISTINCT server_id, endpoint_id, url, host, name FROM lineage JOIN endpoints USING (scan_id, endpoint_id)
LEFT JOIN (SELECT scan_id, endpoint_id, name FROM listings) USING (scan_id, endpoint_id)
"""
_STAYS = """
SELECT server_id, endpoint_id, min(started_at) AS first_seen, max(started_at) AS last_seen, count(*) AS scans,
    arg_min(scan_id, started_at) AS first_id, arg_max(scan_id, started_at) AS last_id
FROM lineage JOIN scans USING (scan_id) GROUP BY server_id, endpoint_id ORDER BY first_seen
"""
_STATES = """
SELECT scan_id, endpoint_id, access, access_reason, readiness, protocol_version, sdk_family, tool_count FROM endpoints
WHERE endpoint_id IN (SELECT unnest($ids))
"""
_TOOLS_UNSEEN = """
SELECT server_id, tools_unseen AS reason, since, until, scans FROM unseen_tool_spells
WHERE server_id IN (SELECT unnest($ids)) ORDER BY since
"""
_IN_ORDER = "SELECT started_at, {0}.* FROM {0} JOIN scans USING (scan_id) ORDER BY started_at, scan_id, {1}"
_EVENT_ORDER = "list_position(['arrived', 'returned', 'moved', 'access', 'readiness'], event), event"


def addresses_in(dataset: Dataset) -> Rows:
    """Each `server_id` with each `endpoint_id`, `url`, `host` and entry `name` that it has had."""
    exported = dataset.history.exported
    rows = dataset.through(View(exported)).rows(_ADDRESSES) if exported else []
    for _, state in dataset.history.followed:
        for server in state.servers.values():
            for id_ in {stay.endpoint_id for stay in server.stays}:
                address = state.addresses[id_]
                row = {"server_id": server.id, "endpoint_id": id_, "url": address.url, "host": address.host}
                if address.names:
                    rows += [row | {"name": name} for name in address.names]
                else:
                    rows.append(row | {"name": None})
    return rows


def timelines(dataset: Dataset, servers: frozenset[str]) -> dict[str, Any]:
    """The JSON of `history`. With a cache, it reads only the scans that first or last have one of these servers."""
    theirs = dataset.through(View(dataset.scans, subset=servers))
    stays = _by_server(theirs.rows(_STAYS))
    events = _by_server(theirs.rows(_IN_ORDER.format("events", _EVENT_ORDER)))
    changes = _by_server(theirs.rows(_IN_ORDER.format("tool_changes", "position")))
    everyone = dataset.through(View(dataset.scans))  # since only the summary of all servers is cached
    unseen = _by_server(everyone.rows(_TOOLS_UNSEEN, {"ids": sorted(servers)}))
    states = _first_and_last_states(dataset, stays)
    addresses = {row["endpoint_id"]: _shown_address(row) for row in addresses_in(dataset)}
    found = []
    for server in theirs.rows("FROM servers ORDER BY series, name, first_seen, server_id"):
        id_ = server["server_id"]
        endpoints = [
            addresses[stay["endpoint_id"]] | {key: stay[key] for key in ("first_seen", "last_seen", "scans")}
            for stay in stays[id_]
        ]
        found.append(
            {
                **_with_times_as_text(server),
                **states[id_],
                "endpoints": endpoints,
                "events": events[id_],
                "tool_changes": changes[id_],
                "tools_unseen": unseen[id_],
            }
        )
    is_synthetic = any(scan.manifest.get("synthetic") for scan in dataset.scans)
    return {"schema_version": SCHEMA_VERSION, "synthetic": is_synthetic, "servers": found}


def _first_and_last_states(dataset: Dataset, stays: dict[str, Rows]) -> dict[str, dict[str, Any]]:
    """For each server, its row of `endpoints` in the `first` and in the `last` scan that has it."""
    keys = {}
    for server, its_stays in stays.items():
        first = its_stays[0]
        last = max(its_stays, key=lambda stay: stay["last_seen"])
        keys[server] = (first["first_id"], first["endpoint_id"]), (last["last_id"], last["endpoint_id"])
    scan_ids = {scan_id for both in keys.values() for scan_id, _ in both}
    endpoint_ids = [endpoint_id for both in keys.values() for _, endpoint_id in both]
    view = View(dataset.scans, only=[scan for scan in dataset.scans if scan.id in scan_ids])
    rows = dataset.through(view).rows(_STATES, {"ids": endpoint_ids})
    states = {(row["scan_id"], row["endpoint_id"]): row for row in rows}
    return {server: {"first": states[first], "last": states[last]} for server, (first, last) in keys.items()}


def _shown_address(address: dict[str, Any]) -> dict[str, Any]:
    """An address without the query of its URL, which may hold a key."""
    url = address["url"].partition("?")[0] if address["url"] else None
    return {"endpoint_id": address["endpoint_id"], "host": address["host"], "url": url}


def _by_server(rows: Rows) -> dict[str, Rows]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("server_id")].append(_with_times_as_text(row))
    return grouped


def _with_times_as_text(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value.isoformat() if isinstance(value, datetime) else value for key, value in row.items()}
