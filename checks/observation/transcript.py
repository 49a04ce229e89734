"""The record of a visit: what was asked, and what came back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from checks.access.intermediaries import Signature, recognise
from checks.parse.jsontext import Json, as_object, as_text, is_integer
from checks.parse.rpc import Reply, parse_body, parse_relayed
from checks.parse.url import Url, parse_url
from checks.util.cached import Caching, cached_property


class Depth(StrEnum):
    QUICK = "quick"
    CENSUS = "census"
    FULL = "full"


class Transport(StrEnum):
    STREAMABLE_HTTP = "streamable_http"
    HTTP_SSE = "http_sse"
    STDIO = "stdio"


class Fault(StrEnum):
    """Why an exchange did not end in a whole reply."""

    DNS = "dns"
    REFUSED = "refused"
    NO_ROUTE = "no_route"
    NO_IPV6 = "no_ipv6"
    TLS = "tls"
    CLIENT_CERTIFICATE = "client_certificate"
    PROXY_REFUSED = "proxy_refused"
    TIMEOUT = "timeout"
    RESET = "reset"
    NOT_HTTP = "not_http"
    TOO_LARGE = "too_large"
    UNDECODABLE = "undecodable"
    REDIRECT_LOOP = "redirect_loop"
    BAD_REDIRECT = "bad_redirect"
    ADDRESS_REFUSED = "address_refused"
    OPTED_OUT = "opted_out"
    EXITED = "exited"


class Until(StrEnum):
    """How long to read."""

    ANSWER = "answer"  # the response to this request, or the end of the body
    ENDPOINT = "endpoint"  # the HTTP+SSE announcement; the stream is then held
    HEAD = "head"  # an event stream is not read at all
    QUIET = "quiet"  # a moment, to see what the server says unprompted
    HELD = "held"  # an event stream is not read yet, but held for the next request


@dataclass(frozen=True)
class Request:
    """What the plan asks to have sent."""

    probe: str
    message: Json | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    verb: str = "POST"
    via: Transport = Transport.STREAMABLE_HTTP
    document_url: str | None = None  # a metadata document, in place of the endpoint
    malformed: bool = False  # the message is sent cut short
    until: Until = Until.ANSWER
    fresh: bool = False  # on a new connection, or to a new process
    anonymous: bool = False  # without the owner's credentials
    answers: Mapping[str, Json] = field(default_factory=dict)  # for the server's own requests, by method

    @property
    def is_modern(self) -> bool:
        """Whether it has a routing header or a version in `_meta`. A modern probe may lack one, but not both."""
        meta = as_object(as_object((self.message or {}).get("params")).get("_meta"))
        return "Mcp-Method" in self.headers or "io.modelcontextprotocol/protocolVersion" in meta


@dataclass(frozen=True, slots=True)
class Peer:
    """Where an exchange went, as far as it got."""

    addresses: tuple[str, ...] = ()  # all that the name resolved to
    canonical_name: str | None = None
    address: str | None = None  # the one connected to
    tls_version: str | None = None
    certificate_issuer: str | None = None
    certificate_expires: str | None = None  # UTC, ISO 8601


class RedirectHop(NamedTuple):
    status: int
    mended: bool  # we kept to our own scheme and port, and not to those of its Location


@dataclass(slots=True)
class Exchange(Caching):
    """One request and its reply. Session ids and cookies appear only as stand-ins.

    Change one only by `replace`, since what is read from it is cached. Freezing it would triple the cost of making it.
    """

    probe: str
    verb: str = "POST"
    url: str = ""  # after redirects
    via: Transport = Transport.STREAMABLE_HTTP
    sent_headers: Mapping[str, str] = field(default_factory=dict)
    sent: Json | None = None
    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)  # names in lower case
    body: bytes = b""  # of a resumed stream, all its parts
    relayed: tuple[bytes, ...] = ()  # what came meanwhile on a held stream or standard output
    fault: Fault | None = None
    detail: str = ""
    left_open: bool = False  # the stream went on after its answer
    redirects: tuple[str, ...] = ()
    downgraded: bool = False  # a redirect pointed from https to http
    requests: int = 1  # with redirects, a resend, resumptions and our answers to the server; 0 if nothing was sent
    elapsed_ms: float = 0.0
    peer: Peer | None = None  # of its last hop
    robots: bytes = b""  # the robots.txt of `url`, if that is why nothing was sent
    resumptions: int = 0  # GETs with Last-Event-ID
    http_deviations: tuple[str, ...] = ()  # why a strict parser refuses a reply that we could read
    redirect_hops: tuple[RedirectHop, ...] = ()  # one for each of `redirects`; none in older records
    multi_member: bool = False  # the compressed body is several members, one after another

    @cached_property
    def reply(self) -> Reply:
        return parse_relayed(self.relayed) if self.relayed else parse_body(self.body)

    @property
    def responses(self) -> list[Json]:
        found = self.reply.responses
        return [m for m in found if not is_late(m, self.request_id)] if self.relayed else found

    @cached_property
    def response(self) -> Json | None:
        """The response that answers the request. Servers garble ids, so a POST's only one counts with any id."""
        found = self.responses if self.body or self.relayed else []
        if len(found) > 1:
            found = [message for message in found if message.get("id") == self.request_id] or found
        return found[0] if found else None

    @cached_property
    def signature(self) -> Signature | None:
        """Who is known to send this reply, if it is not the MCP server's."""
        if self.status is None or self.response is not None:
            return None
        targets = [parse_url(url) for url in self.redirects]
        if 300 <= self.status < 400 and "location" in self.headers and (here := parse_url(self.url)):
            targets.append(here.follow(self.headers["location"]))
        is_content = self.status == 200 and (self.reply.document is not None or self.reply.is_stream)
        return recognise(self.status, self.headers, b"" if is_content else self.body, targets)

    @cached_property
    def result(self) -> Json | None:
        result = self.response.get("result") if self.response else None
        return result if isinstance(result, dict) else None

    @cached_property
    def error(self) -> Json | None:
        error = self.response.get("error") if self.response else None
        return error if isinstance(error, dict) and self.result is None else None

    @cached_property
    def code(self) -> int | None:
        code = self.error.get("code") if self.error else None
        return int(code) if is_integer(code) else None

    @property
    def error_data(self) -> Json:
        return as_object(as_object(self.error).get("data"))

    @cached_property
    def method(self) -> str | None:
        return as_text(self.sent.get("method")) if self.sent else None

    @property
    def params(self) -> Json:
        return as_object(self.sent.get("params")) if self.sent else {}

    @cached_property
    def sent_version(self) -> str | None:
        """The version in a modern request's `_meta`."""
        meta = self.params.get("_meta")
        return as_text(meta.get("io.modelcontextprotocol/protocolVersion")) if isinstance(meta, dict) else None

    @cached_property
    def request_id(self) -> Any:
        return self.sent.get("id") if self.sent else None

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].partition(",")[0].strip().lower()

    @property
    def session(self) -> str | None:
        return self.headers.get("mcp-session-id") or None

    @property
    def message_url(self) -> Url | None:
        """Where an HTTP+SSE stream says to POST, if it announced a usable URL."""
        base = parse_url(self.url)
        announced = self.reply.announced
        if base is None or not announced or re.search(r'[\s{}"<>]', announced):
            return None
        return base.join(announced)

    @property
    def accepted(self) -> bool:
        """Whether the status is 2xx. On stdio, which has none, whatever could be sent is accepted."""
        if self.status:
            return 200 <= self.status < 300
        return self.via is Transport.STDIO and not self.fault

    @property
    def summary(self) -> str:
        """The reply in a few words, such as "HTTP 400 and error -32020"."""
        parts = [f"HTTP {self.status}"] if self.status else []
        if self.result is not None:
            parts.append("a result")
        elif self.error is not None:
            parts.append("an error with no code" if self.code is None else f"error {self.code}")
        elif trouble := self.fault or self.reply.unreadable:
            parts.append(f"no answer ({trouble})")
        else:
            parts.append("no JSON-RPC response")
        return " and ".join(parts)


