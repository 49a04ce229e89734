"""Most servers are the same night after night. They rest, and cost a step nothing until their rows change."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

from msgspec.structs import replace

from analysis.history.reading import Listing, Seen
from analysis.history.state import Server


class Resting:
    def __init__(self) -> None:
        self.servers: dict[str, Server] = {}  # by endpoint
        self._rows: dict[str, str] = {}
        self._way: object = None

    def meet(self, place: int, way: object, endpoints: Mapping[str, str], listings: Sequence[Listing]) -> None:
        """Wake those of whom this scan has news. One whose URL or entry is shared never rests: others can move it."""
        ids, names = (_repeated(map(itemgetter(field), listings)) for field in (0, 1))
        rows = {
            id_: endpoints[id_] + claim
            for id_, name, claim in listings
            if id_ and id_ in endpoints and id_ not in ids and name not in names
        }
        before, is_alike = self._rows, way == self._way
        self.wake([id_ for id_ in self.servers if not is_alike or rows.get(id_) != before[id_]], place - 1)
        self._rows, self._way = rows, way

    def offer(self, server: Server, row: Seen) -> None:
        """After its step. A list of tools with no hash must be read again each time."""
        is_unhashed = row.access == "open" and row.tool_count is not None and row.catalogue_hash is None
        is_settled = not (server.unconfirmed or server.tools_unconfirmed or is_unhashed)
        if row.endpoint_id in self._rows and server.is_listed and is_settled:
            self.servers[row.endpoint_id] = server

    def wake(self, endpoints: Iterable[str], last: int) -> None:
        """What held when they came to rest, held up to the scan `last`."""
        for server in map(self.servers.pop, endpoints):
            since, server.stays[-1].last = server.stays[-1].last, last
            if server.last_answered == since:
                server.last_answered = last
            if server.tool_lists and server.tool_lists[-1].scan == since:
                server.tool_lists = [replace(server.tool_lists[-1], scan=last)]


def _repeated(values: Iterable[str | None]) -> set[str]:
    return {value for value, times in Counter(values).items() if times > 1 and value}
