"""One HTTP/1.1 connection, with replies parsed by llhttp.

Probes do not go through httpx: they have to know which address was dialled, whether a reused connection
died before the first byte, and whose fault an error was. And the largest host waits for every microsecond
that is spent here.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import httptools
import trio

from checks.transcript import Fault
from scanner.net.failure import Failure

MAX_HEAD_BYTES = 64 * 2**10  # also of interim replies and trailers
_READ_BYTES = 64 * 2**10


@dataclass(frozen=True, slots=True)
class Head:
    status: int
    headers: dict[str, str]  # names in lower case, repeats joined
    cookies: list[str]


class _Reply:
    """What the parser has reported of one reply."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.body: list[bytes] = []
        self.is_complete = self.is_reusable = False
        self._headers: dict[str, str] = {}
        self._cookies: list[str] = []
        self.parser = httptools.HttpResponseParser(self)
        # These risks are a proxy's; we pass nothing on.
        self.parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def on_message_begin(self) -> None:
        self.is_reusable = False  # matters if bytes follow a complete reply

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        if self.head is None:
            name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1").strip(" \t")
            if name == "set-cookie":
                self._cookies.append(value)
            elif self._headers.setdefault(name, value) != value:
                self._headers[name] += ", " + value

    def on_headers_complete(self) -> None:
        status = self.parser.get_status_code()
        if self.head is None and status >= 200:
            self.head = Head(status, self._headers, self._cookies)
        self._headers, self._cookies = {}, []

    def on_body(self, data: bytes) -> None:
        if not self.is_complete:
            self.body.append(data)

    def on_message_complete(self) -> None:
        if self.head and not self.is_complete:
            self.is_complete, self.is_reusable = True, self.parser.should_keep_alive()


class Connection:
    def __init__(self, stream: trio.abc.Stream, origin: str) -> None:
        self.stream, self.origin = stream, origin
        self.has_replied = False  # with any byte, to the current request
        self._reply = _Reply()
        self._overhead = 0  # bytes since the last of the body

    @property
    def has_whole_reply(self) -> bool:
        return self._reply.is_complete

    @property
    def is_finished(self) -> bool:
        """The reply's body has been read to its end."""
        return self._reply.is_complete and not self._reply.body

    @property
    def is_reusable(self) -> bool:
        return self._reply.is_reusable

    async def send(self, verb: str, target: str, headers: Mapping[str, str], body: bytes) -> None:
        lines = [f"{verb} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        head = "\r\n".join([*lines, f"Content-Length: {len(body)}"] if body else lines)
        if not head.count("\n") == head.count("\r") == len(lines) - (not body):
            raise ValueError("a header holds a line break")
        self._reply.is_reusable = self.has_replied = False
        try:
            await self.stream.send_all(head.encode("latin-1") + b"\r\n\r\n" + body)
        except trio.BrokenResourceError as error:
            raise Failure(Fault.RESET, "the connection closed while we were sending") from error
        del self._reply.parser  # it refers back to the reply, which would otherwise wait for the collector
        self._reply, self._overhead = _Reply(), 0

    async def read_head(self) -> Head:
        while self._reply.head is None:
            await self._receive()
        return self._reply.head

    async def read_some(self) -> bytes:
        """All of the body that has arrived, waiting only if none has. Empty at its end."""
        reply = self._reply
        while not (reply.body or reply.is_complete):
            await self._receive()
        parts, reply.body = reply.body, []
        return b"".join(parts)

    async def close(self) -> None:
        await trio.aclose_forcefully(self.stream)

    async def _receive(self) -> None:
        reply = self._reply
        try:
            data = await self.stream.receive_some(_READ_BYTES)
        except (trio.BrokenResourceError, trio.ClosedResourceError) as error:
            raise Failure(Fault.RESET, "the connection broke") from error
        if not data:
            if reply.head is None or reply.head.headers.keys() & {"content-length", "transfer-encoding"}:
                raise Failure(Fault.RESET, "the connection closed without a whole reply")
            reply.is_complete = True  # a body with no stated length ends here
            return
        self.has_replied, in_head = True, reply.head is None
        try:
            reply.parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            reply.is_reusable = False
            if reply.head is None:
                raise Failure(Fault.NOT_HTTP, "the reply is not well-formed HTTP") from error
            if not (reply.is_complete or reply.body or in_head):  # otherwise the next read finds it again
                raise Failure(Fault.RESET, "the body is badly framed") from error
        self._overhead = 0 if reply.body else self._overhead + len(data)
        if self._overhead > MAX_HEAD_BYTES:
            raise Failure(Fault.TOO_LARGE, "the headers are too large")