def result_of(exchange: Exchange | None) -> Json:
    """The exchange's result, or an empty object if there is no exchange or no result."""
    if exchange is None or exchange.result is None:
        return {}
    return exchange.result


def reply_bytes(exchange: Exchange) -> int:
    """The size of the reply as it was kept: its body, and what came on a shared channel."""
    return len(exchange.body) + sum(map(len, exchange.relayed))


def is_late(message: Json, current_id: Any) -> bool:
    """Whether a message on a shared channel answers an earlier request. Our ids count up from 1."""
    number = _number_in(message.get("id"))
    return number > 0 and (current_id is None or number < _number_in(current_id))


def _number_in(id_: Any) -> int:
    """The number in an id of ours, which may be a string. 0 for any other id."""
    if isinstance(id_, str):
        ours = re.fullmatch(r"mcp-rollcall-([0-9]{1,9})", id_)
        return int(ours[1]) if ours else 0
    return id_ if type(id_) is int else 0


@dataclass(frozen=True, slots=True)
class Transcript:
    """The exchanges of one visit, in order."""

    url: str  # or the command of a stdio server
    depth: Depth
    exchanges: tuple[Exchange, ...] = ()
    skipped: str | None = None  # an access reason that no exchange shows, such as host_gave_up
    withheld: Mapping[str, str] = field(default_factory=dict)  # probes that the server was spared, each with why
