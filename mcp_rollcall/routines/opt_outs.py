"""Who is left out of what is published: all who opted out, however and in whichever scan that was seen."""

import ipaddress
from collections.abc import Iterable, Sequence

from analysis.db.dataset import Dataset
from analysis.export.tables import LeftOut
from checks.errors import RollcallError
from scanner.formats.listings import endpoint_id
from scanner.formats.scans import Scan, readable_scans
from scanner.optout.exclusions import FORGET, as_exclusions, standing_exclusions, warn_of_idle_lines
from scanner.optout.robots import standing_opt_outs

# An exclusion may have matched an address that we never connected to. It is over once the host is probed again.
_STILL_EXCLUDED = """
SELECT host FROM (
    SELECT if(access_reason <> 'opted_out' OR raw_file IS NULL, host, opt_out_host) AS host, access_reason, probed_at
    FROM endpoints WHERE access_reason = 'opted_out' OR request_count > 0
)
WHERE host IS NOT NULL GROUP BY host
HAVING arg_max(access_reason, probed_at) = 'opted_out'
"""
_ENDPOINTS = "SELECT DISTINCT endpoint_id, host, split_part(url, '?', 1) AS url, peer_address FROM endpoints"
_NAMES = "SELECT name FROM entries UNION SELECT name FROM listings WHERE name IS NOT NULL"


def left_out_of(scans: Sequence[Scan], exclude: Iterable[str] = ()) -> LeftOut:
    """The scans beside these count too, also the partial and the unfinished."""
    homes = {scan.folder.absolute().parent for scan in scans}
    beside = {scan.id: scan for home in homes for scan in readable_scans(home)[0]} | {scan.id: scan for scan in scans}
    witnesses = sorted(beside.values(), key=lambda scan: scan.manifest["started_at"])
    lines = [*exclude, *(line for home in homes for line in standing_exclusions(home))]
    recorded = (line for scan in witnesses for line in scan.manifest["options"].get("exclude", ()))
    covered, dataset = as_exclusions([*lines, *recorded]), Dataset(scans)
    rows, names = dataset.rows(_ENDPOINTS), [row["name"] for row in dataset.rows(_NAMES)]
    warn_of_idle_lines(lines, names, {row["host"] for row in rows})
    hosts = {*standing_opt_outs(witnesses), *_still_excluded(witnesses, dataset)}
    for row in rows:
        address = row["peer_address"] and ipaddress.ip_address(row["peer_address"])
        if covered.covers_host(row["host"]) or (address and covered.covers_address(address)):
            hosts.add(row["host"])
    urls = {line.removeprefix(FORGET) for line in lines if "://" in line}
    ids = {*map(endpoint_id, urls), *(row["endpoint_id"] for row in rows if row["url"] in urls)}
    return LeftOut(hosts, ids, set(filter(covered.covers_entry, names)))


def _still_excluded(witnesses: Sequence[Scan], exported: Dataset) -> list[str]:
    try:
        rows = Dataset([scan for scan in witnesses if scan.status != "running"]).rows(_STILL_EXCLUDED)
    except RollcallError:  # a damaged scan that is not being published still has its say through scan.json
        rows = exported.rows(_STILL_EXCLUDED)
    return [row["host"] for row in rows]
