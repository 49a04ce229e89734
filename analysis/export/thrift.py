"""Read and write a struct in Thrift's compact protocol, as the footer of a Parquet file has it.

No schema is needed: a struct is read as its numbered fields, so all that is not changed is written back as it was.
The format is described in doc/specs/thrift-compact-protocol.md of Apache Thrift.
"""

from dataclasses import dataclass
from io import BytesIO
from typing import Any

_STOP, _TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(13)
_INTEGERS = (_I16, _I32, _I64)
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}  # of the values that are kept as their bytes
_HALF_BYTE = 0x0F


@dataclass(slots=True)
class Field:
    type: int
    value: Any  # an int, bytes, a `List` or a `Struct`; None for a boolean, whose type is its value


@dataclass(slots=True)
class List:
    item_type: int
    items: list[Any]


Struct = dict[int, Field]  # by the number of the field


def read_struct(source: BytesIO) -> Struct:
    fields = {}
    number = 0
    while (header := source.read(1)[0]) != _STOP:
        step, type_ = divmod(header, 16)
        number = number + step if step else _read_integer(source)
        fields[number] = Field(type_, None if type_ in (_TRUE, _FALSE) else _read_value(source, type_))
    return fields


def write_struct(fields: Struct, out: bytearray) -> None:
    previous = 0
    for number, field in fields.items():
        if 0 < number - previous <= _HALF_BYTE:
            out.append((number - previous) << 4 | field.type)
        else:
            out.append(field.type)
            _write_integer(number, out)
        if field.type not in (_TRUE, _FALSE):
            _write_value(field.type, field.value, out)
        previous = number
    out.append(_STOP)


def _read_value(source: BytesIO, type_: int) -> Any:
    if type_ in _INTEGERS:
        return _read_integer(source)
    if type_ == _BINARY:
        return source.read(_read_varint(source))
    if type_ == _STRUCT:
        return read_struct(source)
    if type_ == _LIST:
        length, item_type = divmod(source.read(1)[0], 16)
        if length == _HALF_BYTE:
            length = _read_varint(source)
        return List(item_type, [_read_value(source, item_type) for _ in range(length)])
    return source.read(_FIXED_SIZES[type_])  # Parquet has no sets or maps


def _write_value(type_: int, value: Any, out: bytearray) -> None:
    if type_ in _INTEGERS:
        _write_integer(value, out)
    elif type_ == _BINARY:
        _write_varint(len(value), out)
        out += value
    elif type_ == _STRUCT:
        write_struct(value, out)
    elif type_ == _LIST:
        out.append(min(len(value.items), _HALF_BYTE) << 4 | value.item_type)
        if len(value.items) >= _HALF_BYTE:
            _write_varint(len(value.items), out)
        for item in value.items:
            _write_value(value.item_type, item, out)
    else:
        out += value


def _read_integer(source: BytesIO) -> int:
    zigzag = _read_varint(source)
    return (zigzag >> 1) ^ -(zigzag & 1)


def _write_integer(number: int, out: bytearray) -> None:
    _write_varint((number << 1) ^ (number >> 63), out)


def _read_varint(source: BytesIO) -> int:
    number = 0
    shift = 0
    while (byte := source.read(1)[0]) >= 0x80:
        number |= (byte & 0x7F) << shift
        shift += 7
    return number | byte << shift


def _write_varint(number: int, out: bytearray) -> None:
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
