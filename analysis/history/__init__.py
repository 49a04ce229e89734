"""Servers followed through the scans of each series: the tables `lineage`, `servers`, `events` and `tool_changes`."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import asdict

from analysis.db.files import Files
from analysis.history.cache import Cache
from analysis.history.follow import follow
from analysis.history.reading import Reader
from analysis.history.state import Event, Server, State, ToolChange
from scanner.formats.listings import publisher_of
from scanner.formats.manifest import EXPORT_MANIFEST, read_manifests
from scanner.formats.scans import Scan
from scanner.formats.tables.history import lineage

Row = dict[str, Any]


class History:
    """The history of some scans, worked out when it is first needed. Each series is followed in the order given."""

    def __init__(self, scans: Sequence[Scan], files: Files) -> None:
        self.scans = scans
        self.files = files
        self._series: dict[str, list[Scan]] = {}
        for scan in scans:
            self._series.setdefault(scan.series, []).append(scan)

    @cached_property
    def exported(self) -> list[Scan]:
        """The scans whose history is read from their export, which lacks some of what it was worked out from."""
        return [scan for scans in self._series.values() if _is_as_exported(scans) for scan in scans]

    @cached_property
    def followed(self) -> list[tuple[list[Scan], State]]:
        """The scans and the worked-out state of every series that is not among the `exported`."""
        exported = {scan.series for scan in self.exported}
        return [(scans, self._state(scans)) for name, scans in self._series.items() if name not in exported]

    def _state(self, scans: list[Scan]) -> State:
        cache = Cache("history", State, scans)
        state = cache.load() or State()
        if state.scans < len(scans):
            follow(state, scans, Reader(self.files))
            cache.save(state)
        return state

    def rows(self, table: str, wanted: Collection[str] | None = None) -> Iterator[Row]:
        """A table's rows for the series that were followed, and only for the `wanted` servers if those are given.

        A row of `lineage` is a stay, and so stands for several scans.
        """
        for scans, state in self.followed:
            series = scans[0].series
            ids = [scan.id for scan in scans]
            starts = [scan.manifest["started_at"] for scan in scans]
            servers = [each for each in state.servers.values() if each.stays and (wanted is None or each.id in wanted)]
            if table == "servers":
                for server in servers:
                    yield _server_row(server, starts) | {"series": series}
            elif table == "lineage":
                for server in servers:
                    for stay in server.stays:
                        yield asdict(stay) | {"series": series, "server_id": server.id}
            else:
                changes: Sequence[Event | ToolChange] = state.events if table == "events" else state.tool_changes
                for change in changes:
                    if wanted is None or change.server_id in wanted:
                        yield asdict(change) | {"scan_id": ids[change.scan]}


def _is_as_exported(scans: Sequence[Scan]) -> bool:
    """Whether these are just the scans that one export has of their series, and it has their history."""
    first = scans[0]
    if not all(scan.is_exported and scan.folder == first.folder for scan in scans):
        return False
    if lineage.file not in first.checksums:
        return False
    manifests = read_manifests(first.folder / EXPORT_MANIFEST)
    return [each["scan_id"] for each in manifests if each["series"] == first.series] == [scan.id for scan in scans]


def _server_row(server: Server, starts: Sequence[str]) -> Row:
    def time_of(scan: int | None) -> str | None:
        return None if scan is None else starts[scan]

    return {
        "server_id": server.id,
        "name": server.name,
        "publisher": publisher_of(server.name),
        "first_seen": time_of(server.stays[0].first),
        "last_seen": time_of(server.stays[-1].last),
        "last_answered": time_of(server.last_answered),
        "first_ready": time_of(server.first_ready),
        "left_at": time_of(server.left),
        "left_because": server.left_because,
        "ended_at": time_of(server.ended),
        "already_there": server.already_there,
    }
