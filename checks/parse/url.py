"""Web addresses in one normal form."""

import ipaddress
import re
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, urljoin, urlsplit

import idna

from checks.limits import MAX_URL_LENGTH
from checks.util.cached import cached_property

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_ENDS_IN_NUMBER = re.compile(r"(?:^|\.)(?:\d+|0x[0-9a-f]*)$")
_KEPT_AS_IS = "%/:?@!$&'()*+,;=[]|^"


@dataclass(frozen=True)
class Url:
    scheme: str
    host: str  # lower case and ASCII; an IPv6 address has no brackets
    port: int
    path: str
    query: str = ""

    @cached_property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    @cached_property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    @property
    def target(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return is_localhost(self.host)

    def __str__(self) -> str:
        return self.origin + self.target

    def join(self, reference: str) -> "Url | None":
        try:
            return parse_url(urljoin(str(self), reference.strip()))
        except ValueError:
            return None

    def follow(self, location: str) -> "Url | None":
        """Where a Location header leads. Headers are read as Latin-1, and servers put raw UTF-8 in this one."""
        raw = location.encode("latin-1", errors="replace")
        try:
            return self.join(raw.decode())
        except UnicodeDecodeError:
            return self.join(quote(raw, _KEPT_AS_IS + "#"))


def is_localhost(host: str) -> bool:
    return host == "localhost" or host.endswith(".localhost")


@lru_cache(maxsize=1024)
def parse_url(text: str) -> Url | None:
    """The URL in normal form, or None unless it is usable over HTTP. Any fragment, user name or password is dropped."""
    try:
        parts = urlsplit(text.strip())
        if parts.scheme not in _DEFAULT_PORTS or parts.port == 0:
            return None
        host = parse_host(parts.hostname or "")
        if host is None:
            return None
        path = quote(parts.path or "/", _KEPT_AS_IS)
        query = quote(parts.query, _KEPT_AS_IS)
        url = Url(parts.scheme, host, parts.port or _DEFAULT_PORTS[parts.scheme], path, query)
    except ValueError:
        return None
    return url if len(str(url)) <= MAX_URL_LENGTH else None


def parse_host(text: str) -> str | None:
    """A host name or address in normal form, or None if it is not valid."""
    host = text.lower().removesuffix(".")
    try:
        if not host.isascii():
            host = idna.encode(host, uts46=True).decode().removesuffix(".")
        # Resolvers read 0x7f.1 and 2130706433 as addresses, so only the plain spelling is accepted.
        if ":" in host or _ENDS_IN_NUMBER.search(host):
            return None if "%" in host else str(ipaddress.ip_address(host))
    except ValueError:
        return None
    return host if len(host) <= 253 and _HOST_NAME.fullmatch(host) else None
