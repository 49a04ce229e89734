"""A request as the client is given it, and all that came of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from checks.observation.transcript import Fault, Peer, RedirectHop, Until
from checks.parse.url import Url
from scanner.net.transport.body import Body


@dataclass(slots=True)
class Outgoing:
    """A request, and how far to read its reply."""

    url: Url
    verb: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    until: Until = Until.HEAD
    expects_answer: bool = False
    is_legacy: bool = False  # its stream may ask us something, or break off to be resumed
    body_with_new_id: Callable[[], bytes] | None = None
    fresh: bool = False  # it needs a new connection
    anonymous: bool = False  # it carries no credential or cookie
    is_document: bool = False  # not addressed to the MCP endpoint

    def renew_id(self) -> None:
        """Give it a new id before it is repeated, since the server may have seen the old one."""
        if self.body_with_new_id:
            self.body = self.body_with_new_id()


@dataclass(slots=True)
class Incoming:
    """The last reply to a request, and what happened on the way to it. It is filled in hop by hop."""

    url: Url
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    fault: Fault | None = None
    detail: str = ""
    left_open: bool = False
    redirects: list[str] = field(default_factory=list)
    redirect_hops: list[RedirectHop] = field(default_factory=list)
    downgraded: bool = False
    requests: int = 0
    seconds: float = 0.0  # spent on the server, without our own queues and link
    throttled: bool = False
    is_worth_repeating: bool = False  # a 503 that may be a rate limiter's; the host's gate holds the pause
    had_drawn_503: bool = False  # and this is its repeat
    held: Body | None = None  # a stream that the caller now has to close
    stream: Body | None = None  # of a legacy request, if it is events: it may have ended before its answer
    peer: Peer | None = None
    robots: bytes = b""
    deviations: list[str] = field(default_factory=list)
    resumptions: int = 0
    multi_member: bool = False

    def note_peer(self, peer: Peer) -> None:
        self.peer = peer

    def forget_reply(self) -> None:
        """Make room for the reply of the next hop."""
        self.status = None
        self.headers = {}
        self.body = b""
