"""One shell line that repeats a recorded exchange. Whatever a server supplied stays inside quotes."""

import json
import re
from collections.abc import Mapping
from shlex import quote

from checks.limits import MAX_REDIRECTS
from checks.observation.transcript import Exchange, Transcript, Transport
from checks.parse.url import parse_url
from checks.plan.probes import METADATA_PROBES
from checks.plan.scope import Scope
from checks.protocol.spec import SESSION_HEADER
from scanner.net.channels.http import POST_HEADERS
from scanner.secrets import MIN_SECRET_LENGTH

STREAM_SECONDS = 4
_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|sig|cred|session|code", re.I)
_SESSION_OF_REPLY = r"""tr -d '\r' | awk 'tolower($1) == "mcp-session-id:" {sub(/^[^:]*: */, ""); print}'"""
_FIRST_DATA = r"""tr -d '\r' <"$stream" | sed -n 's/^data: *//p' | head -n 1"""


def curl_line(exchange: Exchange, transcript: Transcript, user_agent: str) -> str:
    """The commands that repeat an exchange, with the session or the stream that it needs."""
    index = next(index for index, each in enumerate(transcript.exchanges) if each is exchange)
    earlier = transcript.exchanges[:index]
    if exchange.via is Transport.HTTP_SSE:
        return _over_a_stream(exchange, earlier, user_agent)
    # Later probes go straight to where the first ones were sent. A redirect that led to no server is the finding.
    is_dead_end = bool(exchange.redirects) and exchange.response is None and exchange.probe not in METADATA_PROBES
    if is_dead_end:
        follow = f"-iL --post301 --post302 --max-redirs {MAX_REDIRECTS}"
        return _curl(exchange, user_agent, follow, _quoted_url(transcript.url))
    session = exchange.sent_headers.get(SESSION_HEADER)
    opener = next((each for each in earlier if session and each.session == session), None)
    if opener is None:
        return _curl(exchange, user_agent, "-i")
    steps = []
    jar = ""
    if "set-cookie" in opener.headers:  # a balancer may find the session by a cookie
        steps.append("jar=$(mktemp)")
        jar = ' -b "$jar" -c "$jar"'
    steps.append(f"session=$({_curl(opener, user_agent, '-o /dev/null -D -' + jar)} | {_SESSION_OF_REPLY})")
    if notifications := [each for each in earlier if each.probe == "initialized"]:
        steps.append(_curl(notifications[-1], user_agent, "-o /dev/null" + jar, in_session=True))
    steps.append(_curl(exchange, user_agent, "-i" + jar, in_session=True))
    if "delete" in Scope().withheld(transcript.exchanges):
        return "; ".join(steps)
    delete = Exchange("delete", "DELETE", exchange.url, sent_headers={SESSION_HEADER: ""})
    return "; ".join([*steps, _curl(delete, user_agent, "-o /dev/null" + jar, in_session=True)])


def _over_a_stream(exchange: Exchange, earlier: tuple[Exchange, ...], user_agent: str) -> str:
    """The commands for HTTP+SSE. The stream is held for a moment, names the URL to post to, and carries the answers."""
    stream = next(each for each in reversed(earlier) if each.verb == "GET" and each.message_url)
    target = _base_of_announced_url(stream) + '"$messages"'
    by_probe = {each.probe: each for each in earlier if each.via is Transport.HTTP_SSE}
    before = [by_probe[name] for name in ("initialize", "initialized") if name in by_probe and name != exchange.probe]
    return "; ".join(
        [
            "stream=$(mktemp)",
            f'{_curl(stream, user_agent, "", seconds=STREAM_SECONDS)} >"$stream" 2>/dev/null & sleep 1',
            f"messages=$({_FIRST_DATA})",
            *(_curl(each, user_agent, "-o /dev/null", target) for each in before),
            _curl(exchange, user_agent, "-i", target),
            'wait; cat "$stream"',
        ]
    )


def _base_of_announced_url(stream: Exchange) -> str:
    """What must stand before the URL that a stream announced to make it absolute, quoted for the shell."""
    announced = stream.reply.announced or ""
    if parse_url(announced):
        return ""
    url = parse_url(stream.url)
    assert url, "a stream that announced a URL has one itself"
    if announced.startswith("?"):
        return quote(url.origin + url.path)
    if announced.startswith("/"):
        return quote(url.origin)
    return quote(url.origin + url.path.rpartition("/")[0] + "/")


def _curl(
    exchange: Exchange, user_agent: str, options: str, url: str = "", *, in_session: bool = False, seconds: int = 10
) -> str:
    """One curl command. With `in_session`, it takes its session from a shell variable."""
    usual: Mapping[str, str] = {}
    if exchange.sent:
        usual = POST_HEADERS
    elif exchange.verb == "GET":
        usual = {"Accept": "application/json"}
    is_stream = exchange.sent_headers.get("Accept") == "text/event-stream"
    curl = "curl -sSNg" if is_stream else "curl -sSNg --compressed"
    words = [curl, "--proto '=http,https' -m", str(seconds), options, "-A", quote(user_agent)]
    for name, value in {**usual, **exchange.sent_headers}.items():
        words += ["-H", f'"{name}: $session"' if in_session and name == SESSION_HEADER else quote(f"{name}: {value}")]
    if exchange.sent:
        words += ["--data-raw", quote(json.dumps(exchange.sent, separators=(",", ":")))]
    elif exchange.verb != "GET":
        words += ["-X", quote(exchange.verb)]
    return " ".join(filter(None, (*words, "--url", url or _quoted_url(exchange.url))))


def _quoted_url(url: str) -> str:
    """A URL as one shell word, with a variable in the place of each value in its query that may be a key."""
    base, mark, query = url.partition("?")
    word = ""
    unquoted = base + mark
    for number, parameter in enumerate(query.split("&"), 1):
        if number > 1:
            unquoted += "&"
        if _may_be_secret(parameter):
            unquoted += parameter[: parameter.find("=") + 1]  # its name, if it has one
            word += f'{quote(unquoted)}"$SECRET{number}"'
            unquoted = ""
        else:
            unquoted += parameter
    return word + quote(unquoted) if unquoted else word


def _may_be_secret(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    if value and _SECRET_NAME.search(name):
        return True
    text = value or name
    return len(text) >= MIN_SECRET_LENGTH and not re.fullmatch(r"[a-z_-]{1,20}", text)
