"""Who opted out by robots.txt. That stands, from scan to scan, until a robots.txt that can be read withdraws it."""

from collections.abc import Iterable

from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.formats.scans import Scan
from scanner.formats.visits import from_record, opt_out_of


def standing_opt_outs(scans: Iterable[Scan]) -> frozenset[str]:
    """The hosts, after these scans in this order. A scan that is partial or unfinished counts like any other."""
    hosts: set[str] = set()
    for scan in scans:
        noted = scan.manifest.get("opt_outs") or {"made": _recorded(scan), "withdrawn": ()}
        hosts = hosts.difference(noted["withdrawn"]).union(noted["made"])
    return frozenset(hosts)


def _recorded(scan: Scan) -> set[str]:
    """An unfinished scan, or one of format 1, has them in raw/ alone."""
    segments = records.segments(ScanFolder(scan.folder).visits)
    lines = (line for path in segments for line in records.unpack(path.read_bytes(), '"fault":"opted_out"'))
    return {host for kind, host in filter(None, map(opt_out_of, map(from_record, lines))) if kind == "robots"}
