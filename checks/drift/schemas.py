"""Where two JSON Schemas differ, and whether each difference accepts less or more."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from checks.drift.shapes import ANY, Reader, Shape, TooIntricate, canonical, covers
from checks.parse.jsontext import Json, as_object

# A sign of 1 marks a lower bound.
_SIZES = {"Length": "string", "Items": "array", "Properties": "object"}
_LIMITS = {f"{end}{what}": (kind, sign) for what, kind in _SIZES.items() for end, sign in (("min", 1), ("max", -1))}
_RANGE = {"minimum": ("exclusiveMinimum", 1), "maximum": ("exclusiveMaximum", -1)}
# Their effect is not worked out: a new or another one may refuse a value, and one that is gone refuses none.
_CONSTRAINTS = frozenset(
    """pattern format uniqueItems not if then else dependentRequired dependentSchemas dependencies propertyNames
    patternProperties contains minContains maxContains prefixItems additionalItems unevaluatedItems $ref
    $dynamicRef""".split()
)
_CLOSERS = ("additionalProperties", "unevaluatedProperties")
_WORKED_OUT = frozenset({*_LIMITS, *_RANGE, *(key for key, _ in _RANGE.values()), *_CLOSERS, "items", "multipleOf"})


class Effect(Enum):
    NARROWED = auto()
    WIDENED = auto()
    TYPE_LOST = auto()
    TYPE_GAINED = auto()
    LOST = auto()  # a property
    MADE_OPTIONAL = auto()
    REWORDED = auto()
    OTHER = auto()  # such as another default: what it does to a caller is not known


@dataclass(frozen=True)
class Difference:
    effect: Effect
    path: str
    what: str
    texts: tuple[list[str], list[str]] = ([], [])


def compare(old: Json, new: Json, name: str) -> list[Difference]:
    try:
        if json.dumps(old) == json.dumps(new):
            return []
        comparison = _Comparison(old, new)
        found = list(comparison.nodes(old, new, name, 0))
        for key in ("$defs", "definitions"):  # one that nothing refers to constrains nothing, but a model reads it
            were, are = as_object(old.get(key)), as_object(new.get(key))
            for each in sorted(were.keys() & are.keys()):
                differences = comparison.nodes(were[each], are[each], f"{name}.{key}.{each}", 1)
                found += [difference for difference in differences if difference.effect is Effect.REWORDED]
        return found
    except (TooIntricate, RecursionError, OverflowError, ValueError):
        try:
            if canonical(old) == canonical(new):
                return []
        except RecursionError:
            pass
        raise TooIntricate from None


class _Comparison:
    def __init__(self, old: Json, new: Json) -> None:
        self._old, self._new = Reader(old), Reader(new)
        self._met: dict[tuple[int, int], tuple[Any, Any, list[Difference]]] = {}  # holding a node keeps its id its own

    def nodes(self, old: Any, new: Any, path: str, depth: int) -> list[Difference]:
        """A pair that is met again within itself, by a reference, has nothing more to add."""
        if (key := (id(old), id(new))) not in self._met:
            self._met[key] = old, new, []
            found = list(self._choices(old, new, path, depth))
            self._old.spend(depth, len(found))
            self._met[key] = old, new, found
        return self._met[key][2]

    def _choices(self, old: Any, new: Any, path: str, depth: int) -> Iterator[Difference]:
        """Each shape that was accepted is set against the one that now fits it best."""
        self._old.spend(depth)
        is_object = not depth and all(root.get("type", "object") == "object" for root in (old, new))
        start = "object" if is_object else ANY  # a root that names no type is one all the same
        (before, old_words), (after, new_words) = self._old.read(old, start), self._new.read(new, start)
        if old_words != new_words and before and after:
            yield Difference(Effect.REWORDED, path, "reworded", (old_words, new_words))
        used = set()
        for shape in before:
            self._old.spend(depth, len(after))
            fits = {
                place: list(self._shapes(shape, other, path, depth))
                for place, other in enumerate(after)
                if covers(other.type, shape.type)
            }
            if not fits:
                yield Difference(
                    Effect.TYPE_LOST, path, f"no longer {'of any type' if shape.type == ANY else shape.type}"
                )
                continue
            best = min(fits, key=lambda place: (_harm(fits[place]), len(fits[place]), place in used))
            used.add(best)
            yield from fits[best]
        for place, shape in enumerate(after):
            rivals = [other for other in before if covers(other.type, shape.type)]
            if not rivals:
                yield Difference(
                    Effect.TYPE_GAINED, path, f"may now be {'anything' if shape.type == ANY else shape.type}"
                )
            elif place not in used and 0 < _count(before, shape.type) < _count(after, shape.type):
                yield Difference(Effect.WIDENED, path, "has another form")

    def _shapes(self, old: Shape, new: Shape, path: str, depth: int) -> Iterator[Difference]:
        self._old.spend(depth, sum(len(each.properties) + len(each.values or ()) // 10 for each in (old, new)))

        def differs(narrowed: object, widened: object, what: str) -> list[Difference]:
            effect = Effect.NARROWED if narrowed else Effect.WIDENED
            return [Difference(effect, path, f"{what} allows {'less' if narrowed else 'more'}")] * bool(
                narrowed or widened
            )

        if new.values is not None:
            is_finite = old.values is not None or old.type in ("boolean", "null")
            had = old.values or {"boolean": {"true", "false"}}.get(old.type, {"null"})
            yield from differs(not is_finite or had - new.values, is_finite and new.values - had, "enum")
        elif old.values is not None:
            yield from differs(False, True, "enum")
        for keyword, before, after in _bounds(old, new):
            yield from differs(after > before, after < before, keyword)
        steps = [_numbers(shape, "multipleOf") for shape in (old, new)]
        lost, gained = (any(not any(_divides(b, a) for a in one) for b in other) for one, other in (steps, steps[::-1]))
        yield from differs(lost, gained, "multipleOf")
        for keyword in sorted((old.keywords.keys() | new.keywords.keys()) - _WORKED_OUT):
            were, are = (_stated(shape, keyword) for shape in (old, new))
            if keyword in _CONSTRAINTS:
                yield from differs(are - were, were - are, keyword)
            elif were != are:
                yield Difference(Effect.OTHER, path, f"{keyword} changed")
        if covers(old.type, "array") and ("items" in old.keywords or "items" in new.keywords):
            items = [_all_of(shape, "items") for shape in (old, new)]
            if not any(isinstance(each, list) for each in items):
                yield from self.nodes(items[0], items[1], f"{path}[]", depth + 1)
            elif canonical(items[0], "items") != canonical(
                items[1], "items"
            ):  # a tuple, as drafts before 2020-12 wrote one
                yield from differs(items[1] is not True, True, "items")
        if covers(old.type, "object"):
            yield from self._properties(old, new, path, depth)

    def _properties(self, old: Shape, new: Shape, path: str, depth: int) -> Iterator[Difference]:
        others = [_all_of(shape, *_CLOSERS) for shape in (old, new)]
        for name in sorted(old.properties.keys() | new.properties.keys() | old.required | new.required):
            at = f"{path}.{name}"
            if name in new.required - old.required:
                yield Difference(Effect.NARROWED, at, "is now required")
            if name in old.properties and name in new.properties:
                yield from self.nodes(old.properties[name], new.properties[name], at, depth + 1)
            elif name in new.properties:
                yield Difference(Effect.WIDENED, at, "is new")
            elif name in old.properties:
                yield Difference(Effect.LOST, at, "is gone")
                if _harm(self.nodes(old.properties[name], others[1], at, depth + 1)):
                    yield Difference(Effect.NARROWED, at, "is no longer accepted")
            if name in old.required - new.required:
                yield Difference(Effect.MADE_OPTIONAL, at, "is no longer required")
        if others[0] is not False and others[1] is False:
            yield Difference(Effect.NARROWED, path, "is closed to other properties")
        elif others[0] is False and others[1] is not False:
            yield Difference(Effect.WIDENED, path, "is open to other properties")
        elif any(isinstance(each, dict) for each in others):
            yield from self.nodes(others[0], others[1], f"{path}.*", depth + 1)


def _count(shapes: list[Shape], kind: str) -> int:
    return sum(shape.type == kind for shape in shapes)


def _harm(differences: list[Difference]) -> int:
    return sum(each.effect in (Effect.NARROWED, Effect.TYPE_LOST) for each in differences)


def _all_of(shape: Shape, *keywords: str) -> Any:
    schemas = [schema for keyword in keywords for schema in shape.keywords.get(keyword, [])]
    return True if not schemas else schemas[0] if len(schemas) == 1 else {"allOf": schemas}


def _stated(shape: Shape, keyword: str) -> set[str]:
    values = shape.keywords.get(keyword, [])
    return {canonical(value, keyword) for value in values if not (keyword == "uniqueItems" and value is False)}


def _numbers(shape: Shape, keyword: str) -> list[float]:
    values = shape.keywords.get(keyword, [])
    return [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]


def _divides(step: float, number: float) -> bool:
    return step == number or (step > 0 and math.isclose(number / step, round(number / step)))


def _bounds(old: Shape, new: Shape) -> Iterator[tuple[str, tuple[float, bool], tuple[float, bool]]]:
    """Each as a pair that is the greater, the less it allows."""
    for keyword, (kind, sign) in _LIMITS.items():
        if covers(old.type, kind):
            none = 0 if sign > 0 else -math.inf
            before, after = (max([none, *(sign * n for n in _numbers(shape, keyword))]) for shape in (old, new))
            yield keyword, (before, False), (after, False)
    if old.type in (ANY, "number", "integer"):
        for keyword in _RANGE:
            yield keyword, _end(old, keyword, old.type), _end(new, keyword, old.type)


def _end(shape: Shape, keyword: str, kind: str) -> tuple[float, bool]:
    exclusive, sign = _RANGE[keyword]
    is_exclusive = any(flag is True for flag in shape.keywords.get(exclusive, []))  # as draft 4 says it
    ends = [(sign * n, is_exclusive) for n in _numbers(shape, keyword)]
    ends += [(sign * n, True) for n in _numbers(shape, exclusive)]
    end, is_open = max(ends, default=(-math.inf, False))
    if kind == "integer" and math.isfinite(end):
        return math.floor(end) + 1 if is_open else math.ceil(end), False
    return end, is_open
