"""A JSON Schema as a union of plain variants, so that two ways to say one thing compare as equal."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from checks.drift.budget import CHARACTERS_PER_STEP, Budget
from checks.parse.json_pointer import resolve_fragment
from checks.parse.jsontext import Json, as_list, as_object

ANY = "any"

# In proportion to the time that each takes.
_STEPS_PER_NODE = 8
_STEPS_PER_VARIANT = 2
_STEPS_PER_CONTAINER = 2

_WORDS = ("title", "description", "$comment", "examples", "example")
_STRUCTURAL_AIDS = ("$defs", "definitions", "$id", "$anchor", "nullable")
_STRUCTURE = ("type", "enum", "const", "properties", "required", "anyOf", "oneOf", "allOf")
_READ = frozenset((*_WORDS, *_STRUCTURAL_AIDS, *_STRUCTURE))
_TUPLES = ("prefixItems", "items")
_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
_encode = json.JSONEncoder(ensure_ascii=False).encode


def unordered_json(value: Any, keyword: str | None = None) -> str:
    """A text that is equal for equal values, whatever the order of keys and lists. A tuple's schemas keep theirs."""
    if isinstance(value, dict):
        members = (f"{_encode(name)}:{unordered_json(each, name)}" for name, each in sorted(value.items()))
        return f"{{{','.join(members)}}}"
    if isinstance(value, list):
        items = [unordered_json(each) for each in value]
        return f"[{','.join(items if keyword in _TUPLES else sorted(items))}]"
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    return _encode(value)


@dataclass
class Variant:
    """A schema of one type, with no reference or union left at its top."""

    type: str = ANY
    values: frozenset[str] | None = None  # of `enum` or `const`
    required: frozenset[str] = frozenset()
    properties: Json = field(default_factory=dict)
    keywords: dict[str, list[Any]] = field(default_factory=dict)  # all of whose values hold

    @property
    def steps(self) -> int:
        """What copying it costs, in steps of the budget."""
        members = len(self.values or ()) + len(self.required) + sum(map(len, self.keywords.values()))
        return _STEPS_PER_VARIANT + len(self.properties) + len(self.keywords) + members // 10


_ANYTHING = [Variant()]


def covers(wide: str, narrow: str) -> bool:
    """Whether every value of the type `narrow` is of the type `wide`."""
    return wide in (narrow, ANY) or (wide, narrow) == ("number", "integer")


def budgeted_json(value: Any, budget: Budget, keyword: str | None = None) -> str:
    """`unordered_json`, charged to the budget by the length and the items of the value."""
    text = budget.spend_on(unordered_json(value, keyword))
    if isinstance(value, list | dict):
        budget.spend(text.count(",") + _STEPS_PER_CONTAINER * (text.count("{") + text.count("[")))
    return text


