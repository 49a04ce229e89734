"""How a reply departs from what every client reads. A client refuses each quirk that its record does not tolerate."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from checks.clients import causes
from checks.clients.causes import Cause
from checks.observation.transcript import Exchange, Transport
from checks.parse.jsontext import Json, as_object, is_integer, parse_json
from checks.parse.rpc import is_response
from checks.parse.sse import EventParser
from checks.parse.url import Url, parse_url

JSON_TYPE = "application/json"
EVENTS_TYPE = "text/event-stream"
MAX_EVENT_BYTES = 2**20  # the least that a client allows

_FIRST_IDS = ("0", "1", "2")  # those of a client's opening requests
_ENCODINGS = (None, "", "identity", "gzip", "deflate")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPED_BACKSLASH_OR_PAIR = re.compile(rb"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]")
_PROTO_KEY = re.compile(rb'[{,]\s*"__proto__"\s*:')


@dataclass(frozen=True, eq=False)
class Quirk:
    cause: Cause
    detail: str


# On the way to the server
REDIRECT = Quirk(causes.REDIRECT, "the URL redirects")
STREAM_REDIRECT = Quirk(causes.REDIRECT, "the stream's URL redirects")
REDIRECT_ELSEWHERE = Quirk(causes.REDIRECT, "the URL redirects to another origin")
STREAM_REDIRECT_ELSEWHERE = Quirk(causes.REDIRECT, "the stream's URL redirects to another origin")
REDIRECT_AS_GET = Quirk(causes.REDIRECT, "a POST is redirected with 301 or 302")
REDIRECT_UNRECORDED = Quirk(causes.NOT_MODELLED, "the URL redirects, and this older record does not say how")
STREAM_MISLABELLED = Quirk(causes.CONTENT_TYPE, f"the stream is not labelled {EVENTS_TYPE}")
MESSAGES_ELSEWHERE = Quirk(causes.MESSAGE_URL, "the message URL is on another origin")
MESSAGE_HOST_RESPELLED = Quirk(causes.MESSAGE_URL, "the message URL spells the host or the port in another way")
MESSAGE_URL_MOVED = Quirk(causes.NOT_SENT, "the message URL is relative, and clients resolve it before the redirect")

# HTTP
MALFORMED_HTTP = Quirk(causes.HTTP_FRAMING, "a strict parser refuses the reply")
UNREAD_STATUS = Quirk(causes.HTTP_STATUS, "the answer comes under 202 or an error status")
RARE_ENCODING = Quirk(causes.NOT_MODELLED, "the reply is compressed in a way that was not asked for")
MULTI_MEMBER = Quirk(causes.NOT_MODELLED, "the gzip body has several members, and the client reads only the first")
ODD_SESSION = Quirk(causes.NOT_MODELLED, "the session id is not visible ASCII")
CUT_SHORT = Quirk(causes.NOT_ANSWERED, "the reply did not end properly")
MISLABELLED = Quirk(causes.CONTENT_TYPE, "the Content-Type is not that of the body")
JSON_TYPE_SUFFIX = Quirk(causes.CONTENT_TYPE, f"the Content-Type only begins with {JSON_TYPE}")
JSON_TYPE_CAPITALS = Quirk(causes.CONTENT_TYPE, "the Content-Type has capitals")
EVENTS_TYPE_CAPITALS = Quirk(causes.CONTENT_TYPE, "the stream's Content-Type has capitals")
RARE_TYPE = Quirk(causes.NOT_MODELLED, "the Content-Type is a list or has a suffix")

# JSON
BYTE_ORDER_MARK = Quirk(causes.JSON_TEXT, "the reply starts with a byte order mark")
MARKED_MESSAGE = Quirk(causes.JSON_TEXT, "the message starts with a byte order mark")
INVALID_UTF8 = Quirk(causes.JSON_TEXT, "the reply is not valid UTF-8")
NOT_A_NUMBER = Quirk(causes.JSON_TEXT, "the reply holds NaN or Infinity")
LONE_SURROGATE = Quirk(causes.JSON_TEXT, "the reply holds half of a surrogate pair")
PROTO_KEY = Quirk(causes.JSON_TEXT, "the message has the key __proto__")
ARRAY_BODY = Quirk(causes.BATCH, "the body is an array")
ARRAY_MESSAGE = Quirk(causes.BATCH, "the message is an array")

# Event streams
UNDELIVERED_EVENT = Quirk(causes.EVENT_STREAM, "the answer's event has another name, or no blank line ends it")
STRAY_EVENT = Quirk(causes.EVENT_STREAM, "a message event before the answer is no JSON-RPC")
ENDS_IN_CR = Quirk(causes.EVENT_STREAM, "the stream ends in a bare carriage return")
RESUMED = Quirk(causes.EVENT_STREAM, "the answer comes only when the stream is resumed")
LARGE_EVENT = Quirk(causes.EVENT_SIZE, "the answer's event is over 1 MiB")
ANSWER_IN_POST = Quirk(causes.NOT_MODELLED, "the answer is in the POST's reply, so we did not wait on the stream")

# JSON-RPC
NO_VERSION_MEMBER = Quirk(causes.ENVELOPE, 'the response lacks "jsonrpc": "2.0"')
EXTRA_MEMBER = Quirk(causes.ENVELOPE, "the response has a member beside jsonrpc, id and its result or error")
AMBIGUOUS_MEMBER = Quirk(causes.NOT_MODELLED, "the response has a method, or both a result and an error")
MALFORMED_ANSWER = Quirk(causes.ENVELOPE, "the response has neither a result object nor a well-formed error")
MALFORMED_META = Quirk(causes.RESULT_SHAPE, "the result's _meta is no object")
NO_ID = Quirk(causes.RESPONSE_ID, "the response has no usable id")
OTHER_ID = Quirk(causes.RESPONSE_ID, "the response has another id")
OTHER_ID_ON_STREAM = Quirk(causes.RESPONSE_ID, "the response on the stream has another id")
FIXED_ID = Quirk(causes.NOT_MODELLED, "the response has another id, which may happen to be the client's")
FRACTIONAL_ID = Quirk(causes.RESPONSE_ID, "the response's id is written as a fraction")


def of_route(listed: Url, first: Exchange) -> Iterator[Quirk]:
    """The quirks of the redirects that the first request to the listed URL met."""
    if not first.redirects:
        return
    yield REDIRECT if first.verb == "POST" else STREAM_REDIRECT
    route = [listed, *filter(None, map(parse_url, first.redirects))]
    was_mended = first.downgraded or any(hop.mended for hop in first.redirect_hops)
    if was_mended or not all(map(_is_within_origin, route, route[1:])):
        yield REDIRECT_ELSEWHERE if first.verb == "POST" else STREAM_REDIRECT_ELSEWHERE
    if first.verb == "POST" and not first.redirect_hops:
        yield REDIRECT_UNRECORDED
    elif first.verb == "POST" and any(hop.status not in (307, 308) for hop in first.redirect_hops):
        yield REDIRECT_AS_GET


def _is_within_origin(here: Url, there: Url) -> bool:
    """Whether a redirect stays on its origin, or only goes from HTTP to HTTPS on the default ports."""
    is_upgrade = (here.scheme, here.port, there.scheme, there.port) == ("http", 80, "https", 443)
    return here.origin == there.origin or (is_upgrade and here.host == there.host)


def of_stream(listed: Url, stream: Exchange) -> Iterator[Quirk]:
    """The quirks of the GET that opens HTTP+SSE."""
    if stream.http_deviations:
        yield MALFORMED_HTTP
    if not stream.headers.get("content-type", "").startswith(EVENTS_TYPE):
        yield STREAM_MISLABELLED
    announced = stream.reply.announced or ""
    theirs = listed.join(announced)
    if theirs is None or theirs.origin != listed.origin:
        yield MESSAGES_ELSEWHERE
    elif urlsplit(announced).netloc not in ("", listed.authority):
        yield MESSAGE_HOST_RESPELLED
    elif theirs != stream.message_url:
        yield MESSAGE_URL_MOVED


def of_answer(exchange: Exchange) -> list[Quirk]:
    """The quirks of an exchange that has a response."""
    found = _of_envelope(exchange, as_object(exchange.response))
    if exchange.via is Transport.STREAMABLE_HTTP:
        found = _of_http(exchange) + found
    elif not exchange.relayed:
        return [ANSWER_IN_POST if exchange.accepted else UNREAD_STATUS]
    return found + _of_text(exchange)


def _of_text(exchange: Exchange) -> list[Quirk]:
    """The quirks of the events and of the JSON in which the response came."""
    found: list[Quirk] = []
    reply = exchange.reply
    text = exchange.relayed[-1] if exchange.relayed else exchange.body
    is_body = not (exchange.relayed or reply.is_stream)
    if reply.is_stream and (reply.deviations or reply.strays or len(reply.messages) > 1 or len(text) > MAX_EVENT_BYTES):
        found += _of_events(exchange)
    elif exchange.via is Transport.HTTP_SSE and len(text) > MAX_EVENT_BYTES:
        found.append(LARGE_EVENT)
    if reply.is_stream and text.endswith(b"\r"):
        found.append(ENDS_IN_CR)
    if text.startswith(codecs.BOM_UTF8) and (not reply.is_stream or text.startswith(b"data", len(codecs.BOM_UTF8))):
        found.append(MARKED_MESSAGE if exchange.relayed else BYTE_ORDER_MARK)
    if reply.batched or isinstance(reply.document, list):
        found.append(ARRAY_BODY if is_body else ARRAY_MESSAGE)
    for deviation in reply.deviations:
        if deviation.startswith("holds "):
            found.append(NOT_A_NUMBER)
        elif deviation == "is not valid UTF-8" and (is_body or exchange.via is Transport.STDIO):
            found.append(INVALID_UTF8)  # on a stream, every client decodes leniently first
    if b"\\" in text and _SURROGATE.search(text) and _SURROGATE.search(_ESCAPED_BACKSLASH_OR_PAIR.sub(b"", text)):
        found.append(LONE_SURROGATE)
    if not is_body and b"__proto__" in text and _PROTO_KEY.search(text):
        found.append(PROTO_KEY)
    return found


def _of_http(exchange: Exchange) -> list[Quirk]:
    found = []
    if exchange.http_deviations:
        found.append(MALFORMED_HTTP)
    if not exchange.accepted or exchange.status == 202:
        found.append(UNREAD_STATUS)
    if exchange.headers.get("content-encoding") not in _ENCODINGS:
        found.append(RARE_ENCODING)
    if exchange.multi_member:
        found.append(MULTI_MEMBER)
    if " " in exchange.headers.get("mcp-session-id", ""):  # the stand-in of an id that is not visible ASCII
        found.append(ODD_SESSION)
    is_stream = exchange.reply.is_stream
    if exchange.fault and not is_stream:
        found.append(CUT_SHORT)
    if exchange.resumptions:
        found.append(RESUMED)
    label = exchange.headers.get("content-type", "").partition(";")[0]
    wanted = EVENTS_TYPE if is_stream else JSON_TYPE
    if label.strip() == wanted:
        return found
    if label.strip().lower() == wanted:
        found.append(EVENTS_TYPE_CAPITALS if is_stream else JSON_TYPE_CAPITALS)
    elif label.startswith(JSON_TYPE) and not is_stream:
        found.append(JSON_TYPE_SUFFIX)
    else:
        found.append(RARE_TYPE if wanted in label.lower() else MISLABELLED)
    return found


def _of_events(exchange: Exchange) -> Iterator[Quirk]:
    """The quirks of a stream that is read as clients do: only finished events count, and only those named `message`."""
    for event in EventParser().feed(exchange.body):
        if len(event.data) > MAX_EVENT_BYTES:
            yield LARGE_EVENT
        if event.name != "message" or not event.data:
            continue
        message = parse_json(event.data).value
        if message == exchange.response or (isinstance(message, list) and exchange.response in message):
            if event.data.startswith(codecs.BOM_UTF8):
                yield MARKED_MESSAGE
            return
        if not isinstance(message, dict) or message.get("jsonrpc") != "2.0" or is_response(message):
            yield STRAY_EVENT
    yield UNDELIVERED_EVENT


def _of_envelope(exchange: Exchange, response: Json) -> list[Quirk]:
    found = []
    if response.get("jsonrpc") != "2.0":
        found.append(NO_VERSION_MEMBER)
    id_ = response.get("id")
    asked = exchange.request_id
    if (type(id_) is not type(asked) or id_ != asked) and id_ != str(asked):
        found.append(_of_wrong_id(exchange, id_))
    result = exchange.result
    error = as_object(response.get("error"))
    if result is None and not (is_integer(error.get("code")) and isinstance(error.get("message"), str)):
        found.append(MALFORMED_ANSWER)
    elif len(response.keys() - {"jsonrpc", "id"}) > 1:
        found.append(EXTRA_MEMBER)
        if isinstance(response.get("method"), str) or (result is not None and error):
            found.append(AMBIGUOUS_MEMBER)
    if result and not isinstance(result.get("_meta", {}), dict):
        found.append(MALFORMED_META)
    return found


def _of_wrong_id(exchange: Exchange, id_: object) -> Quirk:
    if type(id_) is float and id_ == exchange.request_id:
        return FRACTIONAL_ID
    if type(id_) not in (int, str):
        return NO_ID
    if str(id_) in _FIRST_IDS:
        return FIXED_ID
    return OTHER_ID_ON_STREAM if exchange.reply.is_stream else OTHER_ID
