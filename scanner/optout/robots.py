"""Opt-outs by robots.txt. What a host's robots.txt last disallowed stands until one that can be read withdraws it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from checks.parse.url import Url
from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.formats.scans import Scan
from scanner.formats.visits import from_record, opt_out_of
from scanner.net.conduct.robots import Robots

Disallows = Callable[[Url], bool]


def standing_opt_outs(scans: Sequence[Scan]) -> dict[str, Disallows]:
    """For each host that has opted out in these scans, a function that says whether it disallows a URL.

    The scans are oldest first, and a partial or unfinished one counts like any other. A host whose robots.txt was not
    kept disallows everything.
    """
    seen_in: dict[str, set[int]] = {}  # by host: the indexes of the scans in which it opted out
    for index, scan in enumerate(scans):
        noted = scan.manifest.get("opt_outs")
        if not noted:
            noted = {"made": {host for host, _ in _recorded_opt_outs(scan)}, "withdrawn": ()}
        for host in noted["withdrawn"]:
            seen_in.pop(host, None)
        for host in noted["made"]:
            seen_in.setdefault(host, set()).add(index)
    rules: dict[str, Disallows] = {}
    for index, scan in reversed(list(enumerate(scans))):
        wanted = {host for host, indexes in seen_in.items() if index in indexes and host not in rules}
        if not wanted:
            continue
        obey_all = scan.manifest["options"].get("robots") == "all"
        for host, body in _recorded_opt_outs(scan):
            if body and host in wanted and host not in rules:
                rules[host] = partial(Robots(body).disallows_us, obey_all=obey_all)
    return {host: rules.get(host, lambda _: True) for host in seen_in}


def _recorded_opt_outs(scan: Scan) -> Iterator[tuple[str, bytes]]:
    """Each host whose robots.txt barred a visit of this scan, and that file if it was kept."""
    for path in records.segments(ScanFolder(scan.folder).visits):
        for visit in map(from_record, records.unpack(path.read_bytes(), '"fault":"opted_out"')):
            kind, host = opt_out_of(visit) or ("", "")
            if kind == "robots":
                yield host, next((each.robots for each in visit.transcript.exchanges if each.robots), b"")
