"""One HTTP/1.1 connection.

Probes do not go through httpx: they have to know which address was dialled, whether a reused connection
died before the first byte, and whose fault an error was. And the largest host waits for every microsecond
that is spent here.
"""

from collections.abc import Mapping

from checks.observation.transcript import Fault, Peer
from scanner.net.failure import Failure
from scanner.net.transport.reply_parser import Head, ReplyParser
from scanner.net.transport.sockets import TcpSocket, TlsSocket
from scanner.net.transport.tls import alert_in

MAX_HEAD_BYTES = 64 * 2**10  # also of interim replies and trailers


class Connection:
    """Sends one request at a time. Whatever goes wrong with it raises a Failure."""

    def __init__(self, socket: TcpSocket | TlsSocket, origin: str, peer: Peer | None = None) -> None:
        self._socket = socket
        self.origin = origin
        self.peer = peer
        self.dialled = 0.0  # when it was begun, on trio's clock
        self.has_replied = False  # with any byte, to the current request
        self._reply = ReplyParser()
        self._overhead = 0  # bytes since the last of the body

    @property
    def has_whole_reply(self) -> bool:
        return self._reply.is_complete

    @property
    def is_finished(self) -> bool:
        """Whether the reply's body has been read to its end."""
        return self._reply.is_complete and not self._reply.body

    @property
    def is_reusable(self) -> bool:
        return self._reply.is_reusable

    @property
    def deviation(self) -> str:
        """What is wrong with a reply that can be read all the same."""
        return "" if self._reply.is_broken else self._reply.error

    async def send(self, verb: str, target: str, headers: Mapping[str, str], body: bytes) -> None:
        lines = [f"{verb} {target} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        if body:
            lines.append(f"Content-Length: {len(body)}")
        head = "\r\n".join(lines)
        line_breaks = len(lines) - 1
        if head.count("\r") != line_breaks or head.count("\n") != line_breaks:
            raise ValueError("a header holds a line break")
        self._reply.is_reusable = False
        self.has_replied = False
        try:
            await self._socket.send(head.encode("latin-1") + b"\r\n\r\n" + body)
        except OSError as error:
            raise Failure(Fault.RESET, "the connection closed while we were sending") from error
        self._reply.discard()
        self._reply = ReplyParser()
        self._overhead = 0

    async def read_head(self) -> Head:
        while self._reply.head is None:
            await self._receive()
        return self._reply.head

    async def read_some(self) -> bytes:
        """All of the body that has arrived, waiting only if none has. Empty at its end."""
        reply = self._reply
        while not (reply.body or reply.is_complete):
            await self._receive()
        data = b"".join(reply.body)
        reply.body.clear()
        return data

    def close(self) -> None:
        self._socket.close()

    async def _receive(self) -> None:
        reply = self._reply
        if reply.is_broken and reply.head is None:
            raise Failure(Fault.NOT_HTTP, f"the reply is not well-formed HTTP: {reply.error}")
        if reply.is_broken:
            raise Failure(Fault.RESET, f"the body is badly framed: {reply.error}")
        try:
            data = await self._socket.receive()
        except OSError as error:
            raise alert_in(error) or Failure(Fault.RESET, "the connection broke") from error
        if not data:
            if reply.head is None or reply.head.headers.keys() & {"content-length", "transfer-encoding"}:
                raise Failure(Fault.RESET, "the connection closed without a whole reply")
            reply.is_complete = True  # a body with no stated length ends here
            return
        self.has_replied = True
        reply.feed(data)
        self._overhead = 0 if reply.body else self._overhead + len(data)
        if self._overhead > MAX_HEAD_BYTES:
            raise Failure(Fault.TOO_LARGE, "the headers are too large")
