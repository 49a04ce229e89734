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
from analysis.site.labels import LABELS, faults
from analysis.site.parts import Page
from analysis.site.render import asset
from checks.errors import RollcallError
from checks.text import printable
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
    SELECT server_id, scan_id, endpoint_id, host, access, access_reason, readiness, blockers, protocol_version,
        sdk_family, platform, tool_count
    FROM lineage JOIN stays USING (server_id) JOIN endpoints USING (scan_id, endpoint_id)
    WHERE scan_id IN (first_id, last_id)
)
SELECT server_id AS id, name, first_seen::DATE::VARCHAR AS first_seen, last_seen::DATE::VARCHAR AS last_seen,
    left_at IS NOT NULL AS has_left, if(earliest.access = 'open', earliest.readiness, earliest.access) AS first_class,
    latest.* EXCLUDE (server_id, scan_id)
FROM servers JOIN stays USING (server_id)
JOIN states AS earliest USING (server_id) JOIN states AS latest USING (server_id)
WHERE earliest.scan_id = first_id AND latest.scan_id = last_id
ORDER BY name, latest.host, id
"""
_NAMES = """
SELECT server_id, list_sort(list(DISTINCT text)) AS texts FROM (
    SELECT endpoint_id, host AS text FROM endpoints UNION SELECT endpoint_id, name FROM listings
) JOIN (SELECT DISTINCT endpoint_id, server_id FROM lineage) USING (endpoint_id)
WHERE text IS NOT NULL GROUP BY server_id
"""
_TIMELINES = f"""
SELECT server_id, started_at::DATE::VARCHAR AS day, event, "before", "after", confirmed, method_changed FROM (
    SELECT server_id, scan_id, -1 AS position, event, "before", "after", confirmed, method_changed FROM events
    UNION ALL
    SELECT server_id, scan_id, position, 'tool', tool, change, NULL, NULL FROM tool_changes JOIN scans USING (scan_id)
    QUALIFY row_number() OVER (PARTITION BY server_id ORDER BY started_at DESC, position) <= {_MOST_CHANGES}
) JOIN scans USING (scan_id)
ORDER BY started_at, position, event
"""


def lookup_page() -> Page:
    finding = "Search the published dataset for one server, to see its verdict and how it has changed."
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
    return printable(value) if isinstance(value, str) else value


def lookup_files(folder: Path, report: View) -> dict[str, str]:
    scans = _exported(folder, report.scans[-1], report.revision)
    dataset = Dataset(scans).through(View(scans, report.revision))
    names = {row["server_id"]: row["texts"] for row in dataset.rows(_NAMES)}
    timelines = defaultdict(list)
    for row in dataset.rows(_TIMELINES):
        timelines[row.pop("server_id")].append(list(map(_shown, row.values())))
    servers = [{key: _shown(value) for key, value in row.items()} for row in dataset.rows(_SERVERS)]
    index, parts = [], defaultdict[int, dict[str, Any]](dict)
    for server in servers:
        id_, part = server["id"], zlib.crc32(server["id"].encode()) % (1 + len(servers) // _SERVERS_A_FILE)
        others = [_shown(text) for text in names.get(id_, ()) if text not in (server["name"], server["host"])]
        standing = server["readiness"] if server["access"] == "open" else server["access"]
        index.append([id_, part, server["name"], server["host"], "left" if server["has_left"] else standing, *others])
        parts[part][id_] = server | {"timeline": timelines[id_]}
    words = {"labels": LABELS, "blockers": faults(report.revision), "mostChanges": _MOST_CHANGES}
    words["revision"] = report.revision
    return {f"lookup/{part}.js": _script(str(part), its) for part, its in parts.items()} | {
        "lookup/index.js": _script("index", {"servers": index} | words),
        "lookup/search.js": asset("search.js"),
    }
