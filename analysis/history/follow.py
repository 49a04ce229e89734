"""Add one scan to what is known of its series. What a scan failed to see is no event."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.json import decode

from analysis.history.identity import identify
from analysis.history.reading import Claim, Listing, Reader, Seen, known_outcomes
from analysis.history.resting import Resting
from analysis.history.state import Event, Server, State, Stay
from analysis.history.tool_confirmation import record_changes
from analysis.history.tool_lists import Changed, Compared, compare_lists, note_tools
from checks.access.classify import TRANSIENT_REASONS
from checks.clients.outcome import ClientOutcome
from scanner.formats.scans import Scan
from scanner.formats.tables.history import CLIENT_EVENT

log = logging.getLogger(__name__)

_SCANS_WORTH_A_NOTICE = 20
_SCANS_AT_ONCE = 8  # whose tools are compared together, so that most files are read once
_BATCHES_AHEAD = 2
_ANSWERS, _DEAD = ("open", "auth_required"), ("unreachable", "not_mcp")
_LISTING, _MOVE = "listing", "moved"
_WORKS = ClientOutcome.WORKS.value


def follow(state: State, scans: Sequence[Scan], reader: Reader) -> None:
    """Through the scans that the state does not know yet."""
    if (unknown := len(scans) - state.scans) >= _SCANS_WORTH_A_NOTICE:
        log.info("Working out the history of %d scans.", unknown)
    resting, changed = Resting(), list[Changed]()
    # DuckDB frees the interpreter while it reads, so the tools are compared beside the next scans' steps.
    with ThreadPoolExecutor(1) as beside:
        compared: deque[Future[list[Compared]]] = deque()
        tools_reader = Reader(reader.files)
        while state.scans < len(scans):
            changed += _Step(state, scans).take(reader, resting)
            state.scans += 1
            if changed and (state.scans == len(scans) or state.scans % _SCANS_AT_ONCE == 0):
                compared.append(beside.submit(compare_lists, changed, scans, tools_reader))
                changed = []
            while len(compared) > _BATCHES_AHEAD:
                record_changes(state, compared.popleft().result())
    resting.wake(list(resting.servers), state.scans - 1)
    for batch in compared:
        record_changes(state, batch.result())


class _Step:
    def __init__(self, state: State, scans: Sequence[Scan]) -> None:
        self.state, self.scans, self.place = state, scans, state.scans
        self.scan = scans[self.place]
        self.is_sample, self.is_quick = self.scan.is_sample, self.scan.depth == "quick"
        self.is_doubted = self.scan.status not in ("complete", "partial")

    def take(self, reader: Reader, resting: Resting) -> list[Changed]:
        rows, listings = reader.endpoints(self.scan), reader.listings(self.scan)
        outcomes, versions = reader.client_outcomes(self.scan), reader.client_versions(self.scan)
        self.state.client_versions.append(versions)
        news = {endpoint: row + outcomes.get(endpoint, "") for endpoint, row in rows.items()}
        resting.meet(self.place, (self.scan.method, self.is_doubted, versions), news, listings)
        seen = {endpoint: Seen(*decode(rows[endpoint])) for endpoint in sorted(rows.keys() - resting.servers.keys())}
        claims = [Claim(*decode(claim)) for endpoint, _, claim in listings if endpoint not in resting.servers]
        listed = identify(self.state, self.scan, claims, seen)
        for endpoint, row in seen.items():
            server = listed[endpoint][0]
            self._list(server, endpoint)
            self._place(server, endpoint)
            self._observe(server, row)
            self._observe_clients(server, endpoint, known_outcomes(outcomes.get(endpoint, "")))
        changed = note_tools(self.state, self.scans, reader, [(row, *listed[id_]) for id_, row in seen.items()])
        for endpoint, row in seen.items():
            resting.offer(listed[endpoint][0], row)
        if self.scan.status == "complete" and not self.is_sample:
            present = {server.id for server in (*resting.servers.values(), *(server for server, _ in listed.values()))}
            self._depart(present, listings, reader)
            self.state.has_census = True
        return changed

    def _tell(self, server: Server, topic: str, event: Event) -> None:
        server.unconfirmed[topic] = len(self.state.events)
        self.state.events.append(event)

    def _confirm(self, server: Server, topic: str, agrees: bool) -> None:
        if topic in server.unconfirmed:
            self.state.events[server.unconfirmed.pop(topic)].confirmed = agrees

    def _list(self, server: Server, endpoint: str) -> None:
        """An arrival that a sample shows waits for the next scan that is none."""
        self._confirm(server, _LISTING, bool(server.is_listed))
        if server.left is not None:
            was_dead = server.observed.get("access", ("",))[0] in _DEAD
            server.left, server.left_because, server.ended = None, None, server.ended if was_dead else None
        if server.is_listed is None and server.already_there:
            server.is_listed = True
        elif not server.is_listed and not self.is_sample:
            event = "arrived" if server.is_listed is None else "returned"
            self._tell(server, _LISTING, Event(self.place, server.id, endpoint, event))
            server.is_listed = True

    def _place(self, server: Server, endpoint: str) -> None:
        last = server.stays[-1] if server.stays else None
        if last:
            self._confirm(server, _MOVE, last.endpoint_id == endpoint)
        if last and last.endpoint_id != endpoint:
            self._tell(server, _MOVE, Event(self.place, server.id, endpoint, "moved", last.endpoint_id, endpoint))
        if last and (last.endpoint_id, last.last) == (endpoint, self.place - 1):
            last.last = self.place
        else:
            server.stays.append(Stay(endpoint, self.place, self.place))

    def _observations(self, row: Seen) -> Iterator[tuple[str, str | None]]:
        """In a suspect scan any failure may be our own."""
        if row.access == "open":
            yield "access", row.access
            yield "readiness", None if row.readiness == "unknown" else row.readiness
            yield "protocol_version", row.protocol_version
            yield "sdk_family", None if self.is_quick else row.sdk_family
            yield "instructions", row.instructions
            yield "prompts", row.prompts
        elif row.access != "not_probed" and not self.is_doubted:
            yield "access", row.access

    def _observe(self, server: Server, row: Seen) -> None:
        is_passing = row.access_reason in TRANSIENT_REASONS
        for column, value in self._observations(row):
            if value is None:
                continue
            before, then = server.observed.get(column, (value, self.place))
            server.observed[column] = value, self.place
            self._confirm(server, column, before == value)
            if before != value:
                event = Event(self.place, server.id, row.endpoint_id, column, before, value)
                event.method_changed = self.scans[then].method != self.scan.method
                self._tell(server, column, event)
            if column == "access" and value in _ANSWERS:
                server.last_answered, server.ended = self.place, None
            elif column == "access" and value in _DEAD and server.ended is None and not is_passing:
                server.ended = self.place
            elif column == "readiness" and value == "ready" and server.first_ready is None:
                server.first_ready = self.place

    def _observe_clients(self, server: Server, endpoint: str, outcomes: Mapping[str, str]) -> None:
        """Note each client with which it starts or stops working. Another way to fail is no event."""
        versions = self.state.client_versions
        for client, outcome in outcomes.items():
            before, then = server.clients.get(client, (outcome, self.place))
            server.clients[client] = outcome, self.place
            is_same = (before == _WORKS) == (outcome == _WORKS)
            if server.unconfirmed:
                self._confirm(server, CLIENT_EVENT + client, is_same)
            if not is_same:
                event = Event(self.place, server.id, endpoint, CLIENT_EVENT + client, before, outcome)
                is_new_version = versions[then].get(client) != versions[self.place].get(client)
                event.method_changed = is_new_version or self.scans[then].method != self.scan.method
                self._tell(server, event.event, event)

    def _depart(self, listed: set[str], listings: Sequence[Listing], reader: Reader) -> None:
        gone = [server for server in self.state.servers.values() if server.id not in listed]
        for server in gone:
            self._confirm(server, _LISTING, not server.is_listed)
        if not (gone := [server for server in gone if server.left is None]):
            return
        names = {server.name for server in gone if server.name is not None}
        statuses: dict[str | None, str] = dict(reader.rows(self.scan, "entries", "name, status", name=names))
        statuses |= {name: "active" for _, name, _ in listings if name in names}
        for server in gone:
            server.left, server.left_because = self.place, _reason(server, statuses, reader.has(self.scan, "entries"))
            server.ended = self.place if server.ended is None else server.ended
            if server.is_listed:
                event = Event(
                    self.place, server.id, server.stays[-1].endpoint_id, "departed", None, server.left_because
                )
                self._tell(server, _LISTING, event)
                server.is_listed = False


def _reason(server: Server, statuses: Mapping[str | None, str], knows_entries: bool) -> str | None:
    if server.name is None:
        return "delisted"
    status = statuses.get(server.name, "delisted" if knows_entries else None)
    return "no_remote" if status == "active" else status
