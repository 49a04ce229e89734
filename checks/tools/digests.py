"""Hashes of definitions and texts, which stay the same from scan to scan."""

import hashlib
import json
import re
from collections.abc import Iterable

import msgspec

from checks.parse.jsontext import Json

_fast = msgspec.json.Encoder(order="sorted").encode
_exact = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, check_circular=False).encode
_BEYOND_ASCII = re.compile("[^\x00-\x7e]+")
_pack = msgspec.msgpack.Encoder().encode
_FLOAT = 0xCB  # starts each float in MessagePack


class Digest(msgspec.Struct, frozen=True):
    hash: str
    size: int


def utf8(text: str) -> bytes:
    """The text in UTF-8, with any half of a surrogate pair kept: JSON can carry one."""
    return text.encode("utf-8", "surrogatepass")


def bytes_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def text_hash(text: str) -> str:
    return bytes_hash(utf8(text))


def tool_id(name: object) -> str | None:
    """The id of every tool with this name, on any server and in any scan. A name that is no text has none."""
    return text_hash(name) if isinstance(name, str) else None


def list_hash(digests: Iterable[Digest]) -> str:
    """The hash of a list of definitions, whatever their order."""
    return text_hash(" ".join(sorted(digest.hash for digest in digests)))


def digest_of(definition: Json) -> Digest:
    text = canonical(definition, fingerprint(definition))
    return Digest(bytes_hash(text), len(text))


def fingerprint(value: Json) -> bytes | None:
    """Bytes that are equal only for the same JSON with its keys in the same order, or None if there are none.

    1, 1.0 and true all differ.
    """
    try:
        return _pack(value)
    except (OverflowError, ValueError):  # a huge integer, or half of a surrogate pair
        return None


def canonical(value: Json, within: bytes | None) -> bytes:
    """Compact UTF-8 with sorted keys. `within` is the fingerprint of this value, or of one that holds it.

    Stored hashes rest on the spelling of `json`. The faster writer differs from it in floats alone.
    """
    if within and _FLOAT not in within:
        return _fast(value)
    return utf8(_exact(value))


def in_ascii(text: bytes) -> str:
    """Canonical JSON, with the escapes of `ensure_ascii`."""
    if text.isascii() and b"\x7f" not in text:
        return text.decode()
    return _BEYOND_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], text.decode("utf-8", "surrogatepass"))
