"""WWW-Authenticate challenges (RFC 9110, section 11), read leniently."""

import re
from dataclasses import dataclass

_TOKEN = r"[!#$%&*+.^_`|~0-9A-Za-z-]++"
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_PART = re.compile(
    rf"""(?P<name>{_TOKEN})
    (?:\s*+=\s*+(?:"(?P<quoted>(?:[^"\\]|\\.)*+)"?|'(?P<single>[^']*+)'?|(?P<bare>[^\s,]*+)))?""",
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Challenge:
    scheme: str
    parameters: tuple[tuple[str, str], ...]  # in order, repeats kept

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.parameters if key == name]


def parse_challenges(header: str) -> list[Challenge]:
    found: list[tuple[str, list[tuple[str, str]]]] = []
    for part in _PART.finditer(header):
        name = part["name"].lower()
        if part["quoted"] is not None:
            value = _ESCAPE.sub(r"\1", part["quoted"]) if "\\" in part["quoted"] else part["quoted"]
        else:
            value = part["single"] if part["single"] is not None else part["bare"]
        if value is None:
            found.append((name, []))
            continue
        if not found:
            found.append(("", []))
        found[-1][1].append((name, value))
    return [Challenge(scheme, tuple(parameters)) for scheme, parameters in found]
