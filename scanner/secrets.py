"""Take in secrets, and keep them out of whatever is printed or stored."""

import base64
import hashlib
import re
from collections.abc import Iterable
from urllib.parse import unquote

from checks.errors import RollcallError
from checks.plan.probes import HEADER_TOKEN

HIDDEN = "[hidden]"
MIN_SECRET_LENGTH = 8  # a shorter value is hidden only as a whole word: it may be part of any other text
MAX_SECRET_LENGTH = 4_096
_QUERY = re.compile(r"(?<=[\w/])(?<!=\?(?i:base64))\?(?!=(?![\w%]))[^\s\"'#?=]*+=[^\s\"'#]*")
_USERINFO = re.compile(r"(?<=://)[^/\s@]*@")


def parse_headers(lines: Iterable[str], flag: str) -> dict[str, str]:
    """Headers from `Name: value` lines. An error never repeats a value, which is likely a secret."""
    headers = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and HEADER_TOKEN.fullmatch(name) and value.isascii() and value.isprintable()):
            raise RollcallError(f"{flag} must look like 'Name: value', in printable ASCII")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise RollcallError(f"{flag} cannot set {name}")
        headers[name] = value
    return headers


def without_query(text: str) -> str:
    """Drop the query and any password from each URL in a text."""
    if "?" not in text and "@" not in text:
        return text
    return _QUERY.sub("?" + HIDDEN, _USERINFO.sub("", text))


def query_values(url: str) -> list[str]:
    """The values in a URL's query that are long enough to be secrets."""
    if "?" not in url:
        return []
    pairs = (pair.partition("=") for pair in url.partition("?")[2].partition("#")[0].split("&"))
    values = [unquote(value or key) for key, _, value in pairs]
    return [value for value in values if len(value) >= MIN_SECRET_LENGTH]


def stand_in(secret: str) -> str:
    """A hash to record in place of a secret. If the secret is not visible ASCII, neither is its stand-in."""
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:16]
    return f"hidden-{digest}" if re.fullmatch(r"[\x21-\x7e]+", secret) else f"hidden {digest}"


class Scrubber:
    """Hides each secret as typed, URL-encoded, JSON-escaped, or anywhere inside Base64."""

    def __init__(self, secrets: Iterable[str]) -> None:
        longest_first = sorted({secret for secret in secrets if secret}, key=len, reverse=True)
        patterns = [pattern for secret in longest_first for pattern in _patterns(secret[:MAX_SECRET_LENGTH])]
        self._pattern = re.compile("|".join(patterns)) if patterns else None

    def text(self, text: str) -> str:
        """The text with each known secret hidden."""
        return self._pattern.sub(HIDDEN, text) if self._pattern else text

    def clean(self, text: str) -> str:
        """Like `text`, and without the query and password of any URL, which may hold unknown secrets."""
        return without_query(self.text(text))


def _patterns(secret: str) -> list[str]:
    """Regular expressions for a secret and for its Base64 forms."""
    raw = secret.encode(errors="replace")
    if len(secret) < MIN_SECRET_LENGTH:
        return [rf"(?<![\w.-]){_any_escaping(secret)}(?![\w-])", re.escape(base64.b64encode(raw).decode())]
    forms = [secret]
    for offset in range(3):  # Base64 of a longer text can start the secret at any of three alignments
        encoded = base64.b64encode(bytes(offset) + raw).decode()
        core = encoded[(offset * 8 + 5) // 6 : (offset + len(raw)) * 8 // 6]
        forms += [core, core.translate(str.maketrans("+/", "-_"))]
    return [_any_escaping(form) for form in dict.fromkeys(forms)]


def _any_escaping(text: str) -> str:
    """A regular expression for a text in which any character may be URL-encoded or JSON-escaped."""

    def spellings(char: str) -> str:
        percent = "".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="replace"))
        plus = r"|\+" if char == " " else ""
        plain = re.escape(char) if char.isalnum() else rf"\\{{0,3}}{re.escape(char)}"
        return rf"(?:{plain}|(?i:{percent}|\\{{1,2}}u{ord(char):04x}){plus})"

    return "".join(map(spellings, text))
