"""Read a reply's body within its limits, and know when to stop."""

import math
from collections import deque

import trio

from checks.limits import MAX_BODY_BYTES, MAX_PAGE_BYTES, MAX_STREAM_MESSAGES, MAX_VISIT_BYTES
from checks.observation.transcript import Fault, Until
from checks.parse.jsontext import NOT_JSON, parse_json
from checks.parse.rpc import is_response, parse_relayed
from checks.parse.sse import Event, EventParser, looks_like_events
from scanner.net.failure import Failure
from scanner.net.transport.connection import Connection
from scanner.net.transport.inflate import Inflater
from scanner.net.transport.reply_parser import Head

LINGER_SECONDS = 0.5  # for a stream to end after its answer, which saves the connection
MAX_EARLY_PARSES = 8  # of a body that has not ended


class Body:
    """A reply's decoded body so far. If it is a stream that stays open, `next_message` reads on."""

    def __init__(self, connection: Connection, head: Head) -> None:
        self.connection = connection
        self.data = bytearray()
        self.is_events = head.headers.get("content-type", "").lower().startswith("text/event-stream")
        self.left_open = False
        self.is_asking = False  # the server sent a request of its own, and may wait for our answer
        self._inflater = Inflater(head.headers.get("content-encoding", ""))
        self._is_released = False
        self.rewind()

    @property
    def is_multi_member(self) -> bool:
        return self._inflater.is_multi_member

    @property
    def is_markup(self) -> bool:
        return self.data[:64].lstrip().startswith(b"<")

    def rewind(self) -> None:
        """Make `next_message` start from the first event."""
        self.parser = EventParser()
        self._parsed = 0
        self._events: deque[Event] = deque()
        self._event_count = 0
        self._early_parses = 0

    async def read(self, until: Until, *, expects_answer: bool, may_be_asked: bool, linger: float) -> None:
        """Read as far as `until` asks. What has arrived stays in `data`, even if this is cancelled."""
        if self.is_events and until in (Until.HEAD, Until.HELD):
            return
        if self.connection.has_whole_reply:  # the usual case
            await self._read_more(MAX_BODY_BYTES)
            return
        with trio.CancelScope() as lingering:
            if self.is_events and not expects_answer and until is not Until.ENDPOINT:
                lingering.relative_deadline = linger
            while not self.connection.is_finished:
                await self._read_more(MAX_BODY_BYTES)
                if self.connection.is_finished or lingering.deadline < math.inf:
                    continue
                if self.is_markup and len(self.data) >= MAX_PAGE_BYTES:
                    return
                self.is_events = self.is_events or looks_like_events(bytes(self.data[:64]))
                events = self._new_events() if self.is_events else []
                if any(event.name == "endpoint" for event in events):
                    return
                if self._has_enough(events, until):
                    lingering.relative_deadline = linger
                elif may_be_asked and _has_request(events):
                    self.is_asking = True
                    return
        self.left_open = lingering.cancelled_caught and self.is_events

    def release(self) -> None:
        """Give up the connection, so that `close` leaves it open and nothing more is read."""
        self._is_released = True

    def close(self) -> None:
        if not self._is_released:
            self.connection.close()

    async def next_message(self) -> bytes:
        """The next message on a held stream."""
        while True:
            self._events += self._new_events()
            while self._events:
                event = self._events.popleft()
                if event.name != "endpoint" and event.data.strip():
                    return event.data
            if self._is_released or self.connection.is_finished:
                raise Failure(Fault.RESET, "the event stream ended")
            await self._read_more(MAX_VISIT_BYTES)

    def _has_enough(self, events: list[Event], until: Until) -> bool:
        """Whether what we wait for has come, although the body has not ended. `events` are the new ones."""
        # Some servers declare the length before compression. JSON and events show by themselves where they end.
        if self._inflater.is_at_an_end and not self.is_events and self.data[:64].lstrip()[:1] not in b"{[":
            return True
        if until is Until.QUIET and any(event.data.strip() for event in events):
            return True
        candidates = [event.data for event in events if event.data]
        # The blank line, or the body's end, may never come.
        if self.data[-8:].rstrip().endswith(b"}") and not events and self._early_parses < MAX_EARLY_PARSES:
            self._early_parses += 1
            if not self.is_events:
                return parse_json(bytes(self.data)).unreadable != NOT_JSON
            if unfinished := self.parser.pending():
                candidates.append(unfinished.data)
        reply = parse_relayed(candidates)
        return reply.unreadable is not None or any(map(is_response, reply.messages))

    def _new_events(self) -> list[Event]:
        events = self.parser.feed(bytes(self.data[self._parsed :]))
        self._parsed = len(self.data)
        self._event_count += len(events)
        if self.parser.overflowed or self._event_count > MAX_STREAM_MESSAGES:
            raise Failure(Fault.TOO_LARGE, "the stream has too many lines or events")
        return events

    async def _read_more(self, limit: int) -> None:
        chunk = await self.connection.read_some()
        if chunk:
            self.data += self._inflater.inflate(chunk, limit - len(self.data) + 1)
        if len(self.data) > limit:
            raise Failure(Fault.TOO_LARGE, f"the body is over {limit >> 20} MiB")


def _has_request(events: list[Event]) -> bool:
    """Whether these events, which hold no answer, hold a request from the server."""
    return any("id" in message for message in parse_relayed(event.data for event in events).messages)
