"""Where two JSON Schemas differ, and whether each difference accepts less or more."""

import json
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain
from typing import Any

from checks.drift.budget import CHARACTERS_PER_STEP, Budget, TooComplex
from checks.drift.normal_form import ANY, Normalizer, Variant, budgeted_json, covers, unordered_json
from checks.drift.numeric_bounds import BOUND_KEYWORDS, bounds, divides, in_words, numbers
from checks.drift.renames import MatchKey, find_renames, letters_of
from checks.parse.jsontext import Json, as_object, as_text

# In proportion to the time that each takes.
_STEPS_PER_DIFFERENCE = 2
_STEPS_PER_PAIR = 4
_STEPS_FOR_BOUNDS = 20

_ALL_VALUES = {"boolean": frozenset({"true", "false"}), "null": frozenset({"null"})}
# Their effect is not worked out: a new or another one may refuse a value, and one that is gone refuses none.
_CONSTRAINTS = frozenset(
    """pattern format uniqueItems not if then else dependentRequired dependentSchemas dependencies propertyNames
    patternProperties contains minContains maxContains prefixItems additionalItems unevaluatedItems $ref
    $dynamicRef""".split()
)
_OTHER_PROPERTIES = ("additionalProperties", "unevaluatedProperties")
_WORKED_OUT = frozenset({*BOUND_KEYWORDS, *_OTHER_PROPERTIES, "items", "multipleOf"})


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

    @property
    def size(self) -> int:
        """How many characters it holds besides its path."""
        return len(self.what) + sum(len(text) + CHARACTERS_PER_STEP for side in self.texts for text in side)


def compare(old: Json, new: Json, name: str) -> list[Difference]:
    """Every difference, with paths that begin with `name`. It raises `TooComplex` once its budget is spent."""
    try:
        texts = json.dumps(old), json.dumps(new)
        if texts[0] == texts[1]:
            return []
        return _Comparison(old, new, Budget(sum(map(len, texts)))).differences(name)
    except (TooComplex, RecursionError, OverflowError, ValueError):
        try:
            if unordered_json(old) == unordered_json(new):
                return []
        except RecursionError:
            pass
        raise TooComplex from None


