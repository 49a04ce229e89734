"""Read a file as people save one: any common encoding, compression, separator and layout."""

import codecs
import csv
import gzip
import io
import json
import re
import tomllib
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from checks.errors import RollcallError

_SEPARATORS = ",;\t|"
_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_COMMENT = ("#", "//")
_TRAILING_COMMENT = re.compile(r"\s#.*")
_JSON_COMMENT = r"(?:#|//).*|/\*[\s\S]*?\*/"
_JSON_GAP = rf"(?:\s+|{_JSON_COMMENT})*+"
_JSON_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_JSON_START = re.compile(rf'{_JSON_GAP}(?:\{{{_JSON_GAP}["}}]|\[{_JSON_GAP}["{{\[\]])')
# A run of plain JSON, which is group 1, or a comment, or a comma before a closing bracket.
_JSON_PIECE = re.compile(rf'((?:[^"#/,]++|{_JSON_STRING}|,(?!{_JSON_GAP}[\]}}]))++)|{_JSON_COMMENT}|,')
_BETWEEN_VALUES = re.compile(r"\s*")
_MARKDOWN_FENCE = re.compile(r"^```\w*[ \t]*$", re.M)
_DATA = re.compile(r"\S+://\S+|[\w*.:/-]+[.:][\w/-]+\.?")  # a URL, a host or a network
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_INVISIBLE = " \t\u00a0\u200b\ufeff\x1a"


@dataclass(frozen=True)
class Row:
    line: int
    value: Any  # a JSON value, a dict by column, or the text of a line under no header


class _Header(NamedTuple):
    line: int  # from 1
    separator: str
    names: list[str]


def line_error(path: Path, line: int, cause: str) -> RollcallError:
    return RollcallError(f"{path}, line {line}: {cause}")


def column_name(cell: str) -> str:
    """A header's cell or a key in snake case, however it was typed."""
    return re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", cell).lower()).strip("_")


def read_rows(path: Path, columns: Collection[str], saved: bytes | None = None) -> Iterator[Row]:
    """Each JSON value or row of a file. A header names one of `columns`. `saved`, if given, is the file's content."""
    if saved is None:
        saved = read_bytes(path)
    text = _MARKDOWN_FENCE.sub("", decode_text(path, saved))
    if _JSON_START.match(text):
        return _json_values(path, _plain_json(text))
    if path.suffix.lower() == ".toml":
        return _toml_values(path, text)
    return _table_rows(path, text, columns)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise RollcallError(f"cannot read {path}: {error.strerror}") from error


def decode_text(path: Path, raw: bytes) -> str:
    """The text in a file's bytes, decompressed, decoded, and with Unix line ends."""
    try:
        if raw.startswith(b"\x1f\x8b"):
            raw = gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise RollcallError(f"cannot read {path}: {error}") from error
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1")):
        raise RollcallError(f"{path} is a workbook, archive or Parquet file; save it as CSV")
    encoding = next((name for bom, name in _BOMS if raw.startswith(bom)), "utf-8-sig")
    if encoding == "utf-8-sig" and b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8-sig":
            raise RollcallError(f"{path} is not whole {encoding} text: {error.reason}") from error
        text = raw.decode("cp1252", errors="replace")
    if "\r" in text:
        text = re.sub(r"\r+\n?", "\n", text)
    if "\0" in text:
        raise line_error(path, text.count("\n", 0, text.index("\0")) + 1, "this is binary data, not text")
    return text.rstrip("\x1a")


def _toml_values(path: Path, text: str) -> Iterator[Row]:
    try:
        if document := tomllib.loads(text):
            yield Row(1, document)
    except tomllib.TOMLDecodeError as error:
        raise RollcallError(f"{path} is not valid TOML: {error}") from error


def _plain_json(text: str) -> str:
    """Drop the comments and trailing commas that editors allow in their settings. Line numbers stay."""
    return _JSON_PIECE.sub(lambda piece: piece[1] or "\n" * piece[0].count("\n"), text)


