"""One shell line that repeats a recorded exchange. Whatever a server supplied stays inside quotes."""

import json
import re
from shlex import quote

from checks.limits import MAX_REDIRECTS
from checks.observation.transcript import Exchange, Transcript, Transport
from checks.parse.url import parse_url
from checks.plan.scope import Scope
from checks.protocol.spec import SESSION_HEADER
from scanner.net.channels.http import POST_HEADERS as POST_HEADERS
from scanner.secrets import MIN_SECRET_LENGTH

STREAM_SECONDS = 4
_SECRET_NAME = re.compile(r"key|token|secret|pass|auth|sig|cred|session|code", re.I)
_SESSION_OF_REPLY = r"""tr -d '\r' | awk 'tolower($1) == "mcp-session-id:" {sub(/^[^:]*: */, ""); print}'"""
_FIRST_DATA = r"""tr -d '\r' <"$stream" | sed -n 's/^data: *//p' | head -n 1"""


def _hidden_parameters(url: str) -> dict[int, str]:
    """The shell variable for each part of a URL's query that may be a key, by its place."""
    pairs = (part.partition("=") for part in url.partition("?")[2].split("&"))
    return {
        place: f"SECRET{place + 1}"
        for place, (name, _, value) in enumerate(pairs)
        if (value and _SECRET_NAME.search(name))
        or (len(value or name) >= MIN_SECRET_LENGTH and not re.fullmatch(r"[a-z_-]{1,20}", value or name))
    }


def curl_line(exchange: Exchange, transcript: Transcript, user_agent: str) -> str:
    earlier = transcript.exchanges[: next(n for n, each in enumerate(transcript.exchanges) if each is exchange)]
    if exchange.via is Transport.HTTP_SSE:
        return _over_a_stream(exchange, earlier, user_agent)
    # Later probes go straight to where the first ones were sent. A redirect that led to no server is the finding.
    is_detour = bool(exchange.redirects) and exchange.response is None and exchange.probe not in ("prm", "as")
    if is_detour:
        follow = f"-iL --post301 --post302 --max-redirs {MAX_REDIRECTS}"
        return _curl(exchange, user_agent, follow, _address(transcript.url))
    session = exchange.sent_headers.get(SESSION_HEADER)
    opener = next((each for each in earlier if session and each.session == session), None)
    if opener is None:
        return _curl(exchange, user_agent, "-i")
    jar = ' -b "$jar" -c "$jar"' * ("set-cookie" in opener.headers)  # a balancer may find the session by a cookie
    steps = ["jar=$(mktemp)"] * bool(jar)
    steps.append(f"session=$({_curl(opener, user_agent, '-o /dev/null -D -' + jar)} | {_SESSION_OF_REPLY})")
    greetings = [each for each in earlier if each.probe == "initialized"][-1:]
    steps += [_curl(each, user_agent, "-o /dev/null" + jar, in_session=True) for each in greetings]
    steps.append(_curl(exchange, user_agent, "-i" + jar, in_session=True))
    if "delete" in Scope().withheld(transcript.exchanges):
        return "; ".join(steps)
    goodbye = Exchange("delete", "DELETE", exchange.url, sent_headers={SESSION_HEADER: ""})
    return "; ".join([*steps, _curl(goodbye, user_agent, "-o /dev/null" + jar, in_session=True)])


def _over_a_stream(exchange: Exchange, earlier: tuple[Exchange, ...], user_agent: str) -> str:
    """HTTP+SSE: the stream is held for a moment, names the URL to post to, and carries the answers."""
    stream = next(each for each in reversed(earlier) if each.verb == "GET" and each.message_url)
    announced, url = stream.reply.announced or "", parse_url(stream.url)
    assert url, "a stream that announced a URL has one itself"
    folder = url.path if announced.startswith("?") else "" if announced[0] == "/" else url.path.rpartition("/")[0] + "/"
    target = ("" if parse_url(announced) else quote(url.origin + folder)) + '"$messages"'
    greetings = {each.probe: each for each in earlier if each.via is Transport.HTTP_SSE}
    before = [greetings[name] for name in ("initialize", "initialized") if name in greetings and name != exchange.probe]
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


def _curl(
    exchange: Exchange, user_agent: str, options: str, url: str = "", *, in_session: bool = False, seconds: int = 10
) -> str:
    usual = POST_HEADERS if exchange.sent else {"Accept": "application/json"} if exchange.verb == "GET" else {}
    is_stream = exchange.sent_headers.get("Accept") == "text/event-stream"
    curl = "curl -sSNg" if is_stream else "curl -sSNg --compressed"
    words = [curl, "--proto '=http,https' -m", str(seconds), options, "-A", quote(user_agent)]
    for name, value in {**usual, **exchange.sent_headers}.items():
        words += ["-H", f'"{name}: $session"' if in_session and name == SESSION_HEADER else quote(f"{name}: {value}")]
    if exchange.sent:
        words += ["--data-raw", quote(json.dumps(exchange.sent, separators=(",", ":")))]
    elif exchange.verb != "GET":
        words += ["-X", quote(exchange.verb)]
    return " ".join(filter(None, (*words, "--url", url or _address(exchange.url))))


def _address(url: str) -> str:
    hidden, (base, mark, query) = _hidden_parameters(url), url.partition("?")
    text, word = base + mark, ""
    for place, part in enumerate(query.split("&")):
        text += "&" * bool(place) + (part[: part.find("=") + 1] if place in hidden else part)
        if place in hidden:
            text, word = "", f'{word}{quote(text)}"${hidden[place]}"'
    return word + (quote(text) if text else "")