class Normalizer:
    """Turns the nodes of one schema into variants, following its local references."""

    def __init__(self, root: Json, budget: Budget) -> None:
        self._root = root
        self._budget = budget

    def read(self, node: Any, start: str = ANY) -> tuple[list[Variant], list[str]]:
        """The variants that a node accepts, and the texts that describe it."""
        words: set[str] = set()
        variants = self._intersect([Variant(start)], self._variants(node, words, 0))
        return self._with_values_joined(variants), sorted(words)

    def followed(self, node: Any) -> Any:
        """What a node stands for: its target if it is only a reference, and else itself."""
        if isinstance(node, dict) and len(node) == 1 and (target := self._target(node.get("$ref"))) is not None:
            return target
        return node

    def _variants(self, node: Any, words: set[str], depth: int) -> list[Variant]:
        """The variants that a node accepts. Its texts are added to `words`."""
        self._budget.spend(_STEPS_PER_NODE, depth)
        if not isinstance(node, dict):
            return [] if node is False else [Variant()]
        self._budget.spend(len(node) + sum(len(part) for part in node.values() if isinstance(part, list)))
        words.update(self._words(node))
        target = self._target(node.get("$ref"))
        variants = self._own_variants(node, is_resolved=target is not None)
        parts = as_list(node.get("allOf"))
        if target is not None:
            parts = [target, *parts]
        for part in parts:
            variants = self._intersect(variants, self._variants(part, words, depth + 1))
        for branches in (as_list(node.get("anyOf")), as_list(node.get("oneOf"))):
            if branches:
                union = [variant for branch in branches for variant in self._variants(branch, words, depth + 1)]
                variants = self._intersect(variants, union)
        if node.get("nullable") is True:
            variants.append(Variant("null"))
        return variants

    def _words(self, node: Json) -> Iterator[str]:
        """The titles, descriptions and examples of one node, each after its keyword."""
        for key in node.keys() & _WORDS:
            for text in filter(None, node[key] if isinstance(node[key], list) else [node[key]]):
                is_prose = isinstance(text, str) and not key.startswith("example")
                yield self._budget.spend_on(f"{key} {text if is_prose else budgeted_json(text, self._budget)}")

    def _target(self, reference: object) -> Any:
        """What a reference points to, or None unless it is a pointer into this same schema."""
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            return None
        self._budget.spend(len(reference) // CHARACTERS_PER_STEP + reference.count("/") + reference.count("%"))
        return resolve_fragment(self._root, reference)

    def _own_variants(self, node: Json, *, is_resolved: bool) -> list[Variant]:
        """The variants of a node's own keywords, without its references and unions."""
        keywords = {key: [value] for key, value in node.items() if key not in _READ}
        if is_resolved:
            del keywords["$ref"]
        required = frozenset(name for name in as_list(node.get("required")) if isinstance(name, str))
        declared = node.get("type")
        types = [kind for kind in (declared if isinstance(declared, list) else [declared]) if isinstance(kind, str)]
        types = types or [ANY]
        listed = [node["const"]] if "const" in node else node.get("enum")
        if not isinstance(listed, list):
            return [Variant(kind, None, required, as_object(node.get("properties")), keywords) for kind in types]
        by_kind: dict[str, set[str]] = {}
        for value in listed:
            kind = "integer" if isinstance(value, float) and value.is_integer() else _KINDS.get(type(value), "null")
            by_kind.setdefault(kind, set()).add(budgeted_json(value, self._budget))
        # Some servers list only values that their own `type` forbids. The values say what is meant.
        allowed = [kind for kind in by_kind if any(covers(each, kind) for each in types)] or list(by_kind)
        return [Variant(kind, frozenset(by_kind[kind]), required, {}, keywords) for kind in allowed]

    def _intersect(self, ours: list[Variant], theirs: list[Variant]) -> list[Variant]:
        """The variants that accept what one of ours and one of theirs both do."""
        if ours == _ANYTHING:
            return theirs
        self._budget.spend(len(theirs) * sum(s.steps for s in ours) + len(ours) * sum(s.steps for s in theirs))
        return [variant for one in ours for other in theirs if (variant := _intersection(one, other))]

    def _with_values_joined(self, variants: list[Variant]) -> list[Variant]:
        """The variants, with each union of constants as one enum."""
        if len(variants) < 2:
            return variants
        alike: dict[object, list[Variant]] = {}
        for place, variant in enumerate(variants):
            key: object = place
            if variant.values is not None:
                stated = ((name, value) for name, values in variant.keywords.items() for value in values)
                key = variant.type, frozenset((name, budgeted_json(value, self._budget)) for name, value in stated)
            alike.setdefault(key, []).append(variant)
        joined = []
        for first, *others in alike.values():
            if first.values is None:
                joined.append(first)
            else:
                joined.append(replace(first, values=first.values.union(*(other.values or () for other in others))))
        return joined


def _intersection(one: Variant, other: Variant) -> Variant | None:
    """The variant that accepts what both do, or None if they have no value in common."""
    if not (covers(one.type, other.type) or covers(other.type, one.type)):
        return None
    listed = [values for values in (one.values, other.values) if values is not None]
    if listed and not frozenset.intersection(*listed):
        return None
    shared = one.properties.keys() & other.properties.keys()
    merged = {name: {"allOf": [one.properties[name], other.properties[name]]} for name in shared}
    keywords = one.keywords | other.keywords
    return Variant(
        type=other.type if covers(one.type, other.type) else one.type,
        values=frozenset.intersection(*listed) if listed else None,
        required=one.required | other.required,
        properties=one.properties | other.properties | merged,
        keywords={key: one.keywords.get(key, []) + other.keywords.get(key, []) for key in keywords},
    )
