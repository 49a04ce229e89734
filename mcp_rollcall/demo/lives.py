"""What befalls the demo's servers from scan to scan: moves, departures, outages and edits to their tools."""

import copy
import random
from collections.abc import Callable

from checks.parse.jsontext import Json

_FOR_GOOD = {"moved": 7, "deprecated": 3, "deleted": 1.5, "delisted": 1.5, "no_remote": 1.5, "dead": 4}
_FOR_ONE_SCAN = {"away": 4, "down": 3, "rolled_back": 5}
_FATES = {None: 72} | _FOR_GOOD | _FOR_ONE_SCAN
_LAST_TURN = 3
_EDITS_A_SCAN, _RELEASED = 0.22, 0.4
_MISTAKEN_SHARE = 0.16
# Properties that some clients refuse, each with the schema that it goes into.
_MISTAKES = (
    ("outputSchema", {"type": "string", "pattern": "^(?P<id>[0-9]+)$"}),
    ("inputSchema", {"type": "array"}),
)


def fate(server: str, step: int) -> str | None:
    """How things stand with it at a scan, counted from 0."""
    rng = random.Random(f"fate of {server}")
    (drawn,), turn = rng.choices(list(_FATES), list(_FATES.values())), rng.randint(1, _LAST_TURN)
    return drawn if step == turn or (step > turn and drawn in _FOR_GOOD) else None


def _edit_steps(server: str, step: int) -> list[random.Random]:
    draws = (random.Random(f"edit {each} of {server}") for each in range(1, step + 1))
    return [rng for rng in draws if rng.random() < _EDITS_A_SCAN]


def version(server: str, step: int) -> str:
    """Only some edits come with a release."""
    return f"1.{sum(rng.random() < _RELEASED for rng in _edit_steps(server, step))}.0"


def edited(tools: list[Json], server: str, step: int) -> list[Json]:
    for rng in _edit_steps(server, step):
        tools = copy.deepcopy(tools)
        rng.random()  # which decided on the release
        (edit,) = rng.choices(list(_EDITS), list(_EDITS.values()))
        edit(tools, rng.randint(2, 999))
    return tools


def add_mistake(tools: list[Json], server: str, step: int) -> None:
    """Give a few servers a tool that some clients refuse. It may come with a later scan, and may be mended."""
    rng = random.Random(f"mistake of {server}")
    if rng.random() >= _MISTAKEN_SHARE:
        return
    schema, mistake = rng.choice(_MISTAKES)
    if rng.choice((0, 0, 1, 2)) <= step < rng.choice((2, 3, 99, 99, 99)):
        tools[-1].setdefault(schema, {"type": "object"}).setdefault("properties", {})["ids"] = mistake


def _recount(tools: list[Json], number: int) -> None:
    tools[0]["description"] = tools[0]["description"].partition("Covers")[0] + f"Covers {number} sources."


def _add_parameter(tools: list[Json], number: int) -> None:
    tools[0]["inputSchema"]["properties"][f"option_{number}"] = {"type": "string"}


def _require_parameter(tools: list[Json], number: int) -> None:
    _add_parameter(tools, number)
    tools[0]["inputSchema"]["required"].append(f"option_{number}")


def _add_tool(tools: list[Json], number: int) -> None:
    tools.append(tools[0] | {"name": f"export_{len(tools)}_{number}"})


def _remove_tool(tools: list[Json], _: int) -> None:
    del tools[max(len(tools) - 1, 1) :]


def _annotate(tools: list[Json], _: int) -> None:
    tools[0].setdefault("annotations", {})["openWorldHint"] = False


_EDITS: dict[Callable[[list[Json], int], None], int] = {_recount: 9, _add_parameter: 3, _require_parameter: 3}
_EDITS |= {_add_tool: 3, _remove_tool: 2, _annotate: 1}
