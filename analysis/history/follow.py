"""Add one scan to what is known of its series.

An event is a value that differs from the last one observed, however long ago. What a scan failed to observe is no
event. Only a complete scan that is no sample shows departures, and a server has arrived only if an earlier such scan
lacked it. A sample shows no arrivals either, and a suspect scan counts only its open endpoints as observed.

A server has ended when it is unlisted, unreachable or not MCP, and has not answered since. A block does not end it. Nor
do the reasons `app_paused`, `silent_stream`, `rpc_error`, `unexplained`, `session_taken` and `version_refused`.
"""

import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.json import decode

from analysis.history.identity import identify
from analysis.history.reading import Claim, EndpointRow, PackedListing, Reader, known_outcomes
from analysis.history.state import Event, Server, State, Stay
from analysis.history.tool_confirmation import record_changes
from analysis.history.tool_lists import Compared, ListToCompare, compare_lists, note_tools
from analysis.history.unchanged import UnchangedServers
from checks.access.classify import TRANSIENT_REASONS
from checks.clients.outcome import ClientOutcome
from scanner.formats.scans import Scan
from scanner.formats.tables.history import CLIENT_EVENT

log = logging.getLogger(__name__)

_SCANS_WORTH_A_NOTICE = 20
_SCANS_AT_ONCE = 8  # whose tools are compared together, so that most files are read once
_BATCHES_AHEAD = 2
_ANSWERS = ("open", "auth_required")
_DEAD = ("unreachable", "not_mcp")
# Topics of events that the next scan confirms or not. Each column and each client is a topic too.
_LISTING = "listing"
_MOVE = "moved"
_WORKS = ClientOutcome.WORKS.value


def follow(state: State, scans: Sequence[Scan], reader: Reader) -> None:
    """Add to the state each of the scans that it does not have yet, in order."""
    new_scans = len(scans) - state.scans
    if new_scans >= _SCANS_WORTH_A_NOTICE:
        log.info("Working out the history of %d scans.", new_scans)
    unchanged = UnchangedServers()
    to_compare: list[ListToCompare] = []
    # DuckDB frees the interpreter while it reads, so the tools are compared beside the next scans' steps.
    with ThreadPoolExecutor(1) as background:
        compared: deque[Future[list[Compared]]] = deque()
        tools_reader = Reader(reader.files)
        while state.scans < len(scans):
            to_compare += _Step(state, scans).run(reader, unchanged)
            state.scans += 1
            if to_compare and (state.scans == len(scans) or state.scans % _SCANS_AT_ONCE == 0):
                compared.append(background.submit(compare_lists, to_compare, scans, tools_reader))
                to_compare = []
            while len(compared) > _BATCHES_AHEAD:
                record_changes(state, compared.popleft().result())
    unchanged.catch_up(list(unchanged.servers), state.scans - 1)
    for batch in compared:
        record_changes(state, batch.result())


