"""The event stream that answers one legacy POST, across the GETs that resume it."""

from collections.abc import Awaitable, Callable

import trio

from checks.limits import MAX_BODY_BYTES, MAX_RESUMPTIONS
from checks.observation.transcript import Fault
from checks.parse.sse import whole_events
from scanner.net.failure import Failure
from scanner.net.transport.body import Body

DEFAULT_RETRY_MS = 250
MAX_EVENT_ID_BYTES = 1_024


class AnswerStream:
    """Reads messages, and resumes the stream if it breaks off. `reopen` sends the GET for an event id."""

    def __init__(self, body: Body, reopen: Callable[[str], Awaitable[Body]]) -> None:
        body.rewind()
        self.resumptions = 0
        self._body = body
        self._reopen = reopen
        self._earlier = b""
        self._last_id = b""
        self._retry_ms = DEFAULT_RETRY_MS

    @property
    def data(self) -> bytes:
        """All its parts, as one stream."""
        return self._earlier + self._body.data

    async def next_message(self) -> bytes:
        while True:
            try:
                return await self._body.next_message()
            except Failure as failure:
                parser = self._body.parser
                if parser.last_id is not None:
                    self._last_id = parser.last_id
                if parser.retry_ms is not None:
                    self._retry_ms = parser.retry_ms
                if failure.fault is not Fault.RESET or not can_be_sent(self._last_id):
                    raise
            await self._resume()

    def close(self) -> None:
        self._body.close()

    async def _resume(self) -> None:
        self.close()
        if len(self.data) > MAX_BODY_BYTES:
            raise Failure(Fault.TOO_LARGE, "too much came before the answer")
        if self.resumptions == MAX_RESUMPTIONS:
            raise Failure(Fault.RESET, f"the stream ended without an answer, also when resumed {MAX_RESUMPTIONS} times")
        await trio.sleep(self._retry_ms / 1000)
        self.resumptions += 1
        body = await self._reopen(self._last_id.decode("latin-1"))
        self._earlier += whole_events(bytes(self._body.data))
        self._body = body


def can_be_sent(event_id: bytes | None) -> bool:
    """Whether an event id can go into a Last-Event-ID header."""
    if not event_id or len(event_id) > MAX_EVENT_ID_BYTES:
        return False
    return event_id.decode(errors="replace").isprintable()
