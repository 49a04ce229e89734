"""How a tool's definition changed.

A new or changed `pattern`, `format`, conditional or remote `$ref` counts as breaking without further analysis, and
`oneOf` is read as `anyOf`. The order of keys and lists, icons and `_meta` are ignored.
"""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from checks.drift.budget import TooComplex
from checks.drift.normal_form import unordered_json
from checks.drift.renames import find_renames, letters_of
from checks.drift.schemas import Effect, compare
from checks.parse.jsontext import Json
from checks.util.text import shorten

MAX_DETAIL = 20_000  # characters: hundreds of differences, and still a cell that a spreadsheet can hold
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class Change(StrEnum):
    """The classes of change in a tool.

    - `added`, `removed`: the name is new or gone. A renamed tool is both. A list that was read in part proves no
      absence.
    - `breaking`: a valid call may no longer be valid, or a parameter is gone or renamed. Or an output field is gone,
      optional or of another type.
    - `additive`: a schema changed and nothing broke.
    - `annotations`: an annotation differs.
    - `wording`: a title, description or example differs.
    - `digits_only`: the wording differs only in numbers.
    - `unclassified`: a keyword of unknown effect differs, such as `default`; or the schemas are too large to compare;
      or a scan lacks the texts.
    """

    ADDED = "added"
    REMOVED = "removed"
    BREAKING = "breaking"
    ADDITIVE = "additive"
    ANNOTATIONS = "annotations"
    WORDING = "wording"
    DIGITS_ONLY = "digits_only"
    UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class ToolSnapshot:
    """The parts of a tool that are compared, as one scan saw them."""

    title: str | None = None
    description: str | None = None
    input_schema: Json | None = None
    output_schema: Json | None = None
    annotations: Json | None = None


Changes = dict[Change, str]  # each with the differences that show it

_BREAKS = {
    # Less is accepted, or a model is no longer told of a parameter.
    "input": (Effect.NARROWED, Effect.TYPE_LOST, Effect.LOST),
    # A field, or its type, can no longer be counted on.
    "output": (Effect.LOST, Effect.MADE_OPTIONAL, Effect.TYPE_GAINED),
}


def changes(old: ToolSnapshot, new: ToolSnapshot) -> Changes:
    """Each class of change between two definitions of a tool, with all the differences of that class."""
    found: dict[Change, list[str]] = defaultdict(list)
    texts = [
        ("title", [old.title or ""], [new.title or ""]),
        ("description", [old.description or ""], [new.description or ""]),
    ]
    for role, before, after in (
        ("input", old.input_schema, new.input_schema),
        ("output", old.output_schema, new.output_schema),
    ):
        if role == "output" and before is None and after is not None:
            found[Change.ADDITIVE].append("output: has a schema now")
            continue
        try:
            differences = compare(before or {}, after or {}, role)
        except TooComplex:
            found[Change.UNCLASSIFIED].append(f"{role}: too intricate to compare")
            continue
        # One edit can have two effects, as when a type is replaced. If either breaks, both are part of the break.
        broken = {each.path for each in differences if each.effect in _BREAKS[role]}
        for each in sorted(differences, key=lambda each: each.effect is not Effect.LOST):
            if each.effect is Effect.REWORDED:
                texts.append((each.path, *each.texts))
            elif each.path in broken:
                found[Change.BREAKING].append(f"{each.path}: {each.what}")
            else:
                change = Change.UNCLASSIFIED if each.effect is Effect.OTHER else Change.ADDITIVE
                found[change].append(f"{each.path}: {each.what}")
    of_schemas = {change: _joined(lines) for change, lines in found.items()}
    return of_schemas | annotation_changes(old.annotations or {}, new.annotations or {}) | _wording(texts)


def renamed_tools(gone: Mapping[str, ToolSnapshot], new: Mapping[str, ToolSnapshot]) -> dict[str, str]:
    """The new name of each tool that seems to have one: another spelling, or the same description."""
    return find_renames(gone, new, [letters_of, lambda _, tool: tool.description or None])


def annotation_changes(old: Json, new: Json) -> Changes:
    differing = [
        key for key in sorted(old.keys() | new.keys()) if unordered_json(old.get(key)) != unordered_json(new.get(key))
    ]
    return {Change.ANNOTATIONS: shorten(", ".join(differing), MAX_DETAIL)} if differing else {}


def _wording(texts: list[tuple[str, list[str], list[str]]]) -> Changes:
    """The change of wording among these texts, each given as its place, its old words and its new ones."""

    def without_numbers(words: Iterable[str]) -> list[str]:
        return sorted(_NUMBER.sub("0", word) for word in words)

    edited = [(where, old, new) for where, old, new in texts if old != new]
    if not edited:
        return {}
    distinct = {(tuple(old), tuple(new)) for _, old, new in edited}  # references repeat a text in many places
    is_reworded = any(without_numbers(old) != without_numbers(new) for old, new in distinct)
    return {Change.WORDING if is_reworded else Change.DIGITS_ONLY: _joined(where for where, _, _ in edited)}


def _joined(lines: Iterable[str]) -> str:
    """The distinct lines as one text. Past `MAX_DETAIL` characters, the rest are only counted."""
    distinct = [shorten(line, MAX_DETAIL) for line in dict.fromkeys(lines)]
    fitting = max(1, bisect(list(accumulate(len(line) + 2 for line in distinct)), MAX_DETAIL))
    if fitting < len(distinct):
        distinct[fitting:] = [f"and {len(distinct) - fitting} more"]
    return "; ".join(distinct)
