"""What happens to the demo's servers from scan to scan: moves, departures, outages and edits to their tools.

Each function draws from a seed made of the server's key, so a server has the same history in every run.
`step` is the number of scans before this one.
"""

import copy
import random
from collections.abc import Callable

from checks.parse.jsontext import Json

_LASTING_EVENTS = {"moved": 7, "deprecated": 3, "deleted": 1.5, "delisted": 1.5, "no_remote": 1.5, "dead": 4}
_ONE_SCAN_EVENTS = {"away": 4, "down": 3, "rolled_back": 5}
_EVENT_WEIGHTS = {None: 72} | _LASTING_EVENTS | _ONE_SCAN_EVENTS
_LAST_STEP_WITH_EVENTS = 3
_EDIT_CHANCE = 0.22  # for each server, before each scan
_RELEASE_CHANCE = 0.4  # that an edit comes with a new version
_MISTAKE_CHANCE = 0.16
# Properties that some clients refuse, each with the schema that it goes into.
_MISTAKES = (
    ("outputSchema", {"type": "string", "pattern": "^(?P<id>[0-9]+)$"}),
    ("inputSchema", {"type": "array"}),
)


def event_at(server: str, step: int) -> str | None:
    """The event that is in force for a server at a scan, if any."""
    rng = random.Random(f"fate of {server}")
    [event] = rng.choices(list(_EVENT_WEIGHTS), list(_EVENT_WEIGHTS.values()))
    happens_at = rng.randint(1, _LAST_STEP_WITH_EVENTS)
    if step == happens_at or (step > happens_at and event in _LASTING_EVENTS):
        return event
    return None


def version_at(server: str, step: int) -> str:
    """The version in a server's entry. Only some edits raise it."""
    releases = sum(rng.random() < _RELEASE_CHANCE for rng in _edits_so_far(server, step))
    return f"1.{releases}.0"


def edited_tools(tools: list[Json], server: str, step: int) -> list[Json]:
    """A server's first tools, after every edit up to this scan."""
    for rng in _edits_so_far(server, step):
        tools = copy.deepcopy(tools)
        rng.random()  # the draw that `version_at` uses
        [edit] = rng.choices(list(_EDIT_WEIGHTS), list(_EDIT_WEIGHTS.values()))
        edit(tools, rng.randint(2, 999))
    return tools


def add_mistake(tools: list[Json], server: str, step: int) -> None:
    """Give a few servers a tool that some clients refuse. It may come with a later scan, and may be mended."""
    rng = random.Random(f"mistake of {server}")
    if rng.random() >= _MISTAKE_CHANCE:
        return
    schema, mistake = rng.choice(_MISTAKES)
    appears_at = rng.choice((0, 0, 1, 2))
    mended_at = rng.choice((2, 3, 99, 99, 99))  # 99 stands for never
    if appears_at <= step < mended_at:
        tools[-1].setdefault(schema, {"type": "object"}).setdefault("properties", {})["ids"] = mistake


def _edits_so_far(server: str, step: int) -> list[random.Random]:
    """A source of random numbers for each edit that the server has had."""
    draws = (random.Random(f"edit {each} of {server}") for each in range(1, step + 1))
    return [rng for rng in draws if rng.random() < _EDIT_CHANCE]


def _change_number(tools: list[Json], number: int) -> None:
    tools[0]["description"] = tools[0]["description"].partition("Covers")[0] + f"Covers {number} sources."


def _add_parameter(tools: list[Json], number: int) -> None:
    tools[0]["inputSchema"]["properties"][f"option_{number}"] = {"type": "string"}


def _require_parameter(tools: list[Json], number: int) -> None:
    _add_parameter(tools, number)
    tools[0]["inputSchema"]["required"].append(f"option_{number}")


def _add_tool(tools: list[Json], number: int) -> None:
    tools.append(copy.deepcopy(tools[0]) | {"name": f"export_{len(tools)}_{number}"})


def _remove_tool(tools: list[Json], _: int) -> None:
    if len(tools) > 1:
        tools.pop()


def _annotate(tools: list[Json], _: int) -> None:
    tools[0].setdefault("annotations", {})["openWorldHint"] = False


_EDIT_WEIGHTS: dict[Callable[[list[Json], int], None], int] = {
    _change_number: 9,
    _add_parameter: 3,
    _require_parameter: 3,
    _add_tool: 3,
    _remove_tool: 2,
    _annotate: 1,
}
