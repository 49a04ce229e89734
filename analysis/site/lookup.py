"""A search over a named export's rows, with each server's timeline.

The data is in scripts, because a page that is opened from a file may load those but may not fetch.
"""

import json
import zlib
from collections import defaultdict
from pathlib import Path
from typing import Any

from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.site.labels import LABELS, faults, label
from analysis.site.next_steps import next_step
from analysis.site.parts import Page
from analysis.site.render import asset
from analysis.site.results import Row
from checks.access.classify import REASONS
from checks.clients.causes import CAUSES
from checks.errors import RollcallError
from checks.judging.catalogue import CATALOGUE
from checks.util.text import printable
from scanner.formats.manifest import EXPORT_MANIFEST
from scanner.formats.scans import Scan, scans_in

_SERVERS_A_FILE = 200
_MOST_CHANGES = 200  # of one server's tools, the newest

_SERVERS = """
WITH stays AS (
    SELECT server_id, arg_min(scan_id, started_at) AS first_id, arg_max(scan_id, started_at) AS last_id
    FROM lineage JOIN scans USING (scan_id) GROUP BY server_id
),
states AS (
    SELECT server_id, scan_id, endpoint_id, host, access, access_reason, readiness, blockers, protocol_version, era,
        transport, sdk_family, framework, platform, tool_count
    FROM lineage JOIN stays USING (server_id) JOIN endpoints USING (scan_id, endpoint_id)
    WHERE scan_id IN (first_id, last_id)
),
last_rows AS (SELECT server_id, scan_id, endpoint_id FROM states JOIN stays USING (server_id) WHERE scan_id = last_id),
places AS (
    SELECT scan_id, endpoint_id, name, arg_min(declared_transport, position) AS declared_transport,
        row_number() OVER (PARTITION BY scan_id, name ORDER BY min(position), endpoint_id) AS place,
        count(*) OVER (PARTITION BY scan_id, name) AS places
    FROM listings WHERE endpoint_id IS NOT NULL AND scan_id IN (SELECT last_id FROM stays)
    GROUP BY scan_id, endpoint_id, name
),
failures AS (
    SELECT server_id, list(rule ORDER BY rule) AS failed FROM findings JOIN last_rows USING (scan_id, endpoint_id)
    WHERE outcome = 'fail' AND level = 'must' GROUP BY server_id
),
outcomes AS (
    SELECT server_id, list([client, outcome, cause, tools_lost::VARCHAR] ORDER BY client) AS clients
    FROM compatibility JOIN last_rows USING (scan_id, endpoint_id) GROUP BY server_id
)
SELECT server_id AS id, servers.name, first_seen::DATE::VARCHAR AS first_seen,
    last_seen::DATE::VARCHAR AS last_seen, left_at IS NOT NULL AS has_left,
    if(earliest.access = 'open', earliest.readiness, earliest.access) AS first_class,
    latest.* EXCLUDE (server_id, scan_id), declared_transport, place, places,
    coalesce(failed, []) AS failed, coalesce(outcomes.clients, []) AS clients
FROM servers JOIN stays USING (server_id)
JOIN states AS earliest USING (server_id) JOIN states AS latest USING (server_id)
LEFT JOIN failures USING (server_id) LEFT JOIN outcomes USING (server_id)
LEFT JOIN places ON (places.scan_id, places.endpoint_id, places.name) = (last_id, latest.endpoint_id, servers.name)
WHERE earliest.scan_id = first_id AND latest.scan_id = last_id
ORDER BY servers.name, has_left, place, latest.host, id
"""
_ADDRESSES = """
SELECT server_id, list_sort(list(DISTINCT endpoint_id)) AS ids, list_sort(list(DISTINCT host)) AS hosts,
    list_sort(list(DISTINCT name) FILTER (name IS NOT NULL)) AS names
FROM (SELECT DISTINCT endpoint_id, server_id FROM lineage)
JOIN (SELECT DISTINCT endpoint_id, host FROM endpoints) USING (endpoint_id)
LEFT JOIN (SELECT DISTINCT endpoint_id, name FROM listings) USING (endpoint_id)
GROUP BY server_id
"""
_CLIENTS = """
SELECT client, title, version, kind FROM clients JOIN scans USING (scan_id)
QUALIFY row_number() OVER (PARTITION BY client ORDER BY started_at DESC) = 1
"""
_TIMELINES = f"""
SELECT server_id, started_at::DATE::VARCHAR AS day, event, "before", "after", confirmed, method_changed FROM (
    SELECT server_id, scan_id, -1 AS position, event, "before", "after", confirmed, method_changed FROM events
    UNION ALL
    SELECT server_id, scan_id, position, 'tool', tool, change, confirmed, NULL
    FROM tool_changes JOIN scans USING (scan_id)
    QUALIFY row_number() OVER (PARTITION BY server_id ORDER BY started_at DESC, position) <= {_MOST_CHANGES}
) JOIN scans USING (scan_id)
ORDER BY started_at, position, event
"""


