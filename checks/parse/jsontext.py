"""A JSON parser that reads what it can and names each deviation, and helpers for values of unknown type."""

import codecs
import json
from itertools import accumulate
from typing import Any, TypeGuard

import msgspec

from checks.limits import MAX_JSON_DEPTH, MAX_JSON_VALUES

Json = dict[str, Any]

# Why a text is unreadable
NOT_JSON = "not_json"
TOO_DEEP = "too_deep"
TOO_LARGE = "too_large"

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEP = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


class Parsed(msgspec.Struct, frozen=True):
    value: Any = None
    unreadable: str | None = None
    deviations: tuple[str, ...] = ()


def parse_json(raw: bytes) -> Parsed:
    """Parse an object or an array. Any other text, or one beyond the limits, is `unreadable`."""
    deviations = []
    if raw.startswith(codecs.BOM_UTF8):
        raw = raw.removeprefix(codecs.BOM_UTF8)
        deviations.append("starts with a byte order mark")
    if raw.lstrip()[:1] not in (b"{", b"["):
        return Parsed(unreadable=NOT_JSON)
    if beyond := _beyond_limits(raw):
        return Parsed(unreadable=beyond)
    try:
        return Parsed(msgspec.json.decode(raw), None, tuple(deviations))
    except (msgspec.DecodeError, ValueError, RecursionError):
        return _parse_leniently(raw, deviations)


def _parse_leniently(raw: bytes, deviations: list[str]) -> Parsed:
    """Parse with the slower standard library, which also reads NaN, 1e400 and half of a surrogate pair."""
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        text = raw.decode(errors="replace")
        deviations.append("is not valid UTF-8")

    def note_constant(name: str) -> float:
        deviations.append(f"holds {name}, which JSON does not have")
        return 0.0

    try:
        value = json.loads(text, parse_constant=note_constant if "NaN" in text or "Infinity" in text else None)
    except (ValueError, RecursionError):
        return Parsed(unreadable=NOT_JSON)
    return Parsed(value, None, tuple(dict.fromkeys(deviations)))


def _beyond_limits(raw: bytes) -> str | None:
    """TOO_LARGE, TOO_DEEP or None. It works on the bytes, so that such a text is never parsed."""
    if len(raw) <= MAX_JSON_DEPTH:
        return None
    unescaped = raw.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in raw and b'\\"' in raw else raw
    marks = unescaped.translate(None, _NOT_STRUCTURE)
    containers = marks.count(b"{") + marks.count(b"[")
    if len(raw) > MAX_JSON_VALUES and containers + raw.count(b",") > MAX_JSON_VALUES:
        return TOO_LARGE
    if containers <= MAX_JSON_DEPTH:
        return None
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    depth = max(accumulate(map(_STEP.__getitem__, brackets)), default=0)
    return TOO_DEEP if depth > MAX_JSON_DEPTH else None


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: object) -> str | None:
    return value if isinstance(value, str) else None


def is_integer(value: object) -> TypeGuard[int]:
    """Whether a JSON value is a whole number. JSON has one number type, so 5.0 counts and `true` does not."""
    return type(value) is int or (type(value) is float and value.is_integer())