def _json_values(path: Path, text: str) -> Iterator[Row]:
    """Each value in one JSON document, in JSON Lines, or in documents one after another."""
    decoder = json.JSONDecoder()
    position = 0
    line = 1
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, end = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise line_error(path, error.lineno, f"this is not valid JSON: {error.msg}") from error
        except (ValueError, RecursionError) as error:
            raise line_error(path, line, "this JSON is nested too deeply, or has too long a number") from error
        line += text.count("\n", position, gap.end())
        yield Row(line, value)
        line += text.count("\n", gap.end(), end)
        position = end


def _is_blank(line: str) -> bool:
    """Whether a line holds only spaces and separators, or a comment."""
    bare = line.strip(_INVISIBLE + _SEPARATORS + '"')
    return not bare or line.lstrip(_INVISIBLE + '"').startswith(_COMMENT)


def _find_header(lines: list[str], columns: Collection[str]) -> _Header | None:
    """The last line before the data that names a column. Whatever stands above it is a title."""
    header = None
    for number, line in enumerate(lines, 1):
        if _is_blank(line):
            continue
        splits = {each: next(csv.reader([line[:4096]], delimiter=each, skipinitialspace=True)) for each in _SEPARATORS}
        separator = max(splits, key=lambda each: len(splits[each]))
        cells = splits[separator]
        if any(_DATA.fullmatch(_TRAILING_COMMENT.sub("", cell).strip(_INVISIBLE)) for cell in cells):
            break
        names = [column_name(cell) for cell in cells]
        if any(name in columns for name in names):
            header = _Header(number, separator, names)
    return header


def _table_rows(path: Path, text: str, columns: Collection[str]) -> Iterator[Row]:
    lines = text.split("\n")
    header = _find_header(lines, columns)
    if header is None or len(header.names) == 1:
        yield from _single_values(lines, header, columns)
    else:
        yield from _csv_rows(path, lines, header, columns)


def _single_values(lines: list[str], header: _Header | None, columns: Collection[str]) -> Iterator[Row]:
    """The rows of a file with one value on each line. A comma inside a value separates nothing."""
    skipped = header.line if header else 0
    for number, line in enumerate(lines[skipped:], skipped + 1):
        if _is_blank(line) or line.startswith("sep="):
            continue
        value = _TRAILING_COMMENT.sub("", line).strip(_INVISIBLE + _SEPARATORS)
        if _QUOTED.fullmatch(value):
            value = value[1:-1].strip(_INVISIBLE)
        if column_name(value) not in columns:
            yield Row(number, {header.names[0]: value} if header else value)


def _csv_rows(path: Path, lines: list[str], header: _Header, columns: Collection[str]) -> Iterator[Row]:
    """The rows below a header of several columns, without comments and repeats of the header."""
    names = header.names
    separator = header.separator
    if repeated := [name for name in names if name in columns and names.count(name) > 1]:
        raise line_error(path, header.line, f"the header has the column {repeated[0]} twice")
    body = "\n".join("" if _is_blank(line) and '"' not in line else line for line in lines[header.line :])
    reader = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=separator != "\t", strict=True)
    try:
        for raw_cells in reader:
            cells = [cell.strip(_INVISIBLE) for cell in raw_cells]
            number = header.line + reader.line_num
            if not any(cells) or cells[0].startswith(_COMMENT) or list(map(column_name, cells)) == names:
                continue
            if any(cells[len(names) :]):
                raise line_error(
                    path, number, f"{len(cells)} cells under {len(names)} columns; quote a cell that has {separator!r}"
                )
            yield Row(number, dict(zip(names, cells + [""] * len(names), strict=False)))
    except csv.Error as error:
        raise line_error(path, header.line + reader.line_num, f"a quotation mark is out of place ({error})") from error