def lookup_page() -> Page:
    finding = "Find your server. See its verdict, its clients and what to do next."
    return Page("lookup.html", "Lookup", "What did we see on one server?", finding, layout="lookup.html")


def _exported(folder: Path, newest: Scan, revision: str) -> list[Scan]:
    if not (folder / EXPORT_MANIFEST).is_file():
        raise RollcallError(f"{folder} is no export, and a lookup shows exported rows alone; `export` writes one")
    scans = scans_in(folder)
    if any(scan.is_anonymous for scan in scans):
        raise RollcallError(f"{folder} is an anonymous export, which names no server; a lookup needs a named one")
    if newest.id not in (scan.id for scan in scans):
        raise RollcallError(f"{folder} lacks the scan {newest.id}, which the report is about; export it again")
    series = (newest.series, *newest.series.split("+"))
    return [scan for scan in scans if scan.series in series and revision in scan.revisions]


def _script(name: str, value: object) -> str:
    return f"rollcall({json.dumps(name)}, {json.dumps(value, separators=(',', ':'))});\n"


def _shown(value: Any) -> Any:
    """A value, or a list of them, with no control characters."""
    if isinstance(value, list):
        return list(map(_shown, value))
    return printable(value) if isinstance(value, str) else value


def _which_url(server: Row) -> str:
    """What tells a server from the other URLs of its entry, since their paths are not public."""
    if server["name"] is None:
        return f"Endpoint {server['endpoint_id']}"
    if (server["places"] or 0) < 2:
        return ""
    return f"URL {server['place']} of {server['places']}, listed as {label(server['declared_transport'])}"


def _in_the_index(server: Row, part: int, addresses: Row) -> list[Any]:
    """What a search needs of a server, as `asServer` in matching.js reads it. `part` is the file that has the rest."""
    standing = server["readiness"] if server["access"] == "open" else server["access"]
    if server["has_left"]:
        standing = "left"
    hosts = [host for host in _shown(addresses["hosts"]) if host != server["host"]]
    names = [name for name in _shown(addresses["names"] or []) if name != server["name"]]
    shown = [server["name"], server["host"], standing, _which_url(server)]
    return [server["id"], part, *shown, addresses["ids"], hosts, names]


def lookup_files(folder: Path, report: View) -> dict[str, str]:
    scans = _exported(folder, report.scans[-1], report.revision)
    dataset = Dataset(scans).through(View(scans, report.revision))
    addresses = {row["server_id"]: row for row in dataset.rows(_ADDRESSES)}
    timelines = defaultdict(list)
    for row in dataset.rows(_TIMELINES):
        timelines[row.pop("server_id")].append(_shown(list(row.values())))
    servers = [{key: _shown(value) for key, value in row.items()} for row in dataset.rows(_SERVERS)]
    index = []
    parts = defaultdict[int, dict[str, Any]](dict)
    for server in servers:
        id_ = server["id"]
        part = zlib.crc32(id_.encode()) % (1 + len(servers) // _SERVERS_A_FILE)
        index.append(_in_the_index(server, part, addresses[id_]))
        parts[part][id_] = server | {"timeline": timelines[id_], "next": next_step(server)}
    words = {
        "revision": report.revision,
        "mostChanges": _MOST_CHANGES,
        "labels": LABELS,
        "blockers": faults(report.revision),
        "reasons": {reason: meaning for reason, (_, meaning) in REASONS.items()},
        "rules": {rule.id: [rule.meaning, str(rule.fix)] for rule in CATALOGUE if rule.public},
        "clients": {row.pop("client"): _shown(list(row.values())) for row in dataset.rows(_CLIENTS)},
        "causes": {cause.id: [cause.meaning, cause.fix] for cause in CAUSES.values()},
    }
    files = {f"lookup/{part}.js": _script(str(part), details) for part, details in parts.items()}
    files["lookup/index.js"] = _script("index", {"servers": index} | words)
    files["lookup/search.js"] = "\n".join(map(asset, ("matching.js", "server.js", "search.js")))
    return files
