"""Skip the servers whose rows are the same as in the scan before, which most are, night after night."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from analysis.history.reading import EndpointRow, PackedListing
from analysis.history.state import Server


class UnchangedServers:
    """The servers that the steps skip. Their state is brought up to date when their rows change, or at the end."""

    def __init__(self) -> None:
        self.servers: dict[str, Server] = {}  # by endpoint
        self._rows: dict[str, str] = {}
        self._method: object = None

    def start_scan(
        self, index: int, method: object, endpoints: Mapping[str, str], listings: Sequence[PackedListing]
    ) -> None:
        """Stop skipping the servers whose rows differ in this scan, or all of them if its method does.

        One whose URL or entry is shared is never skipped, since the rows of others can move it.
        """
        shared_ids = _repeated(id_ for id_, _, _ in listings)
        shared_names = _repeated(name for _, name, _ in listings)
        rows = {
            id_: endpoints[id_] + claim
            for id_, name, claim in listings
            if id_ and id_ in endpoints and id_ not in shared_ids and name not in shared_names
        }
        changed = [id_ for id_ in self.servers if method != self._method or rows.get(id_) != self._rows[id_]]
        self.catch_up(changed, index - 1)
        self._rows = rows
        self._method = method

    def add_if_settled(self, server: Server, row: EndpointRow) -> None:
        """Skip a server from the next scan on, unless a change awaits confirmation or its tools have no hash."""
        is_unhashed = row.access == "open" and row.tool_count is not None and row.catalogue_hash is None
        is_settled = not (server.unconfirmed or server.tools_unconfirmed or is_unhashed)
        if row.endpoint_id in self._rows and server.is_listed and is_settled:
            self.servers[row.endpoint_id] = server

    def catch_up(self, endpoints: Iterable[str], last: int) -> None:
        """Stop skipping these servers, and note that what was last seen of them held up to the scan `last`."""
        for server in map(self.servers.pop, endpoints):
            since = server.stays[-1].last
            server.stays[-1].last = last
            if server.last_answered == since:
                server.last_answered = last
            if server.tool_lists and server.tool_lists[-1].scan == since:
                server.tool_lists = [replace(server.tool_lists[-1], scan=last)]


def _repeated(values: Iterable[str | None]) -> set[str]:
    return {value for value, times in Counter(values).items() if times > 1 and value}
