"""Find the head and body of one HTTP/1.1 reply in the bytes of a connection."""

from dataclasses import dataclass

import h11
import httptools

from checks.limits import MAX_BODY_BYTES


@dataclass(frozen=True, slots=True)
class Head:
    status: int
    headers: dict[str, str]  # names in lower case, repeats joined
    cookies: list[str]


class ReplyParser:
    """Parses with llhttp, which is fast. What that refuses goes to h11, which the Python SDK's client reads with."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.body: list[bytes] = []
        self.is_complete = False
        self.is_reusable = False  # its connection
        self.is_broken = False  # neither parser can read it
        self.error = ""  # llhttp's
        self._headers: dict[str, str] = {}
        self._cookies: list[str] = []
        self._fed = bytearray()  # for h11 to start from
        self._body_bytes = 0
        self._to_skip = 0  # of the body, which llhttp had read before h11 took over
        self._fallback: h11.Connection | None = None
        self._parser = httptools.HttpResponseParser(self)
        # These risks are a proxy's; we pass nothing on.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def discard(self) -> None:
        del self._parser  # it refers back to us, so both would otherwise wait for the collector

    def feed(self, data: bytes) -> None:
        if self._fallback:
            self._feed_fallback(self._fallback, data)
            return
        if len(self._fed) <= MAX_BODY_BYTES:
            self._fed += data
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.is_reusable = False
            if not self.is_complete:
                self.error = str(error)
                self._fall_back()
        if self.is_complete:
            self._fed.clear()

    def _fall_back(self) -> None:
        """Read the reply again from its start, with h11."""
        if not self._fed.startswith(b"HTTP/") or len(self._fed) > MAX_BODY_BYTES:
            self.is_broken = True
            return
        fallback = h11.Connection(h11.CLIENT)
        fallback.send(h11.Request(method="GET", target="/", headers=[("host", "-")]))
        fallback.send(h11.EndOfMessage())
        self._fallback = fallback
        self._headers = {}
        self._cookies = []
        self._to_skip = self._body_bytes
        self._feed_fallback(fallback, bytes(self._fed))

    def _feed_fallback(self, fallback: h11.Connection, data: bytes) -> None:
        fallback.receive_data(data)
        try:
            while not self.is_complete and (event := fallback.next_event()) is not h11.NEED_DATA:
                if isinstance(event, h11.Response) and self.head is None:
                    for name, value in event.headers:
                        self.on_header(name, value)
                    self.head = Head(event.status_code, self._headers, self._cookies)
                elif isinstance(event, h11.Data):
                    if new := bytes(event.data[self._to_skip :]):
                        self.body.append(new)
                    self._to_skip = max(0, self._to_skip - len(event.data))
                self.is_complete = isinstance(event, h11.EndOfMessage)
        except h11.RemoteProtocolError:
            self.is_broken = True

    # Called by llhttp

    def on_message_begin(self) -> None:
        self.is_reusable = False  # matters if bytes follow a complete reply

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        if self.head is None:
            name = raw_name.decode("latin-1").lower()
            value = raw_value.decode("latin-1").strip(" \t")
            if name == "set-cookie":
                self._cookies.append(value)
            elif self._headers.setdefault(name, value) != value:
                self._headers[name] += ", " + value

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if self.head is None and status >= 200:
            self.head = Head(status, self._headers, self._cookies)
        self._headers = {}
        self._cookies = []

    def on_body(self, data: bytes) -> None:
        if not self.is_complete:
            self.body.append(data)
            self._body_bytes += len(data)

    def on_message_complete(self) -> None:
        if self.head and not self.is_complete:
            self.is_complete = True
            self.is_reusable = self._parser.should_keep_alive()
