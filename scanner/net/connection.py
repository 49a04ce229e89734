"""One HTTP/1.1 connection.

It uses h11, the engine under httpx, directly: a probe has to know which address was dialled, whether a
reused connection died before the first byte, and whose fault an error was.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import h11
import trio

from checks.transcript import Fault
from scanner.net.failure import Failure

MAX_HEAD_BYTES = 64 * 2**10
MAX_INTERIM_REPLIES = 10
_READ_BYTES = 64 * 2**10


@dataclass(frozen=True, slots=True)
class Head:
    status: int
    headers: dict[str, str]  # names in lower case, repeats joined
    cookies: list[str]


class Connection:
    def __init__(self, stream: trio.abc.Stream, origin: str) -> None:
        self.stream, self.origin = stream, origin
        self.has_replied = False  # any byte, to the current request
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD_BYTES)

    @property
    def is_finished(self) -> bool:
        """The reply's body has been read to its end."""
        return self._http.their_state not in (h11.SEND_RESPONSE, h11.SEND_BODY, h11.ERROR)

    def recycle(self) -> bool:
        """Make ready for another request, if the server allows one."""
        done = self._http.our_state is h11.DONE and self._http.their_state is h11.DONE
        if not done or self._http.trailing_data[0]:
            return False
        self._http.start_next_cycle()
        self.has_replied = False
        return True

    async def send(self, verb: str, target: str, headers: Mapping[str, str], body: bytes) -> None:
        fields = [(name.encode("ascii"), value.encode("latin-1")) for name, value in headers.items()]
        if body:
            fields.append((b"Content-Length", b"%d" % len(body)))
        wire = self._http.send(h11.Request(method=verb, target=target, headers=fields))
        if body:
            wire += self._http.send(h11.Data(data=body))
        self._http.send(h11.EndOfMessage())
        try:
            await self.stream.send_all(wire)
        except trio.BrokenResourceError as error:
            raise Failure(Fault.RESET, "the connection closed while we were sending") from error

    async def read_head(self) -> Head:
        interim = 0
        while not isinstance(event := self._next_event(), h11.Response):
            if event is h11.NEED_DATA:
                await self._receive()
            elif (interim := interim + 1) > MAX_INTERIM_REPLIES:
                raise Failure(Fault.NOT_HTTP, "the server sent interim replies without end")
        headers: dict[str, str] = {}
        cookies = []
        for raw_name, raw_value in event.headers:
            name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
            if name == "set-cookie":
                cookies.append(value)
            elif headers.setdefault(name, value) != value:
                headers[name] += ", " + value
        return Head(event.status_code, headers, cookies)

    async def read_some(self) -> bytes:
        """All of the body that has arrived, waiting only if none has. Empty at its end."""
        parts: list[bytes] = []
        while not self.is_finished:
            event = self._next_event()
            if isinstance(event, h11.Data):
                parts.append(event.data)
            elif event is h11.NEED_DATA:
                if parts:
                    break
                await self._receive()
        return b"".join(parts)

    async def close(self) -> None:
        await trio.aclose_forcefully(self.stream)

    async def _receive(self) -> None:
        try:
            data = await self.stream.receive_some(_READ_BYTES)
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise Failure(Fault.RESET, "the connection broke") from error
        if not data and not self.has_replied:
            raise Failure(Fault.RESET, "the connection closed without a reply")
        if not self.has_replied and not b"HTTP/".startswith(data[:5]):
            raise Failure(Fault.NOT_HTTP, "the reply is not HTTP")
        self.has_replied = True
        self._http.receive_data(bytes(data))

    def _next_event(self) -> object:
        in_head = self._http.their_state is h11.SEND_RESPONSE
        try:
            return self._http.next_event()
        except h11.RemoteProtocolError as error:
            if error.error_status_hint == 431:
                raise Failure(Fault.TOO_LARGE, "the headers are too large") from error
            if in_head and not self._http.trailing_data[1]:
                raise Failure(Fault.NOT_HTTP, "the reply's head is malformed") from error
            raise Failure(Fault.RESET, "the reply was cut short or badly framed") from error
