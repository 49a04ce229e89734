"""How a tool's definition changed. Key order and list order are no change."""

import re
from dataclasses import dataclass
from enum import StrEnum

from checks.drift.schemas import Effect, compare
from checks.drift.shapes import TooIntricate, canonical
from checks.parse.jsontext import Json

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class Change(StrEnum):
    ADDED = "added"
    REMOVED = "removed"
    BREAKING = "breaking"
    ADDITIVE = "additive"
    ANNOTATIONS = "annotations"
    WORDING = "wording"
    DIGITS_ONLY = "digits_only"
    UNCLASSIFIED = "unclassified"


@dataclass(frozen=True)
class Definition:
    title: str | None = None
    description: str | None = None
    input_schema: Json | None = None
    output_schema: Json | None = None
    annotations: Json | None = None


Changes = dict[Change, str]  # each with the first place that shows it

_BREAKS = {
    # Less is accepted, or a model is no longer told of a parameter.
    "input": (Effect.NARROWED, Effect.TYPE_LOST, Effect.LOST),
    # A field, or its type, can no longer be counted on.
    "output": (Effect.LOST, Effect.MADE_OPTIONAL, Effect.TYPE_GAINED),
}


def changes(old: Definition, new: Definition) -> Changes:
    found: Changes = {}
    texts = [("title", [old.title or ""], [new.title or ""])]
    texts.append(("description", [old.description or ""], [new.description or ""]))
    for role, before, after in (
        ("input", old.input_schema, new.input_schema),
        ("output", old.output_schema, new.output_schema),
    ):
        if role == "output" and before is None and after is not None:
            found.setdefault(Change.ADDITIVE, "output: has a schema now")
            continue
        try:
            differences = compare(before or {}, after or {}, role)
        except TooIntricate:
            found.setdefault(Change.UNCLASSIFIED, f"{role}: too intricate to compare")
            continue
        # One edit can have two effects, as when a type is replaced. If either breaks, the other adds nothing.
        broken = {each.path for each in differences if each.effect in _BREAKS[role]}
        for each in differences:
            if each.effect is Effect.REWORDED:
                texts.append((each.path, *each.texts))
            elif each.effect in _BREAKS[role]:
                found.setdefault(Change.BREAKING, f"{each.path}: {each.what}")
            elif each.path not in broken:
                change = Change.UNCLASSIFIED if each.effect is Effect.OTHER else Change.ADDITIVE
                found.setdefault(change, f"{each.path}: {each.what}")
    return found | annotation_changes(old.annotations or {}, new.annotations or {}) | _wording(texts)


def annotation_changes(old: Json, new: Json) -> Changes:
    differing = [key for key in sorted(old.keys() | new.keys()) if canonical(old.get(key)) != canonical(new.get(key))]
    return {Change.ANNOTATIONS: ", ".join(differing)} if differing else {}


def _wording(texts: list[tuple[str, list[str], list[str]]]) -> Changes:
    def without_numbers(words: list[str]) -> list[str]:
        return sorted(_NUMBER.sub("0", word) for word in words)

    edited = [(where, without_numbers(old) != without_numbers(new)) for where, old, new in texts if old != new]
    if reworded := [where for where, is_reworded in edited if is_reworded]:
        return {Change.WORDING: reworded[0]}
    return {Change.DIGITS_ONLY: edited[0][0]} if edited else {}
