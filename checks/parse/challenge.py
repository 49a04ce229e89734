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
    """The challenges in a header's value. Parameters that come before any scheme get an empty one."""
    found: list[tuple[str, list[tuple[str, str]]]] = []
    for part in _PART.finditer(header):
        name = part["name"].lower()
        value = _value_of(part)
        if value is None:
            found.append((name, []))
            continue
        if not found:
            found.append(("", []))
        found[-1][1].append((name, value))
    return [Challenge(scheme, tuple(parameters)) for scheme, parameters in found]


def _value_of(part: re.Match[str]) -> str | None:
    """The value of a parameter, or None if the part is a scheme."""
    if part["quoted"] is not None:
        return _ESCAPE.sub(r"\1", part["quoted"])
    return part["single"] if part["single"] is not None else part["bare"]
