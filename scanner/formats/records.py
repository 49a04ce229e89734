"""Append-only files of JSON records that survive being cut off anywhere.

Each batch of lines is a gzip member of its own, so a file is ordinary gzipped JSON Lines, each batch has a
checksum, and a torn one costs nothing before it.
"""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

_MAGIC = b"\x1f\x8b\x08"
_GZIP = zlib.MAX_WBITS | 16
_STEP = 16 * 2**10
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def line(record: Any) -> bytes:
    return _encode(record).encode() + b"\n"


def compress(lines: bytes) -> bytes:
    return zlib.compress(lines, 1, _GZIP)


def pack(record: Any) -> bytes:
    return compress(line(record))


def unpack(data: bytes, mentioning: str = "") -> Iterator[Any]:
    """Every whole record, skipping whatever stands between them. `mentioning` saves parsing the others."""
    wanted = mentioning.encode()
    return (parse(text) for text in lines_in(data) if wanted in text)


def parse(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError):  # only the slower parser reads half of a surrogate pair
        return json.loads(text)


def lines_in(data: bytes) -> Iterator[bytes]:
    return (text for _, _, lines in _batches(data) for text in lines.splitlines())


def has_gap(data: bytes) -> bool:
    """A crash can tear only the end of a file, so anything unreadable before a whole batch is damage."""
    reached = 0
    for start, end, _ in _batches(data):
        if start != reached:
            return True
        reached = end
    return False


def _batches(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    view, start = memoryview(data), data.find(_MAGIC)
    while start >= 0:
        inflater, parts, end = zlib.decompressobj(_GZIP), [], start
        try:
            while not inflater.eof and end < len(data):
                parts.append(inflater.decompress(view[end : end + _STEP]))
                end = min(end + _STEP, len(data))
        except zlib.error:
            pass
        if inflater.eof:
            end -= len(inflater.unused_data)
            yield start, end, b"".join(parts)
        start = data.find(_MAGIC, end if inflater.eof else start + 1)


def segments(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.jsonl.gz"))


def next_segment(folder: Path) -> Path:
    """A file is never reopened: whatever a crash left at its end stays there, harmless."""
    folder.mkdir(parents=True, exist_ok=True)
    last = max((int(path.name.partition(".")[0]) for path in segments(folder)), default=0)
    return folder / f"{last + 1:06}.jsonl.gz"


def read_records(folder: Path) -> Iterator[Any]:
    for path in segments(folder):
        yield from unpack(path.read_bytes())
