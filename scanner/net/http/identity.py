"""What one visit carries from request to request: credentials, cookies and sessions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from http.cookiejar import CookieJar
from io import BytesIO
from urllib.request import Request
from urllib.response import addinfourl

from checks.limits import MAX_URL_LENGTH
from checks.parse.url import Url
from checks.plan import probes
from checks.protocol.spec import SESSION_HEADER
from scanner.net.transport.reply_parser import Head
from scanner.secrets import HIDDEN, MIN_SECRET_LENGTH, stand_in

MAX_COOKIES = 32
MAX_COOKIE_HEADER = 8_192
_RANDOM_LOOKING = re.compile(r"(?=[\w-]*\d)[\w-]{16,}", re.ASCII)
_SESSION_PARAMETER = re.compile(r"session_?id=([^&]+)", re.I)


@dataclass
class OpenSession:
    """A session that we were given, and have to delete."""

    url: Url
    headers: dict[str, str]  # for its DELETE


class Identity:
    """Keeps the real values, and puts them into requests. Plans and records only ever see stand-ins."""

    def __init__(self, endpoint: Url, user_agent: str, credentials: Mapping[str, str]) -> None:
        self.open_sessions: dict[str, OpenSession] = {}  # by stand-in
        self._endpoint = endpoint
        self._user_agent = user_agent
        self._credentials = credentials
        self._sessions: dict[str, tuple[str, str]] = {}  # stand-in: the id, and the origin that gave it
        self._secrets: set[str] = set()
        self._cookies: CookieJar | None = None

    def request_headers(self, url: Url, headers: Mapping[str, str], *, anonymous: bool) -> dict[str, str]:
        """The headers for one hop. Nothing goes to an origin that it does not belong to."""
        given = {"Host": url.authority, "User-Agent": self._user_agent, "Accept-Encoding": "gzip"}
        if self._credentials and not anonymous and url.origin == self._endpoint.origin:
            given.update(self._credentials)
        given.update(headers)
        by_lower_name = {name.lower(): (name, value) for name, value in given.items()}  # the last spelling wins
        sent = dict(by_lower_name.values())
        if sent.get(SESSION_HEADER) in self._sessions:
            session, origin = self._sessions[sent.pop(SESSION_HEADER)]
            if origin == url.origin:
                sent[SESSION_HEADER] = session
        if self._cookies and not anonymous and "cookie" not in by_lower_name:
            request = Request(url.origin + url.path)
            self._cookies.add_cookie_header(request)
            cookie = request.get_header("Cookie", "")
            if 0 < len(cookie) <= MAX_COOKIE_HEADER and cookie.isascii() and cookie.isprintable():
                sent["Cookie"] = cookie.strip()
        return sent

    def note_reply(self, url: Url, head: Head, *, may_open_session: bool) -> dict[str, str]:
        """Take in a reply's cookies and session. Return its headers as they may be recorded."""
        recorded = dict(head.headers)
        if head.cookies:
            self._keep_cookies(url, head.cookies[:MAX_COOKIES])
            recorded["set-cookie"] = HIDDEN
        session = head.headers.get("mcp-session-id")
        if session and session != probes.UNKNOWN_SESSION:
            alias = stand_in(session)
            recorded["mcp-session-id"] = alias
            if alias not in self._sessions:
                self._sessions[alias] = (session, url.origin)
                self._secrets.add(session)
                if may_open_session:
                    self.open_sessions[alias] = OpenSession(url, {SESSION_HEADER: alias})
        return recorded

    def note_message_url(self, announced: str) -> None:
        """Treat as a secret whatever may be the session's id in the URL that an HTTP+SSE stream announces."""
        target = announced.split("://")[-1].partition("/")[2][:MAX_URL_LENGTH]
        self._secrets.update(_SESSION_PARAMETER.findall(target), _RANDOM_LOOKING.findall(target))

    def hide(self, raw: bytes) -> bytes:
        """These bytes, with a stand-in for each session id and cookie value."""
        for secret in self._secrets:
            # A plain word, such as the session id "stateless", may also be a tool's name or a JSON key.
            if len(secret) >= MIN_SECRET_LENGTH and not secret.isalpha() and not secret.isdigit():
                raw = raw.replace(secret.encode(errors="replace"), stand_in(secret).encode())
        return raw

    def _keep_cookies(self, url: Url, cookies: list[str]) -> None:
        if self._cookies is None:
            self._cookies = CookieJar()
        if len(self._cookies) < MAX_COOKIES:
            fields = Message()
            for cookie in cookies:
                fields["Set-Cookie"] = cookie
            reply = addinfourl(BytesIO(), fields, str(url))
            self._cookies.extract_cookies(reply, Request(url.origin + url.path))  # type: ignore[arg-type]
        values = (cookie.partition(";")[0].partition("=")[2].strip(' "') for cookie in cookies)
        self._secrets.update(value for value in values if _RANDOM_LOOKING.search(value[:256]))
