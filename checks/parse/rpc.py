"""The JSON-RPC messages in a reply."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from checks.limits import MAX_STREAM_MESSAGES
from checks.parse.jsontext import NOT_JSON, TOO_LARGE, Json, as_list, parse_json
from checks.parse.sse import Event, EventParser, looks_like_events
from checks.util.text import quote


@dataclass(slots=True)
class Reply:
    """A parsed body: its messages, and how they were framed."""

    messages: list[Json] = field(default_factory=list)
    responses: list[Json] = field(default_factory=list)  # those of the messages that answer a request
    document: Any = None  # the whole body, if it is JSON of any kind
    is_stream: bool = False
    announced: str | None = None  # the data of an HTTP+SSE `endpoint` event
    batched: bool = False  # an event or a line held an array of messages, which 2025-03-26 alone allows
    primed: bool = False  # the stream's first event has an id and no data
    retry_ms: int | None = None
    deviations: list[str] = field(default_factory=list)
    strays: list[bytes] = field(default_factory=list)  # whatever stood where a message should
    unreadable: str | None = None  # the limit that stopped the parser

    def add(self, raw: bytes) -> Any:
        """Parse one JSON text, record the messages in it, and return its value."""
        parsed = parse_json(raw)
        if parsed.unreadable not in (None, NOT_JSON):
            self.unreadable = parsed.unreadable
            return None
        candidates = as_list(parsed.value)[:MAX_STREAM_MESSAGES] or [parsed.value]
        messages = [message for message in candidates if is_message(message)]
        if not messages:
            self.strays.append(raw)
        elif isinstance(parsed.value, list):
            self.batched = True
        self.messages += messages
        self.responses += filter(is_response, messages)
        self.deviations += parsed.deviations
        return parsed.value


def is_message(value: object) -> bool:
    """Whether a value is a JSON-RPC message. An `error` key is not enough: gateways and OAuth servers send one too."""
    if not isinstance(value, dict):
        return False
    answers = "id" in value and ("result" in value or isinstance(value.get("error"), dict))
    return "jsonrpc" in value or answers or isinstance(value.get("result"), dict)


def is_response(message: Json) -> bool:
    return "result" in message or "error" in message or "method" not in message


def parse_body(body: bytes) -> Reply:
    """Parse an HTTP body as JSON or as an event stream. The bytes decide which, because servers mislabel both."""
    return _parse_stream(body) if looks_like_events(body) else _parse_document(body)


def _parse_document(body: bytes) -> Reply:
    reply = Reply()
    if body.strip():
        reply.document = reply.add(body)
    if reply.batched:
        reply.batched = False
        reply.deviations.append("comes wrapped in an array")
    return reply


def _parse_stream(body: bytes) -> Reply:
    parser = EventParser()
    events = parser.feed(body)
    reply = Reply(is_stream=True, retry_ms=parser.retry_ms)
    if parser.overflowed or len(events) > MAX_STREAM_MESSAGES:
        reply.unreadable = TOO_LARGE
    reply.primed = bool(events and events[0].id and not events[0].data.strip())
    for event in events[:MAX_STREAM_MESSAGES]:
        _add_event(reply, event)
    if unfinished := parser.pending():
        had_response = bool(reply.responses)
        _add_event(reply, unfinished)
        if reply.responses and not had_response:
            reply.deviations.append("is in an event that no blank line ends")
    return reply


def _add_event(reply: Reply, event: Event) -> None:
    if event.name == "endpoint" and reply.announced is None:
        reply.announced = event.data.decode(errors="replace").strip()
    elif event.data.strip():
        responses_before = len(reply.responses)
        reply.add(event.data)
        if event.name != "message" and len(reply.responses) > responses_before:
            reply.deviations.append(f"is in an event named {quote(event.name, 40)}, which clients ignore")


def parse_relayed(messages: Iterable[bytes]) -> Reply:
    """Parse the messages that came on a shared channel: a held stream, or standard output."""
    reply = Reply()
    for raw in messages:
        reply.add(raw)
    return reply
