"""Undo a body's content codings as it arrives, never making much more than there is room for."""

import sys
import zlib

import brotli

from checks.observation.transcript import Fault
from scanner.net.failure import Failure

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_CODINGS = 2
MAX_MEMBERS = 10_000  # empty ones cost time, and never fill the room
_GZIP_MAGIC = 0x1F
_CODINGS = frozenset({"gzip", "x-gzip", "deflate", "br", "zstd", "compress"})  # other labels mean no coding


class _Brotli:
    """A Brotli decoder with the interface that zlib and zstd share."""

    unused_data = b""

    def __init__(self) -> None:
        self._decoder = brotli.Decompressor()

    @property
    def eof(self) -> bool:
        return bool(self._decoder.is_finished())

    def decompress(self, data: bytes, room: int, /) -> bytes:
        made = bytearray(self._decoder.process(data, output_buffer_limit=room))
        while len(made) < room and not self.eof:
            more = self._decoder.process(b"", output_buffer_limit=room - len(made))
            if not more:
                break
            made += more
        return bytes(made[:room])


class _Layer:
    """One coding. A gzip or zstd body may be several members, one after another."""

    def __init__(self, coding: str) -> None:
        self._coding = coding
        self._member: zlib._Decompress | zstd.ZstdDecompressor | _Brotli | None = None
        self.members = 0
        self._has_ended = False

    @property
    def is_at_an_end(self) -> bool:
        return self._member is not None and self._member.eof

    def inflate(self, data: bytes, room: int) -> bytes:
        made = bytearray()
        while data and len(made) < room and not self._has_ended:
            if self._member is None or self._member.eof:
                if self._member and not self._begins_another_member(data):
                    self._has_ended = True  # padding, which clients ignore
                    break
                self._member = self._start(data)
            made += self._member.decompress(data, room - len(made))
            data = self._member.unused_data if self._member.eof else b""
        return bytes(made)

    def _begins_another_member(self, data: bytes) -> bool:
        return self._coding == "zstd" or (self._coding.endswith("gzip") and data[0] == _GZIP_MAGIC)

    def _start(self, data: bytes) -> "zlib._Decompress | zstd.ZstdDecompressor | _Brotli":
        self.members += 1
        if self.members > MAX_MEMBERS:
            raise Failure(Fault.TOO_LARGE, "the compressed body has too many members")
        if self._coding == "br":
            return _Brotli()
        if self._coding == "zstd":
            return zstd.ZstdDecompressor()
        if self._coding == "deflate" and data[0] & 0x0F != zlib.DEFLATED:  # it lacks zlib's header
            return zlib.decompressobj(-zlib.MAX_WBITS)
        return zlib.decompressobj(zlib.MAX_WBITS | 32)  # with the header of either zlib or gzip


class Inflater:
    """Undoes every coding that a Content-Encoding header names."""

    def __init__(self, content_encoding: str) -> None:
        codings = [name for name in map(str.strip, content_encoding.lower().split(",")) if name in _CODINGS]
        self._is_readable = len(codings) <= MAX_CODINGS and "compress" not in codings
        self._layers = [_Layer(coding) for coding in reversed(codings[:MAX_CODINGS])]

    @property
    def is_at_an_end(self) -> bool:
        """Whether a compressed member has just ended. Another may follow."""
        return bool(self._layers) and self._layers[-1].is_at_an_end

    @property
    def is_multi_member(self) -> bool:
        return any(layer.members > 1 for layer in self._layers)

    def inflate(self, data: bytes, room: int) -> bytes:
        """Decode the next bytes. If the result fills the room, the body is too large and no more can be read."""
        if not self._is_readable:
            raise Failure(Fault.UNDECODABLE, "the body is in an encoding that we cannot read")
        try:
            for layer in self._layers:
                data = layer.inflate(data, room)
                if len(data) >= room:
                    break
        except (zlib.error, brotli.error, zstd.ZstdError) as error:
            raise Failure(Fault.UNDECODABLE, "the compressed body is corrupt") from error
        return data
