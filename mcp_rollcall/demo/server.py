"""The demo server over HTTP: modern, dual-era, legacy with or without sessions, or HTTP+SSE."""

import base64
import json
import math
import uuid
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

import trio

from checks.parse.jsontext import Json, as_object
from checks.plan.dialogue import NAMED_METHODS
from checks.plan.probes import PADDED_NAME
from checks.protocol import spec
from checks.protocol.revisions import FIRST_MODERN, LEGACY_REVISIONS, R2025_03, R2025_11
from checks.protocol.spec import META
from checks.rules.health import SLOW_LIST_MS
from mcp_rollcall.demo.loopback import Request, Response, as_json, as_page
from mcp_rollcall.demo.methods import Answer, Methods, Refusal

_SSE_HEADERS = {"content-type": "text/event-stream", "x-accel-buffering": "no"}
_STREAM_FLAWS = frozenset({"stream.ends", "stream.unbuffered"})
# Wordings that make a synthetic server recognisable as an SDK family, so that the demo's report has some.
_MISMATCH_WORDING = {
    "python": "mcp-method header does not match.",
    "typescript": "the request headers and body disagree.",
}


def event(message: Json) -> bytes:
    return b"event: message\ndata: " + json.dumps(message).encode() + b"\n\n"


@dataclass
class Server:
    """A handler for one MCP endpoint. Its flaws are those of its `methods`."""

    kind: str = "modern"  # or dual, legacy, stateful or sse
    methods: Methods = field(default_factory=Methods)
    sdk: str | None = None  # python or typescript: whose errors it copies
    notification_body: bytes = b""  # of its 202 replies
    sessions: set[str] = field(default_factory=set)
    _streams: dict[str, trio.MemorySendChannel[Json]] = field(default_factory=dict)
    _unsent: dict[str, bytes] = field(default_factory=dict)  # by the id of the event before it
    _first_connection: int | None = None
    _has_crashed: bool = False

    def has_flaw(self, flaw: str) -> bool:
        return flaw in self.methods.flaws

    def __call__(self, request: Request) -> Response:
        if self._first_connection is None:
            self._first_connection = request.connection
        if self._has_crashed:
            return as_page(502, "Bad gateway")
        if refusal := self._refuse_foreign(request):
            return refusal
        if request.verb != "POST":
            return self._answer_other_verb(request)
        if self.kind == "sse" and "?stream=" not in request.target:
            return as_page(405, "Method not allowed")
        if request.headers.get("content-type") != "application/json" and not self.has_flaw("http.rejects-non-json"):
            return as_page(415, "Send JSON")
        if request.message is None:
            return self._as_response(self.methods.refuse(None, Refusal(spec.PARSE_ERROR, "Parse error.", 400)))
        response = self._answer_post(request, request.message)
        if self.has_flaw("health.responsive") and str(request.method).endswith("/list"):
            response.delay = SLOW_LIST_MS / 1000
        return response

    def _refuse_foreign(self, request: Request) -> Response | None:
        """The reply to a request with a foreign Host or Origin, or None if it may go on.

        With the flaw `health.survives`, refusing an https Origin also crashes the server.
        """
        host = request.headers.get("host", "")
        origin = request.headers.get("origin")
        if request.verb == "OPTIONS" and self.has_flaw("origin.preflight"):
            allowed = {"access-control-allow-origin": origin or "", "access-control-allow-credentials": "true"}
            return Response(headers=allowed)
        if host.endswith(".invalid") and not self.has_flaw("origin.host-header"):
            return as_page(421, "Unknown host")
        is_own = origin is None or origin.partition("://")[2] == host
        if is_own or self.has_flaw("origin.validated") or (origin == "null" and self.has_flaw("origin.sensible")):
            return None
        self._has_crashed = self.has_flaw("health.survives") and str(origin).startswith("https")
        return as_page(400 if self.has_flaw("origin.status-403") else 403, "Foreign origin")

    def _answer_other_verb(self, request: Request) -> Response:
        session = request.headers.get("mcp-session-id", "")
        if self.kind == "sse" and request.verb == "GET":
            key = uuid.uuid4().hex
            url = f"{request.path}?stream={key}"
            announced = json.dumps({"uri": url}) if self.has_flaw("sse.endpoint-event") else url
            return Response(
                200, f"event: endpoint\ndata: {announced}\n\n".encode(), _SSE_HEADERS, self._open_stream(key)
            )
        last_event_id = request.headers.get("last-event-id", "")
        if request.verb == "GET" and last_event_id in self._unsent:
            return Response(200, self._unsent.pop(last_event_id), _SSE_HEADERS)
        if request.verb == "DELETE" and session in self.sessions:
            if request.headers.get("mcp-protocol-version", R2025_11) not in LEGACY_REVISIONS:
                return as_page(400, "Unsupported version")
            self.sessions.remove(session)
            return Response()
        wrong = self.has_flaw("http.get-delete-405") or self.has_flaw("legacy.get-stream")
        return as_page(404) if wrong else Response(405, headers={"allow": "POST"})

    def _open_stream(self, key: str) -> AsyncGenerator[bytes, None]:
        sender, messages = trio.open_memory_channel[Json](math.inf)
        self._streams[key] = sender

        async def events() -> AsyncGenerator[bytes, None]:
            try:
                async for message in messages:
                    yield event(message)
            finally:
                if self._streams.get(key) is sender:  # the next call may have opened its stream already
                    del self._streams[key]

        return events()

    def _answer_post(self, request: Request, message: Json) -> Response:
        params = as_object(message.get("params"))
        claims_modern = META + "protocolVersion" in as_object(params.get("_meta"))
        claims_modern |= request.headers.get("mcp-protocol-version", "") >= FIRST_MODERN
        modern = self.kind == "modern" or (self.kind == "dual" and claims_modern)
        try:
            if modern and "id" in message:
                self._check_modern(request, params)
            elif not modern and self.kind != "sse":
                self._check_legacy(request)
            first = request.connection == self._first_connection
            answer = self.methods.answer(message, modern=modern, first_connection=first)
        except Refusal as refusal:
            id_ = "server-error" if self.sdk == "python" and not modern else message.get("id")
            return self._as_response(self.methods.refuse(id_, refusal))
        if self.kind == "sse" or request.method is None:
            return self._send_on_stream(request.target.partition("?stream=")[2] or "call", answer)
        response = self._as_response(answer)
        if not modern and response.headers.get("content-type") == _SSE_HEADERS["content-type"]:
            self._add_priming_event(request, response)
        if self.kind == "stateful" and request.method == "initialize":
            session = uuid.uuid4().hex
            if self.has_flaw("legacy.session-id"):
                session = f"no. {session}"  # a space is not allowed
            response.headers["mcp-session-id"] = session
            self.sessions.add(session)
        return response

    def _add_priming_event(self, request: Request, response: Response) -> None:
        """Start the stream with the empty event that 2025-11-25 asks for, from which a client can resume."""
        if self.methods.version != R2025_11 or self.has_flaw("legacy.priming-event"):
            return
        key = f"before-{as_object(request.message).get('id')}"
        if self.has_flaw("legacy.stream-retry") and request.method == "prompts/list":
            self._unsent[key] = response.body
            response.body = b""
        response.body = f"id: {key}\ndata:\n\n".encode() + response.body

    def _send_on_stream(self, key: str, answer: Answer) -> Response:
        if key not in self._streams:
            return as_page(404)
        for message in answer.messages:
            self._streams[key].send_nowait(message)
        if self.kind != "sse":
            self._streams[key].close()
        return Response(202)

    def _check_legacy(self, request: Request) -> None:
        """Raise a `Refusal` if the session or the version header is wrong."""
        session = request.headers.get("mcp-session-id")
        code = -32000 if self.sdk == "typescript" else -32600
        if self.kind == "stateful" and request.method != "initialize":
            if session is None:
                status = 404 if self.has_flaw("legacy.session-missing-400") else 400
                raise Refusal(code, "Bad Request: Server not initialized.", status)
            if session not in self.sessions:
                raise Refusal(code, "No such session.", 400 if self.has_flaw("legacy.session-ended-404") else 404)
        version = request.headers.get("mcp-protocol-version", R2025_03)
        if version not in LEGACY_REVISIONS and not self.has_flaw("legacy.version-header"):
            raise Refusal(code, "Bad Request: Unsupported protocol version.", 400)

    def _check_modern(self, request: Request, params: Json) -> None:
        """Raise a `Refusal` for a handshake, or for headers that disagree with the body."""
        if request.method == "initialize":
            if self.has_flaw("version.named-to-legacy"):
                raise Refusal(spec.METHOD_NOT_FOUND, "Method not found.", 404)
            raise self.methods.unsupported(params.get("protocolVersion"))
        if "mcp-session-id" in request.headers and self.has_flaw("session.ignored"):
            raise Refusal(spec.INVALID_REQUEST, "No such session.", 404)
        if self._has_wrong_header(request, params):
            raise Refusal(
                spec.HEADER_MISMATCH, _MISMATCH_WORDING.get(self.sdk or "", "A header is unlike the body."), 400
            )

    def _has_wrong_header(self, request: Request, params: Json) -> bool:
        """Whether a header is missing or disagrees with the body, and no flaw makes the server overlook that.

        If a flaw makes it overlook a wrong version, this also changes `params` to a version that the server speaks.
        """
        headers = request.headers
        method = str(request.method)
        if self.has_flaw("header.case-insensitive") and "MCP-METHOD" in request.raw_headers:
            return True
        name = headers.get("mcp-name")
        if name == PADDED_NAME and self.has_flaw("header.whitespace"):  # our HTTP parser has stripped the spaces
            return True
        if name and not name.isascii() and self.has_flaw("header.invalid-characters"):
            name = name.encode("latin-1").decode()
        if name and name.startswith("=?base64?") and not self.has_flaw("header.name-base64"):
            name = base64.b64decode(name[9:-2]).decode()
        version = as_object(params.get("_meta")).get(META + "protocolVersion")
        arguments = as_object(params.get("arguments"))
        region = arguments.get("region", arguments.get("api_key"))
        stated = headers.get("mcp-protocol-version", version)
        mismatch = "version.legacy-header-mismatch" if stated in LEGACY_REVISIONS else "version.header-mismatch"
        # Each way in which a header can be wrong, by the flaw that makes the server overlook it.
        wrong = {
            "version.header-required": "mcp-protocol-version" not in headers,
            mismatch: version is not None and stated != version,
            "header.method-required": "mcp-method" not in headers,
            "header.method-mismatch": headers.get("mcp-method", method) != method,
            "header.name-validated": name != params.get(NAMED_METHODS.get(method, "")),
            "header.param-validated": headers.get("mcp-param-region") != region,
        }
        if wrong[mismatch] and self.has_flaw(mismatch):
            params["_meta"][META + "protocolVersion"] = self.methods.revisions[0]
        return any(is_wrong and not self.has_flaw(flaw) for flaw, is_wrong in wrong.items())

    def _as_response(self, answer: Answer) -> Response:
        if not answer.messages:
            return Response(answer.status, self.notification_body)
        needs_stream = answer.stays_open or len(answer.messages) > 1
        prefers_stream = self.kind == "stateful" or bool(self.methods.flaws & _STREAM_FLAWS)
        if answer.status != 200 or not (needs_stream or prefers_stream):
            mislabelled = {"content-type": "text/plain"} if self.has_flaw("http.content-type") else {}
            return as_json(answer.messages[0], answer.status, mislabelled)
        headers = _SSE_HEADERS | ({"x-accel-buffering": "yes"} if self.has_flaw("stream.unbuffered") else {})
        rest = self._open_stream("call") if answer.stays_open or self.has_flaw("stream.ends") else None
        return Response(200, b"".join(map(event, answer.messages)), headers, rest)
