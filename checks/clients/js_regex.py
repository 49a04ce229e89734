"""Whether JavaScript compiles a regular expression under the `u` flag, whose grammar is strict and small."""

import re

_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_ESCAPE = (
    r"\\(?:[fnrtv^$\\.*+?()\[\]{}|/]|c[A-Za-z]|0(?![0-9])|x[0-9A-Fa-f]{2}|u\{[0-9A-Fa-f]+\}"
    r"|u[dD][89abAB][0-9A-Fa-f]{2}\\u[dD][c-fC-F][0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4})"
)
_SET = r"\\[dDsSwW]|\\[pP]\{[A-Za-z0-9_=]+\}"
_TOKEN = re.compile(
    rf"(?P<atom>[^^$\\*+?()\[\]{{}}|]|{_ESCAPE})|(?P<set>{_SET})"
    r"|\[\^?+(?P<members>(?:[^\]\\]|\\.)*+)\]"
    r"|(?P<quantifier>(?:[*+?]|\{(?P<least>[0-9]+)(?:,(?P<most>[0-9]*))?\})\??)"
    r"|(?P<assertion>[$^|]|\\[bB])"
    r"|(?P<lookaround>\(\?<?[=!])"
    r"|(?P<modifier>\(\?(?=[ims-])[ims]*(?:-[ims]*)?:)"
    rf"|(?P<group>\((?:\?:|\?<(?P<name>{_NAME})>|(?!\?)))|(?P<close>\))"
    rf"|\\(?P<number>[1-9][0-9]*)|\\k<(?P<reference>{_NAME})>",
    re.DOTALL,
)
_MEMBER = re.compile(rf"[^\\]|\\[b-]|{_ESCAPE}|(?P<set>{_SET})", re.DOTALL)
_CONTROLS = {"b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "0": 0}
_LAST_CODE_POINT = 0x10FFFF
_COMMON_PROPERTY = re.compile(
    r"L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfson]?|Letter|Number|Mark|Punctuation|Symbol"
    r"|(?:Upper|Lower)case(?:_Letter)?|Alpha(?:betic)?|ASCII|Any|White_Space|Emoji(?:_Presentation|_Component)?"
    r"|Extended_Pictographic|(?:Script|sc)=(?:Latin|Greek|Cyrillic|Han|Hiragana|Katakana|Hangul|Arabic|Hebrew)"
)


class _Invalid(Exception):
    pass


def compiles(pattern: str) -> bool | None:
    """Whether the pattern compiles. None if that depends on Node.js's version, or on an unknown Unicode property."""
    try:
        return True if _Parser().is_certain(pattern) else None
    except (_Invalid, ValueError):  # the second for a number of thousands of digits
        return False


class _Parser:
    def __init__(self) -> None:
        self._certain = True
        self._open: list[bool] = []  # for each open group, whether a quantifier may follow it
        self._names: list[str | None] = []  # of the capturing groups

    def is_certain(self, pattern: str) -> bool:
        """Whether every version compiles the pattern. Raises _Invalid if none does."""
        place = 0
        repeatable = False
        highest = 0  # of the numbered references
        references = set()
        while place < len(pattern):
            token = _TOKEN.match(pattern, place)
            if token is None or (token.lastgroup == "quantifier" and not repeatable):
                raise _Invalid
            place = token.end()
            repeatable = self._take(token)
            if token.lastgroup == "number":
                highest = max(highest, int(token["number"]))
            elif token.lastgroup == "reference":
                references.add(token["reference"])
        names = list(filter(None, self._names))
        if self._open or highest > len(self._names) or not references <= set(names):
            raise _Invalid
        return self._certain and len(names) == len(set(names))  # newer versions allow a name in each alternative

    def _take(self, token: re.Match[str]) -> bool:
        """Check one token, and return whether a quantifier may follow it."""
        match token.lastgroup:
            case "atom":
                _code_point(token[0])
            case "set":
                self._take_set(token[0])
            case "members":
                self._take_class(token["members"])
            case "quantifier":
                if token["most"] and int(token["least"]) > int(token["most"]):
                    raise _Invalid
                return False
            case "assertion":
                return False
            case "lookaround" | "modifier" | "group":
                self._open.append(token.lastgroup != "lookaround")
                if token.lastgroup == "modifier":
                    self._certain = False
                if token[0] == "(" or token["name"]:
                    self._names.append(token["name"])
                return False
            case "close":
                if not self._open:
                    raise _Invalid
                return self._open.pop()
        return True

    def _take_set(self, escape: str) -> None:
        if escape[1] in "pP" and not _COMMON_PROPERTY.fullmatch(escape[3:-1]):
            self._certain = False

    def _take_class(self, members: str) -> None:
        place = 0
        while place < len(members):
            low, place = self._member(members, place)
            if members.startswith("-", place) and place + 1 < len(members):
                high, place = self._member(members, place + 1)
                if low is None or high is None or low > high:
                    raise _Invalid

    def _member(self, members: str, place: int) -> tuple[int | None, int]:
        """The code point at a place, or None for a set such as `\\d`, and the place after it."""
        member = _MEMBER.match(members, place)
        if member is None:
            raise _Invalid
        if member["set"]:
            self._take_set(member[0])
            return None, member.end()
        return _code_point(member[0]), member.end()


def _code_point(atom: str) -> int:
    if len(atom) == 1:
        return ord(atom)
    if atom[1] == "c":
        return ord(atom[2]) % 32
    if atom[1] not in "xu":
        return _CONTROLS.get(atom[1], ord(atom[1]))
    high, _, low = atom[2:].strip("{}").partition("\\u")
    point = int(high, 16)
    if low:  # a surrogate pair
        point = 0x10000 + ((point - 0xD800) << 10) + int(low, 16) - 0xDC00
    if point > _LAST_CODE_POINT:
        raise _Invalid
    return point
