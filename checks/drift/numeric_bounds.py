"""The numeric bounds of two variants, in a form that can be compared."""

import math
from collections.abc import Iterator

from checks.drift.normal_form import ANY, Variant, covers

Bound = tuple[float, bool]  # the greater, the less it allows: the number times its sign, and whether it is exclusive

# A sign of 1 marks a lower bound.
_SIZES = {"Length": "string", "Items": "array", "Properties": "object"}
_LIMITS = {f"{end}{what}": (kind, sign) for what, kind in _SIZES.items() for end, sign in (("min", 1), ("max", -1))}
_RANGE = {"minimum": ("exclusiveMinimum", 1), "maximum": ("exclusiveMaximum", -1)}
BOUND_KEYWORDS = frozenset({*_LIMITS, *_RANGE, *(key for key, _ in _RANGE.values())})


def numbers(variant: Variant, keyword: str) -> list[float]:
    values = variant.keywords.get(keyword, [])
    return [value for value in values if isinstance(value, int | float) and not isinstance(value, bool)]


def divides(step: float, number: float) -> bool:
    return step == number or (step > 0 and math.isclose(number / step, round(number / step)))


def bounds(old: Variant, new: Variant) -> Iterator[tuple[str, int, Bound, Bound]]:
    """Each keyword that bounds the old variant's type, with its sign, and its bound before and after."""
    for keyword, (kind, sign) in _LIMITS.items():
        if covers(old.type, kind):
            yield keyword, sign, _size_limit(old, keyword, sign), _size_limit(new, keyword, sign)
    if old.type in (ANY, "number", "integer"):
        for keyword, (_, sign) in _RANGE.items():
            yield keyword, sign, _end(old, keyword, old.type), _end(new, keyword, old.type)


def _size_limit(variant: Variant, keyword: str, sign: int) -> Bound:
    unlimited = 0 if sign > 0 else -math.inf
    return max([unlimited, *(sign * n for n in numbers(variant, keyword))]), False


def _end(variant: Variant, keyword: str, kind: str) -> Bound:
    """The lower or upper end of a range of numbers. For integers it is made inclusive."""
    exclusive, sign = _RANGE[keyword]
    is_exclusive = any(flag is True for flag in variant.keywords.get(exclusive, []))  # as draft 4 says it
    ends = [(sign * n, is_exclusive) for n in numbers(variant, keyword)]
    ends += [(sign * n, True) for n in numbers(variant, exclusive)]
    end, is_open = max(ends, default=(-math.inf, False))
    if kind == "integer" and math.isfinite(end):
        first_allowed = math.floor(end) + 1 if is_open else math.ceil(end)
        return first_allowed, False
    return end, is_open


def in_words(bound: Bound, sign: int) -> str:
    number, is_exclusive = bound
    if number == -math.inf:
        return "none"
    return f"{sign * number} exclusive" if is_exclusive else str(sign * number)
