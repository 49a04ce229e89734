"""Stacks that an ordinary probe is known to crash. A new one is one more record in FRAGILE."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from checks.access import openings
from checks.observation.transcript import Exchange, Transport
from checks.parse.jsontext import Json, as_object
from checks.protocol.revisions import R2024_11, R2025_03

_STORED_EVENT = re.compile(rb"^id: [0-9a-f-]{36}_[0-9]{13}_\w+$", re.M)


@dataclass(frozen=True)
class FragileStack:
    """Server software that some probes crash, and how to recognise it before they are sent."""

    name: str
    sign: Callable[[Sequence[Exchange]], bool]  # of a visit's exchanges so far; its docstring goes into the manual
    rules_out: frozenset[str]  # probes
    source: str
    linger_seconds: float = 0.0  # for which its HTTP+SSE stream is kept open after the visit


def _openings(exchanges: Sequence[Exchange]) -> list[Exchange]:
    """The opening exchanges over HTTP. A stdio process is the caller's own, and serves nobody else."""
    return [e for e in exchanges if e.probe in openings.OPENING_PROBES and e.via is not Transport.STDIO]


def _handshakes(exchanges: Sequence[Exchange]) -> list[Exchange]:
    return list(filter(openings.shows_handshake, _openings(exchanges)))


def _agreed(handshake: Exchange) -> object:
    return as_object(handshake.result).get("protocolVersion")


def _described(handshake: Exchange, part: str) -> Json:
    return as_object(as_object(handshake.result).get(part))


def _may_be_old_python(exchanges: Sequence[Exchange]) -> bool:
    """It agrees on 2024-11-05 or 2025-03-26, and declares an empty `experimental`."""
    opening_requests = _openings(exchanges)
    if any(map(openings.looks_modern, opening_requests)):
        return False
    if handshakes := _handshakes(exchanges):
        return any(
            _agreed(e) in (R2024_11, R2025_03) and _described(e, "capabilities").get("experimental") == {}
            for e in handshakes
        )
    # With no handshake the release is unknown: a session came with this SDK's refusal, or its answer was cut off.
    return any(
        as_object(e.response).get("id") == "server-error" or (e.accepted and e.response is None)
        for e in opening_requests
        if e.session
    )


def _may_be_old_mcp_proxy(exchanges: Sequence[Exchange]) -> bool:
    """It agrees on 2025-03-26, in an event whose id is a UUID, a time and a random word."""
    return any(_agreed(e) == R2025_03 and _STORED_EVENT.search(e.body[:200]) for e in _handshakes(exchanges))


def _may_be_mcp_handler(exchanges: Sequence[Exchange]) -> bool:
    """It has that package's default server name, and shows nothing modern."""
    names = [_described(e, "serverInfo").get("name") for e in _handshakes(exchanges)]
    return "mcp-typescript server on vercel" in names and not any(map(openings.looks_modern, _openings(exchanges)))


def _may_be_old_fastmcp(exchanges: Sequence[Exchange]) -> bool:
    """Over HTTP+SSE it agrees on 2024-11-05, and declares an empty `logging`."""
    return any(
        e.via is Transport.HTTP_SSE and _agreed(e) == R2024_11 and _described(e, "capabilities").get("logging") == {}
        for e in _handshakes(exchanges)
    )


FRAGILE = (
    # All sessions share one task group, so one exception makes it answer 500 to everyone until it is restarted.
    # On stdio the process ends, and takes a gateway before it along.
    FragileStack(
        "Python `mcp` before 1.10",
        sign=_may_be_old_python,
        rules_out=frozenset(
            {"discover", "unknown-method", "notify"}  # methods that it does not know
            | {"bad-log-level", "nameless-call", "bare-completion"}  # parameters that do not fit
            | {"delete", "after-delete"}
        ),
        source="https://github.com/modelcontextprotocol/python-sdk/issues/838, and seen on 1.8.0 to 1.9.4, and on "
        "1.6.0 behind supergateway",
    ),
    FragileStack(
        "npm `mcp-proxy` before 3.2, and `fastmcp` 1 on it",
        sign=_may_be_old_mcp_proxy,
        rules_out=frozenset({"bad-json"}),
        source="seen on 2.13.1, 2.14.3 and 3.0.3",
    ),
    FragileStack(
        "npm `mcp-handler` 1",
        sign=_may_be_mcp_handler,
        rules_out=frozenset({"bad-json"}),
        source="seen on 1.0.2 and 1.1.0 under Hono",
    ),
    # Its process ends if the stream closes before it has noticed the handshake, which it polls for.
    FragileStack(
        "npm `fastmcp` 1.20",
        sign=_may_be_old_fastmcp,
        rules_out=frozenset(),
        source="seen on 1.20.5",
        linger_seconds=0.25,
    ),
)
