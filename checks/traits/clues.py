"""The parts of a visit that signs may read, each worked out once."""

import re
from collections.abc import Callable

from checks.access import openings
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange, Transport, result_of
from checks.parse.jsontext import Json, as_object, as_text
from checks.parse.url import parse_url
from checks.protocol import spec
from checks.util.cached import cached_property

_OPENING = frozenset({*openings.OPENING_PROBES, "get"})
_WORDING_LENGTH = 300
_TOOLS_READ = 20  # a stack marks every tool that it generates, so more would only cost time


class Clues:
    """The clues in one visit. It has only those that a scan and `check` both see, so that they name a server alike."""

    def __init__(self, seen: Observation) -> None:
        self.seen = seen
        self._marked: dict[object, list[Exchange]] = {}

    # Hosting

    @cached_property
    def own(self) -> list[Exchange]:
        """The opening exchanges with the endpoint itself, and none with a page or host that it only points to."""
        opening = [exchange for exchange in self.seen.transcript.exchanges if exchange.probe in _OPENING]
        served = self.seen.is_open and (self.stream or self.seen.modern_evidence or self.seen.handshake)
        if served:  # wherever a redirect led, this is the server
            return [exchange for exchange in opening if exchange.url == served.url]
        listed = self.seen.transcript.url
        return [
            exchange
            for exchange in opening
            if exchange.url == listed or _host_and_path(exchange.url) == _host_and_path(listed)
        ]

    @cached_property
    def host(self) -> str:
        """The host name, with a dot in front as `alias` has, so that each label starts with one."""
        return "." + _host_and_path(self.own[0].url if self.own else self.seen.transcript.url)[0]

    @cached_property
    def alias(self) -> str | None:
        """The name that the host is a DNS alias of."""
        peer = self.own[0].peer if self.own else None
        return "." + peer.canonical_name.lower().removesuffix(".") if peer and peer.canonical_name else None

    @cached_property
    def cues(self) -> set[str]:
        """The names of its headers and signatures, and the ends of its host names. They rule out most platforms."""
        ends = {last_labels(self.host), last_labels(self.alias or "")}
        return ends.union(self.signed, *[exchange.headers for exchange in self.own])

    @cached_property
    def signed(self) -> dict[str, Exchange]:
        """The first of `own` that bears each signature."""
        return {exchange.signature.name: exchange for exchange in reversed(self.own) if exchange.signature}

    # Wording

    @cached_property
    def refusals(self) -> list[tuple[Exchange, str]]:
        """Each error's message, or the start of a refusal that is no JSON-RPC."""
        probes = ["discover", "modern-list", "initialize"]
        if self.seen.is_modern:
            probes += ["method-mismatch", "unknown-method"]
        elif not self.stream and not any(e.code == spec.METHOD_NOT_FOUND for e in self.seen.all("discover")):
            probes.append("unknown-method")
        return [(exchange, _wording(exchange)) for exchange in self.seen.all(*probes) if exchange.result is None]

    def says(self, pattern: re.Pattern[str], *, plainly: bool = False) -> list[Exchange]:
        """The refusals that start so: JSON-RPC errors, or with `plainly` the others."""
        return [e for e, text in self.refusals if (e.error is None) == plainly and pattern.match(text)]

    # Shape

    @cached_property
    def stream(self) -> Exchange | None:
        """The GET that opened an HTTP+SSE session."""
        streams = self.seen.all("get") if self.seen.transport is Transport.HTTP_SSE else []
        return next((exchange for exchange in streams if exchange.reply.announced), None)

    def announces(self, part: str) -> list[Exchange]:
        """The HTTP+SSE stream, if the message URL that it announces has this part."""
        return [self.stream] if self.stream and part in (self.stream.reply.announced or "") else []

    @cached_property
    def envelope_order(self) -> list[str]:
        """The keys of the response to discover or `initialize`, in the order in which they came."""
        greeting = self.seen.greeting
        return list(as_object(greeting.response)) if greeting else []

    @cached_property
    def sorts_handshake(self) -> bool:
        """Whether the keys of the `initialize` result are in alphabetical order."""
        keys = [key for key in result_of(self.seen.handshake) if key != "_meta"]
        return len(keys) > 1 and keys == sorted(keys)

    @cached_property
    def sorts_tools(self) -> bool:
        """Whether the keys of the first tool are in alphabetical order."""
        keys = [key for tool in self.seen.tools[:1] for key in tool.definition if key != "_meta"]
        return "inputSchema" in keys and "name" in keys and keys == sorted(keys)

    def lists(self, is_marked: Callable[[Json], object]) -> list[Exchange]:
        """The pages that list a tool whose definition has the mark."""
        if is_marked not in self._marked:
            self._marked[is_marked] = [
                tool.page for tool in self.seen.tools[:_TOOLS_READ] if is_marked(tool.definition)
            ]
        return self._marked[is_marked]


def last_labels(host: str) -> str:
    """The last two labels of a host name."""
    return ".".join(host.split(".")[-2:])


def _wording(exchange: Exchange) -> str:
    if exchange.error is not None:
        return (as_text(exchange.error.get("message")) or "")[:_WORDING_LENGTH]
    return "" if exchange.accepted else exchange.body[:_WORDING_LENGTH].decode(errors="replace")


def _host_and_path(address: str) -> tuple[str, str]:
    """A URL's host and path. A redirect that only adds TLS or a slash still ends at the endpoint."""
    url = parse_url(address)
    return (url.host, url.path.rstrip("/")) if url else ("", "")