class _Step:
    """The addition of the next scan to a state."""

    def __init__(self, state: State, scans: Sequence[Scan]) -> None:
        self.state = state
        self.scans = scans
        self.index = state.scans
        self.scan = scans[self.index]
        self.is_sample = self.scan.is_sample
        self.is_quick = self.scan.depth == "quick"
        self.is_suspect = self.scan.status not in ("complete", "partial")

    def run(self, reader: Reader, unchanged: UnchangedServers) -> list[ListToCompare]:
        """Record the scan's events, and return the lists of tools that are still to be compared."""
        packed = reader.endpoints(self.scan)
        listings = reader.listings(self.scan)
        outcomes = reader.client_outcomes(self.scan)
        versions = reader.client_versions(self.scan)
        self.state.client_versions.append(versions)
        with_outcomes = {endpoint: row + outcomes.get(endpoint, "") for endpoint, row in packed.items()}
        unchanged.start_scan(self.index, (self.scan.method, self.is_suspect, versions), with_outcomes, listings)

        endpoints = sorted(packed.keys() - unchanged.servers.keys())
        rows = {endpoint: EndpointRow(*decode(packed[endpoint])) for endpoint in endpoints}
        claims = [Claim(*decode(claim)) for endpoint, _, claim in listings if endpoint not in unchanged.servers]
        listed = identify(self.state, self.scan, claims, rows)
        for endpoint, row in rows.items():
            server = listed[endpoint][0]
            self._note_listing(server, endpoint)
            self._note_endpoint(server, endpoint)
            self._observe(server, row)
            self._observe_clients(server, endpoint, known_outcomes(outcomes.get(endpoint, "")))
        to_compare = note_tools(self.state, self.scans, reader, [(row, *listed[id_]) for id_, row in rows.items()])
        for endpoint, row in rows.items():
            unchanged.add_if_settled(listed[endpoint][0], row)

        if self.scan.status == "complete" and not self.is_sample:
            present = {server.id for server in unchanged.servers.values()}
            present.update(server.id for server, _ in listed.values())
            self._note_departures(present, listings, reader)
            self.state.has_whole_scan = True
        return to_compare

    def _add_event(self, server: Server, topic: str, event: Event) -> None:
        server.unconfirmed[topic] = len(self.state.events)
        self.state.events.append(event)

    def _confirm(self, server: Server, topic: str, agrees: bool) -> None:
        """Note whether this scan agrees with the server's last event on a topic, if that is still open."""
        if topic in server.unconfirmed:
            self.state.events[server.unconfirmed.pop(topic)].confirmed = agrees

    def _note_listing(self, server: Server, endpoint: str) -> None:
        """Note that a server is listed, with an event if it has arrived or returned.

        A sample records no such event. The next scan that is not a sample does.
        """
        self._confirm(server, _LISTING, bool(server.is_listed))
        if server.left is not None:
            server.left = None
            server.left_because = None
            last_access = server.observed["access"][0] if "access" in server.observed else None
            if last_access not in _DEAD:
                server.ended = None
        if server.is_listed is None and server.already_there:
            server.is_listed = True
        elif not server.is_listed and not self.is_sample:
            event = "arrived" if server.is_listed is None else "returned"
            self._add_event(server, _LISTING, Event(self.index, server.id, endpoint, event))
            server.is_listed = True

    def _note_endpoint(self, server: Server, endpoint: str) -> None:
        """Extend the server's stay at its endpoint or begin a new one, and note a move."""
        if server.stays:
            stay = server.stays[-1]
            self._confirm(server, _MOVE, stay.endpoint_id == endpoint)
            if stay.endpoint_id != endpoint:
                move = Event(self.index, server.id, endpoint, "moved", stay.endpoint_id, endpoint)
                self._add_event(server, _MOVE, move)
            elif stay.last == self.index - 1:
                stay.last = self.index
                return
        server.stays.append(Stay(endpoint, self.index, self.index))

    def _observations(self, row: EndpointRow) -> Iterator[tuple[str, str | None]]:
        """Each column that a row says something about, and its value. A suspect scan's failures may be our own."""
        if row.access == "open":
            yield "access", row.access
            yield "readiness", None if row.readiness == "unknown" else row.readiness
            yield "protocol_version", row.protocol_version
            yield "sdk_family", None if self.is_quick else row.sdk_family
            yield "instructions", row.instructions
            yield "prompts", row.prompts
        elif row.access != "not_probed" and not self.is_suspect:
            yield "access", row.access

    def _observe(self, server: Server, row: EndpointRow) -> None:
        """Note each column whose value has changed, and when the server last answered, ended or became ready."""
        is_transient = row.access_reason in TRANSIENT_REASONS
        for column, value in self._observations(row):
            if value is None:
                continue
            before, then = server.observed.get(column, (value, self.index))
            server.observed[column] = value, self.index
            self._confirm(server, column, before == value)
            if before != value:
                event = Event(self.index, server.id, row.endpoint_id, column, before, value)
                event.method_changed = self.scans[then].method != self.scan.method
                self._add_event(server, column, event)
            if column == "access" and value in _ANSWERS:
                server.last_answered = self.index
                server.ended = None
            elif column == "access" and value in _DEAD and server.ended is None and not is_transient:
                server.ended = self.index
            elif column == "readiness" and value == "ready" and server.first_ready is None:
                server.first_ready = self.index

    def _observe_clients(self, server: Server, endpoint: str, outcomes: Mapping[str, str]) -> None:
        """Note each client with which it starts or stops working. Another way to fail is no event."""
        versions = self.state.client_versions
        for client, outcome in outcomes.items():
            before, then = server.clients.get(client, (outcome, self.index))
            server.clients[client] = outcome, self.index
            is_same = (before == _WORKS) == (outcome == _WORKS)
            if server.unconfirmed:
                self._confirm(server, CLIENT_EVENT + client, is_same)
            if not is_same:
                event = Event(self.index, server.id, endpoint, CLIENT_EVENT + client, before, outcome)
                is_new_version = versions[then].get(client) != versions[self.index].get(client)
                event.method_changed = is_new_version or self.scans[then].method != self.scan.method
                self._add_event(server, event.event, event)

    def _note_departures(self, listed: set[str], listings: Sequence[PackedListing], reader: Reader) -> None:
        """Note the servers that are no longer listed, and why."""
        unlisted = [server for server in self.state.servers.values() if server.id not in listed]
        for server in unlisted:
            self._confirm(server, _LISTING, not server.is_listed)
        departed = [server for server in unlisted if server.left is None]
        if not departed:
            return
        names = {server.name for server in departed if server.name is not None}
        statuses: dict[str | None, str] = dict(reader.rows(self.scan, "entries", "name, status", name=names))
        statuses |= {name: "active" for _, name, _ in listings if name in names}
        for server in departed:
            reason = _why_left(server, statuses, reader.has(self.scan, "entries"))
            server.left = self.index
            server.left_because = reason
            if server.ended is None:
                server.ended = self.index
            if server.is_listed:
                event = Event(self.index, server.id, server.stays[-1].endpoint_id, "departed", None, reason)
                self._add_event(server, _LISTING, event)
                server.is_listed = False


def _why_left(server: Server, statuses: Mapping[str | None, str], has_entries: bool) -> str | None:
    """Why a server is no longer listed, by its entry's status. None if the scan has no table of entries to tell."""
    if server.name is None:
        return "delisted"
    if server.name not in statuses:
        return "delisted" if has_entries else None
    status = statuses[server.name]
    return "no_remote" if status == "active" else status
