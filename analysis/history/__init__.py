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
    def __init__(self, scans: Sequence[Scan], files: Files) -> None:
        """The scans of a series are followed in the order given."""
        self.scans, self._files = scans, files
        self._series: dict[str, list[Scan]] = {}
        for scan in scans:
            self._series.setdefault(scan.series, []).append(scan)

    @cached_property
    def exported(self) -> list[Scan]:
        """Those whose history stands in their export, which could not work all of it out again."""
        return [scan for scans in self._series.values() if _is_as_exported(scans) for scan in scans]

    @cached_property
    def followed(self) -> list[tuple[list[Scan], State]]:
        exported = {scan.series for scan in self.exported}
        return [(scans, self._state(scans)) for name, scans in self._series.items() if name not in exported]

    def _state(self, scans: list[Scan]) -> State:
        cache = Cache("history", State, scans)
        state = cache.load() or State()
        if state.scans < len(scans):
            follow(state, scans, Reader(self._files))
            cache.save(state)
        return state

    def rows(self, table: str, wanted: Collection[str] | None = None) -> Iterator[Row]:
        """Of the `wanted` servers in the series that were followed. A row of `lineage` stands for several scans."""
        for scans, state in self.followed:
            ids, starts = [scan.id for scan in scans], [scan.manifest["started_at"] for scan in scans]
            servers = [s for s in state.servers.values() if s.stays and (wanted is None or s.id in wanted)]
            if table == "servers":
                yield from (_server_row(server, starts) | {"series": scans[0].series} for server in servers)
            elif table == "lineage":
                yield from (
                    {"series": scans[0].series, "server_id": s.id} | asdict(stay) for s in servers for stay in s.stays
                )
            else:
                found: Sequence[Event | ToolChange] = state.events if table == "events" else state.tool_changes
                yield from (
                    asdict(row) | {"scan_id": ids[row.scan]}
                    for row in found
                    if wanted is None or row.server_id in wanted
                )


def _is_as_exported(scans: Sequence[Scan]) -> bool:
    first = scans[0]
    if (
        not all(scan.is_exported and scan.folder == first.folder for scan in scans)
        or lineage.file not in first.checksums
    ):
        return False
    exported = [
        each["scan_id"] for each in read_manifests(first.folder / EXPORT_MANIFEST) if each["series"] == first.series
    ]
    return exported == [scan.id for scan in scans]


def _server_row(server: Server, starts: Sequence[str]) -> Row:
    places = {"first_seen": server.stays[0].first, "last_seen": server.stays[-1].last, "left_at": server.left}
    places |= {"last_answered": server.last_answered, "first_ready": server.first_ready, "ended_at": server.ended}
    return {column: None if place is None else starts[place] for column, place in places.items()} | {
        "server_id": server.id,
        "name": server.name,
        "publisher": publisher_of(server.name),
        "left_because": server.left_because,
        "already_there": server.already_there,
    }
