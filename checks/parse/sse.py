"""Server-sent events, parsed incrementally from bytes."""

import codecs
import re
from dataclasses import dataclass

from checks.limits import MAX_STREAM_LINES

_BLANK_LINE = re.compile(rb"(?s).*(?:[\r\n]\r\n?|\n\n)")


@dataclass(frozen=True, slots=True)
class Event:
    name: str
    data: bytes
    id: bytes | None = None  # the last that the stream gave


class EventParser:
    """A parser that gives the same events however the bytes are split. Only CR, LF and CRLF end a line."""

    def __init__(self) -> None:
        self.last_id: bytes | None = None  # as of the last blank line
        self.retry_ms: int | None = None
        self._id: bytes | None = None
        self._partial = bytearray()
        self._after_cr = False
        self._lines = 0
        self._name = b""
        self._data: list[bytes] = []

    @property
    def overflowed(self) -> bool:
        return self._lines >= MAX_STREAM_LINES

    def feed(self, chunk: bytes) -> list[Event]:
        """Take the next bytes, and return the events that they complete."""
        if not chunk or self.overflowed:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        plain = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        *lines, rest = plain.split(b"\n", MAX_STREAM_LINES - self._lines)
        if lines and self._partial:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        events = [event for line in lines if (event := self._take(line))]
        if not self.overflowed:
            self._partial += rest
        return events

    def pending(self) -> Event | None:
        """The event that a closing blank line would deliver now."""
        field, value = self._split(bytes(self._partial))
        return self._event([*self._data, value] if field == b"data" else self._data)

    def _take(self, line: bytes) -> Event | None:
        field, value = self._split(line)
        self._lines += 1
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._name = value
        elif field == b"id" and b"\0" not in value:
            self._id = value
        elif field == b"retry" and value.isdigit():
            self.retry_ms = int(value) if len(value) < 10 else 10**9
        elif not line:
            self.last_id = self._id
            event = self._event(self._data)
            self._name = b""
            self._data = []
            return event
        return None

    def _split(self, line: bytes) -> tuple[bytes, bytes]:
        if not self._lines:
            line = line.removeprefix(codecs.BOM_UTF8)
        field, _, value = line.partition(b":")
        return field, value.removeprefix(b" ")

    def _event(self, data: list[bytes]) -> Event | None:
        return Event(self._name.decode(errors="replace") or "message", b"\n".join(data), self._id) if data else None


def whole_events(stream: bytes) -> bytes:
    """The stream up to its last blank line. A client discards an event that a break cut short."""
    whole = _BLANK_LINE.match(stream)
    return whole[0] if whole else b""


def looks_like_events(body: bytes) -> bool:
    start = body[:64].removeprefix(codecs.BOM_UTF8).lstrip()
    return start.startswith((b"event:", b"data:", b"id:", b"retry:", b":"))
