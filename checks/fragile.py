"""Stacks that an ordinary probe is known to crash. A new one is one more record in FRAGILE."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from checks import hello
from checks.parse.jsontext import as_object
from checks.revisions import R2024_11, R2025_03
from checks.transcript import Exchange, Transport


@dataclass(frozen=True)
class FragileStack:
    name: str
    sign: Callable[[Sequence[Exchange]], bool]  # of a visit's exchanges so far; its docstring goes into the manual
    rules_out: frozenset[str]  # probes
    source: str


def _may_be_old_python(exchanges: Sequence[Exchange]) -> bool:
    """Over Streamable HTTP it agrees on 2024-11-05 or 2025-03-26, and declares an empty `experimental`."""
    openings = [e for e in exchanges if e.via is Transport.STREAMABLE_HTTP and e.probe in hello.OPENING_PROBES]
    if any(map(hello.looks_modern, openings)):
        return False
    if handshakes := [as_object(e.result) for e in openings if hello.shows_handshake(e)]:
        return any(
            result.get("protocolVersion") in (R2024_11, R2025_03)
            and as_object(result.get("capabilities")).get("experimental") == {}
            for result in handshakes
        )
    # With no handshake the release is unknown: a session came with this SDK's refusal, or its answer was cut off.
    return any(
        as_object(e.response).get("id") == "server-error" or (e.accepted and e.response is None)
        for e in openings
        if e.session
    )


FRAGILE = (
    # All sessions share one task group, so one exception makes it answer 500 to everyone until it is restarted.
    FragileStack(
        "Python `mcp` 1.8.0 to 1.9.4",
        sign=_may_be_old_python,
        rules_out=frozenset(
            {"discover", "unknown-method", "notify"}  # methods that it does not know
            | {"bad-log-level", "nameless-call", "bare-completion"}  # parameters that do not fit
            | {"delete", "after-delete"}
        ),
        source="https://github.com/modelcontextprotocol/python-sdk/issues/838",
    ),
)
