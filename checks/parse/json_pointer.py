"""JSON Pointer (RFC 6901), as a schema's `$ref` uses it."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from checks.parse.jsontext import as_object

_INDEX = re.compile("0|[1-9][0-9]{0,8}")


def resolve_fragment(document: Any, fragment: str) -> Any:
    """The value that a fragment such as `#/$defs/a` points to, or None if there is none."""
    return follow_tokens(document, unquote(fragment).split("/")[1:])


def follow_tokens(document: Any, tokens: Iterable[str], missing: object = None) -> Any:
    """The value that the tokens of a pointer lead to, or `missing` if there is none."""
    node = document
    for token in tokens:
        key = token.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list) and _INDEX.fullmatch(key) and int(key) < len(node):
            node = node[int(key)]
        else:
            node = as_object(node).get(key, missing)
    return node
