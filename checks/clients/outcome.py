"""The outcome for one client with one server."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from checks.clients.causes import Cause
from checks.observation.transcript import Exchange


class ClientOutcome(StrEnum):
    """What happens when a client connects to a server and lists its tools.

    - `works`: the client connects, and gets every tool. No tool is called, so a call may still fail.
    - `loses_tools`: it connects, but refuses the list or drops tools from it.
    - `cannot_connect`: it fails or hangs before it has a session.
    - `unknown`: it would send something that we did not, or the list was not read.
    """

    WORKS = "works"
    LOSES_TOOLS = "loses_tools"
    CANNOT_CONNECT = "cannot_connect"
    UNKNOWN = "unknown"


class Obstacle(NamedTuple):
    """One thing that makes a client fail, or makes us doubt that it works."""

    cause: Cause
    exchange: Exchange | None = None
    detail: str = ""  # it may quote the server
    drops: int | None = None  # the place of the one tool that it costs; None if it costs them all
    source: str | None = None  # of a limit that is documented and not tested


class Compatibility(NamedTuple):
    outcome: ClientOutcome
    obstacle: Obstacle | None = None  # the one that decides
    tools_lost: int | None = None
    is_only_cause: bool | None = None  # of a failure


WORKS = Compatibility(ClientOutcome.WORKS, tools_lost=0)


def conclude(connecting: Sequence[Obstacle], listing: Sequence[Obstacle], tool_count: int | None) -> Compatibility:
    """The outcome of the first step that has obstacles. Within a step, a certain failure outweighs a doubt."""
    obstacles = connecting or listing
    if not obstacles:
        return WORKS
    failures = [obstacle for obstacle in obstacles if not obstacle.cause.is_doubt]
    if not failures:
        return Compatibility(ClientOutcome.UNKNOWN, obstacles[0])
    is_only_cause = len({obstacle.cause for obstacle in (*connecting, *listing)}) == 1
    outcome = ClientOutcome.CANNOT_CONNECT if connecting else ClientOutcome.LOSES_TOOLS
    for failure in failures:
        if failure.drops is None:
            return Compatibility(outcome, failure, tool_count, is_only_cause)
    return Compatibility(outcome, failures[0], len({failure.drops for failure in failures}), is_only_cause)