class _Comparison:
    """One comparison of two schemas.

    Its methods give paths that start at the nodes they compare, so a pair is compared once wherever it is used.
    """

    def __init__(self, old: Json, new: Json, budget: Budget) -> None:
        self._roots = (old, new)
        self._budget = budget
        self._old = Normalizer(old, budget)
        self._new = Normalizer(new, budget)
        # By the ids of two nodes. It holds the nodes too, so that Python cannot reuse their ids.
        self._compared: dict[tuple[int, int], tuple[Any, Any, list[Difference]]] = {}

    def differences(self, name: str) -> list[Difference]:
        old, new = self._roots
        found = self._nodes(old, new, name, 0)
        reworded = {text for difference in found for text in (*difference.texts[0], *difference.texts[1])}
        for key in ("$defs", "definitions"):  # one that nothing refers to constrains nothing, but a model reads it
            were = as_object(old.get(key))
            are = as_object(new.get(key))
            for each in sorted(were.keys() & are.keys()):
                for difference in self._nodes(were[each], are[each], f"{name}.{key}.{each}", 1):
                    edited = set(difference.texts[0]) ^ set(difference.texts[1])
                    if difference.effect is Effect.REWORDED and not edited <= reworded:
                        found.append(difference)
        return found

    def _nodes(self, old: Any, new: Any, path: str, depth: int) -> list[Difference]:
        """The differences of two nodes at `path`. A pair that is met again within itself has nothing more to add."""
        if depth:
            old = self._old.followed(old)
            new = self._new.followed(new)
        key = (id(old), id(new))
        if key not in self._compared:
            self._compared[key] = old, new, []
            self._compared[key] = old, new, list(self._choices(old, new, depth))
        found = self._compared[key][2]
        self._budget.spend(1 + sum(_STEPS_PER_DIFFERENCE + each.size // CHARACTERS_PER_STEP for each in found))
        return [
            Difference(each.effect, self._budget.spend_on(path + each.path), each.what, each.texts) for each in found
        ]

    def _choices(self, old: Any, new: Any, depth: int) -> Iterator[Difference]:
        """Compare each variant that was accepted with the one that now fits it best."""
        self._budget.spend(1, depth)
        is_object = not depth and all(root.get("type", "object") == "object" for root in (old, new))
        start = "object" if is_object else ANY  # a root that names no type is one all the same
        before, old_words = self._old.read(old, start)
        after, new_words = self._new.read(new, start)
        if old_words != new_words and before and after:
            yield Difference(Effect.REWORDED, "", "reworded", (old_words, new_words))
        used: set[int] = set()
        expected = 0  # most unions keep their order, so the search begins after the last fit
        for variant in before:
            fits = {}
            for place in chain(range(expected, len(after)), range(expected)):
                self._budget.spend(1)
                if covers(after[place].type, variant.type):
                    fits[place] = list(self._variants(variant, after[place], depth))
                    if not fits[place]:
                        break
            if not fits:
                yield Difference(
                    Effect.TYPE_LOST, "", f"no longer {'of any type' if variant.type == ANY else variant.type}"
                )
                continue
            best = min(fits, key=lambda place: (_count_narrowings(fits[place]), len(fits[place]), place in used))
            used.add(best)
            expected = best + 1
            yield from fits[best]
        had = Counter(variant.type for variant in before)
        has = Counter(variant.type for variant in after)
        for place, variant in enumerate(after):
            self._budget.spend(len(had))
            if not any(covers(kind, variant.type) for kind in had):
                yield Difference(
                    Effect.TYPE_GAINED, "", f"may now be {'anything' if variant.type == ANY else variant.type}"
                )
            elif place not in used and 0 < had[variant.type] < has[variant.type]:
                yield Difference(Effect.WIDENED, "", "has another form")

    def _variants(self, old: Variant, new: Variant, depth: int) -> Iterator[Difference]:
        """The differences of two variants, of which the new covers the type of the old."""
        self._budget.spend(_STEPS_PER_PAIR + old.steps + new.steps)
        yield from self._values(old, new)
        if old.keywords or new.keywords:
            yield from self._keywords(old, new)
        if covers(old.type, "array") and ("items" in old.keywords or "items" in new.keywords):
            old_items = _all_of(old, "items")
            new_items = _all_of(new, "items")
            is_tuple = isinstance(old_items, list) or isinstance(new_items, list)  # as drafts before 2020-12 wrote one
            if not is_tuple:
                yield from self._nodes(old_items, new_items, "[]", depth + 1)
            elif budgeted_json(old_items, self._budget, "items") != budgeted_json(new_items, self._budget, "items"):
                yield _allows("items", less=new_items is not True)
        if covers(old.type, "object"):
            yield from self._properties(old, new, depth)

    def _values(self, old: Variant, new: Variant) -> Iterator[Difference]:
        """How `enum` and `const` differ."""
        if new.values is None:
            if old.values is not None:
                yield _allows("enum", less=False)
            return
        had = old.values or _ALL_VALUES.get(old.type)
        if had is None:
            yield _allows("enum", less=True, how=f"only {self._listed(new.values)}")
        elif had != new.values:
            edits = {"lost": had - new.values, "gained": new.values - had}
            how = ", ".join(f"{verb} {self._listed(values)}" for verb, values in edits.items() if values)
            yield _allows("enum", less=bool(edits["lost"]), how=how)

    def _listed(self, values: frozenset[str]) -> str:
        self._budget.spend(len(values))
        return self._budget.spend_on(", ".join(sorted(values)))

    def _keywords(self, old: Variant, new: Variant) -> Iterator[Difference]:
        """How the bounds, `multipleOf` and the other keywords differ."""
        value_count = sum(len(values) for variant in (old, new) for values in variant.keywords.values())
        self._budget.spend(_STEPS_FOR_BOUNDS + value_count)
        for keyword, sign, before, after in bounds(old, new):
            if before != after:
                yield _allows(keyword, less=after > before, how=f"{in_words(before, sign)} to {in_words(after, sign)}")
        old_divisors = numbers(old, "multipleOf")
        new_divisors = numbers(new, "multipleOf")
        self._budget.spend(len(old_divisors) * len(new_divisors))
        lost = not _implies(old_divisors, new_divisors)
        gained = not _implies(new_divisors, old_divisors)
        if lost or gained:
            yield _allows("multipleOf", less=lost)
        for keyword in sorted((old.keywords.keys() | new.keywords.keys()) - _WORKED_OUT):
            were = self._stated(old, keyword)
            are = self._stated(new, keyword)
            if were != are and keyword in _CONSTRAINTS:
                yield _allows(keyword, less=bool(are - were))
            elif were != are:
                yield Difference(Effect.OTHER, "", self._budget.spend_on(f"{keyword} changed"))

    def _stated(self, variant: Variant, keyword: str) -> set[str]:
        """The values that a variant gives a keyword, as JSON. `uniqueItems: false` states nothing."""
        values = (
            value for value in variant.keywords.get(keyword, []) if keyword != "uniqueItems" or value is not False
        )
        return {budgeted_json(value, self._budget, keyword) for value in values}

    def _properties(self, old: Variant, new: Variant, depth: int) -> Iterator[Difference]:
        """How the properties differ: which are gone, new, renamed or required, and what each accepts."""
        old_others = _all_of(old, *_OTHER_PROPERTIES)
        new_others = _all_of(new, *_OTHER_PROPERTIES)
        renamed = self._renames(old, new)
        new_names = set(renamed.values())
        for name in sorted(old.properties.keys() | new.properties.keys() | old.required | new.required):
            at = self._budget.spend_on(f".{name}")
            name_now = renamed.get(name, name)
            if name in new_names:
                continue
            if name in renamed:
                yield Difference(Effect.LOST, at, self._budget.spend_on(f"is gone, apparently renamed to {name_now}"))
                at = f".{name_now}"
            if name_now in new.required and name not in old.required:
                yield Difference(Effect.NARROWED, at, "is now required")
            if name in old.properties and name_now in new.properties:
                yield from self._nodes(old.properties[name], new.properties[name_now], at, depth + 1)
            elif name in new.properties:
                yield Difference(Effect.WIDENED, at, "is new")
            elif name in old.properties:
                yield Difference(Effect.LOST, at, "is gone")
                if _count_narrowings(self._nodes(old.properties[name], new_others, at, depth + 1)):
                    yield Difference(Effect.NARROWED, at, "is no longer accepted")
                continue
            if name in old.required and name_now not in new.required:
                yield Difference(Effect.MADE_OPTIONAL, at, "is no longer required")
        if old_others is not False and new_others is False:
            yield Difference(Effect.NARROWED, "", "is closed to other properties")
        elif old_others is False and new_others is not False:
            yield Difference(Effect.WIDENED, "", "is open to other properties")
        elif isinstance(old_others, dict) or isinstance(new_others, dict):
            yield from self._nodes(old_others, new_others, ".*", depth + 1)

    def _renames(self, old: Variant, new: Variant) -> dict[str, str]:
        """The new name of each property that seems to have one."""
        gone = {name: node for name, node in old.properties.items() if name not in new.properties}
        added = {name: node for name, node in new.properties.items() if name not in old.properties}

        def without(*keys: str) -> MatchKey[Any]:
            return lambda _, node: budgeted_json(
                {key: value for key, value in as_object(node).items() if key not in keys}, self._budget
            )

        def spelling(name: str, node: Any) -> Hashable:
            self._budget.spend(len(name))
            return letters_of(name, node)

        def description(_: str, node: Any) -> Hashable:
            return as_text(as_object(node).get("description")) or None

        match_keys = [spelling, without("title"), description]  # generators make the title from the name
        if len(gone) == len(added) == 1:
            match_keys.append(without("title", "description"))
        return find_renames(gone, added, match_keys)


def _implies(divisors: list[float], others: list[float]) -> bool:
    """Whether each of `others` divides one of `divisors`, so that a multiple of all those is one of these too."""
    return all(any(divides(other, divisor) for divisor in divisors) for other in others)


def _allows(keyword: str, *, less: bool, how: str = "") -> Difference:
    """The difference of a keyword that now allows less, or more."""
    what = f"{keyword} allows {'less' if less else 'more'}"
    return Difference(Effect.NARROWED if less else Effect.WIDENED, "", f"{what} ({how})" if how else what)


def _count_narrowings(differences: list[Difference]) -> int:
    return sum(each.effect in (Effect.NARROWED, Effect.TYPE_LOST) for each in differences)


def _all_of(variant: Variant, *keywords: str) -> Any:
    """One schema that demands all that the variant states under these keywords."""
    schemas = [schema for keyword in keywords for schema in variant.keywords.get(keyword, [])]
    if not schemas:
        return True
    return schemas[0] if len(schemas) == 1 else {"allOf": schemas}
