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
_CHUNK_BYTES = 16 * 2**10
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def line(record: Any) -> bytes:
    """A record as one line of JSON."""
    return _encode(record).encode() + b"\n"


def compress(lines: bytes) -> bytes:
    """One batch of lines as a gzip member."""
    return zlib.compress(lines, 1, _GZIP)


def pack(record: Any) -> bytes:
    """One record as a batch of its own."""
    return compress(line(record))


def unpack(data: bytes, mentioning: str = "") -> Iterator[Any]:
    """Every whole record in the data, skipping damage. With `mentioning`, only those that contain that text."""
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
    """Whether unreadable bytes come before a whole batch. That is damage, since a crash tears only a file's end."""
    reached = 0
    for start, end, _ in _batches(data):
        if start != reached:
            return True
        reached = end
    return False


def _batches(data: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The start, the end and the lines of each whole batch."""
    view = memoryview(data)
    start = data.find(_MAGIC)
    while start >= 0:
        inflater = zlib.decompressobj(_GZIP)
        parts = []
        end = start
        try:
            while not inflater.eof and end < len(data):
                parts.append(inflater.decompress(view[end : end + _CHUNK_BYTES]))
                end = min(end + _CHUNK_BYTES, len(data))
        except zlib.error:
            pass
        if inflater.eof:
            end -= len(inflater.unused_data)
            yield start, end, b"".join(parts)
            start = data.find(_MAGIC, end)
        else:
            start = data.find(_MAGIC, start + 1)


def segments(folder: Path) -> list[Path]:
    """The numbered files of records in a folder, in the order in which they were written."""
    return sorted(folder.glob("[0-9]*.jsonl.gz"))


def next_segment(folder: Path) -> Path:
    """The path for a new file of records. No file is reopened, so what a crash left at its end does no harm."""
    folder.mkdir(parents=True, exist_ok=True)
    last = max((int(path.name.partition(".")[0]) for path in segments(folder)), default=0)
    return folder / f"{last + 1:06}.jsonl.gz"


def read_records(folder: Path) -> Iterator[Any]:
    for path in segments(folder):
        yield from unpack(path.read_bytes())
