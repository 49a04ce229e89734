"""Join the row groups of two Parquet files without decoding them, which neither DuckDB nor polars can do.

A Parquet file is its column chunks, and a footer that says where each one is. So the chunks are copied as bytes, and
only the footer is written anew.
"""

import os
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from analysis.export.thrift import Struct, read_struct, write_struct

_MAGIC = b"PAR1"
_LENGTH_BYTES = 4  # of the footer's length, which lies between it and the closing magic

# The numbers of fields in parquet.thrift. In FileMetaData:
_SCHEMA = 2
_FILE_ROWS = 3
_ROW_GROUPS = 4
# In RowGroup:
_CHUNKS = 1
_GROUP_ROWS = 3
_GROUP_OFFSET = 5
_ORDINAL = 7
# In ColumnChunk:
_CHUNK_OFFSET = 2
_CHUNK_METADATA = 3
_PAGE_INDEXES = (4, 5, 6, 7)
# In ColumnMetaData:
_CHUNK_BYTES = 7
_PAGE_OFFSETS = (9, 10, 11)
_BLOOM_FILTER = (14, 15)


def have_same_schema(one: Path, other: Path) -> bool:
    with one.open("rb") as first, other.open("rb") as second:
        return _read_footer(first)[_SCHEMA] == _read_footer(second)[_SCHEMA]


def join_row_groups(head: Path, count: int, tail: Path, out: Path) -> None:
    """Write the first `count` row groups of `head`, and then all those of `tail`, which must have the same schema."""
    with head.open("rb") as first, tail.open("rb") as second, out.open("wb") as target:
        head_footer = _read_footer(first)
        footer = _read_footer(second)
        target.write(_MAGIC)
        groups = [_copy_group(group, first, target) for group in head_footer[_ROW_GROUPS].value.items[:count]]
        groups += [_copy_group(group, second, target) for group in footer[_ROW_GROUPS].value.items]
        footer[_ROW_GROUPS].value.items = groups
        footer[_FILE_ROWS].value = sum(group[_GROUP_ROWS].value for group in groups)
        _write_footer(footer, target)


def _read_footer(file: BinaryIO) -> Struct:
    end = file.seek(-_LENGTH_BYTES - len(_MAGIC), os.SEEK_END)
    length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
    file.seek(end - length)
    return read_struct(BytesIO(file.read(length)))


def _write_footer(footer: Struct, file: BinaryIO) -> None:
    encoded = bytearray()
    write_struct(footer, encoded)
    file.write(encoded + len(encoded).to_bytes(_LENGTH_BYTES, "little") + _MAGIC)


def _copy_group(group: Struct, source: BinaryIO, target: BinaryIO) -> Struct:
    """Copy a row group's chunks to the end of `target`, and return its metadata as it is there."""
    group.pop(_ORDINAL, None)
    if _GROUP_OFFSET in group:
        group[_GROUP_OFFSET].value = target.tell()
    for chunk in group[_CHUNKS].value.items:
        _copy_chunk(chunk, source, target)
    return group


def _copy_chunk(chunk: Struct, source: BinaryIO, target: BinaryIO) -> None:
    metadata = chunk[_CHUNK_METADATA].value
    offsets = [metadata[number] for number in _PAGE_OFFSETS if number in metadata]
    start = min(offset.value for offset in offsets)
    for offset in offsets:
        offset.value += target.tell() - start
    source.seek(start)
    target.write(source.read(metadata[_CHUNK_BYTES].value))
    chunk[_CHUNK_OFFSET].value = 0  # the format has given this field up
    # These are optional, and lie outside the chunk.
    for number in _PAGE_INDEXES:
        chunk.pop(number, None)
    for number in _BLOOM_FILTER:
        metadata.pop(number, None)
