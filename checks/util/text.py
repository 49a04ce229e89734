"""Text from servers, made fit to quote, store and print."""

import json
import re
import unicodedata

_SURROGATES_AND_NUL = re.compile("[\ud800-\udfff\x00]")
_LAST_WORD = re.compile(r"[^\s,]*$")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def shorten(text: str, limit: int) -> str:
    """Cut a text to about `limit` characters, between words only: half a secret would get past the scrubber."""
    if len(text) <= limit:
        return text
    return _LAST_WORD.sub("", text[:limit], count=1) + "..."


def quote(value: object, limit: int = 160) -> str:
    """The value as JSON, shortened for use in a message."""
    return shorten(_encode(value), limit)


def storable(text: str) -> str:
    """The text with lone surrogates and NULs replaced. Parquet refuses the first, and many readers stop at a NUL."""
    return text if text.isascii() and "\0" not in text else _SURROGATES_AND_NUL.sub("\ufffd", text)


def printable(text: str) -> str:
    """The text with an escape for whatever could move a cursor, reorder a line or start a new one."""
    if text.isprintable():
        return text
    hidden = ("Cc", "Cf", "Cs", "Cn", "Zl", "Zp")
    return "".join(ascii(char)[1:-1] if unicodedata.category(char) in hidden else char for char in text)
