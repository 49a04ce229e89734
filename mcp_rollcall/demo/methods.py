"""The demo server's MCP methods, in either era and on any transport."""

from dataclasses import dataclass, field
from typing import Any

from checks.parse.jsontext import Json, as_object
from checks.plan.calls import ASKING_METHODS
from checks.plan.probes import INVENTED
from checks.protocol import spec
from checks.protocol.message_shapes import LOG_LEVELS
from checks.protocol.revisions import LEGACY_REVISIONS, R2025_11, R2026_07
from checks.protocol.spec import INVALID_PARAMS, META, METHOD_NOT_FOUND
from mcp_rollcall.demo import content

_TOOLS_THAT_ASK = {"summarise": "sampling", "confirm": "elicitation"}
_QUESTIONS: dict[str, Json] = {
    "sampling": {"messages": [{"role": "user", "content": {"type": "text", "text": "Summarise."}}], "maxTokens": 50},
    "elicitation": {"message": "Go on?", "requestedSchema": {"type": "object", "properties": {}}},
}
_WRONG_NOT_FOUND_CODES = {
    "rpc.reserved-codes": -32050,
    "rpc.legacy-codes": -32001,
    "rpc.own-codes": -32404,
    "legacy.not-found-code": 0,
}


class Refusal(Exception):
    """A JSON-RPC error, with the status that it takes on HTTP."""

    def __init__(self, code: int, message: str, status: int = 200, data: Any = None) -> None:
        super().__init__(message)
        self.status = status
        self.error: Json = {"code": code, "message": message}
        if data is not None:
            self.error["data"] = data


@dataclass
class Answer:
    """The messages to send for one that came in, with their HTTP status."""

    messages: list[Json] = field(default_factory=list)
    status: int = 200
    stays_open: bool = False  # a subscription, or a call that waits for the client


@dataclass
class Methods:
    """Answers JSON-RPC messages: correctly, except for its `flaws`."""

    flaws: frozenset[str] = frozenset()
    version: str = R2025_11  # the newest that `initialize` agrees to
    revisions: tuple[str, ...] = (R2026_07,)  # the modern ones that it speaks
    offers: tuple[str, ...] = ("tools", "prompts", "resources")
    extensions: tuple[str, ...] = ()
    tools: list[Json] | None = None
    tools_run: list[str] = field(default_factory=list)
    _tool_list_requests: int = 0

    def answer(self, message: Json, *, modern: bool, first_connection: bool = True) -> Answer:
        method = message.get("method")
        id_ = message.get("id")
        params = as_object(message.get("params"))
        if method is None:  # the client's answer to our question, whose id holds the call's
            return Answer([self._envelope(int(str(id_).removeprefix("ask-")), _text("Done."))], 202)
        if id_ is None:
            return self._answer_notification(method, params)
        try:
            if isinstance(id_, str) and "rpc.string-id" in self.flaws:
                raise Refusal(spec.INVALID_REQUEST, "The id must be a number.", 400)
            if modern:
                self._check_meta(params)
            if modern and method == "subscriptions/listen":
                return Answer(self._subscription_messages(id_), stays_open=True)
            if not modern and method == "tools/call" and (kind := self._question_kind(params)):
                question = {"jsonrpc": "2.0", "id": f"ask-{id_}", "method": ASKING_METHODS[kind]}
                return Answer([question | {"params": _QUESTIONS[kind]}], stays_open=True)
            result = self._result(method, params, modern, first_connection)
        except Refusal as refusal:
            return self.refuse(id_, refusal)
        if modern:
            is_cacheable = method.endswith(("/list", "/discover", "/read"))
            hints = {"ttlMs": 60_000, "cacheScope": "public"} if is_cacheable else {}
            result = {"resultType": "complete", **hints, **result, "_meta": {META + "serverInfo": content.IDENTITY}}
        for flaw in self.flaws & content.EDITS.keys():
            edited_method, edit = content.EDITS[flaw]
            if edited_method == method:
                edit(result)
        return Answer([*self._messages_before_result(params, modern), self._envelope(id_, result)])

    def _messages_before_result(self, params: Json, modern: bool) -> list[Json]:
        sent: list[Json] = []
        if modern and "stream.no-requests" in self.flaws:
            sent.append({"jsonrpc": "2.0", "id": "ask", "method": "roots/list"})
        if "stream.no-unasked" in self.flaws:
            sent.append(_notification("tools/list_changed"))
        if "logging.declared" in self.flaws:
            sent.append(_notification("message", level="info", data="Working."))
        if "stream.notification-shape" in self.flaws:
            sent.append(_notification("message", level="loud", data="Working."))
        if token := as_object(params.get("_meta")).get("progressToken"):
            steps = (1, 1) if "stream.progress" in self.flaws else (1, 2)
            sent += [_notification("progress", progressToken=token, progress=step) for step in steps]
        return sent

    @staticmethod
    def refuse(id_: Any, refusal: Refusal) -> Answer:
        return Answer([{"jsonrpc": "2.0", "id": id_, "error": refusal.error}], refusal.status)

    def _check_meta(self, params: Json) -> None:
        meta = as_object(params.get("_meta"))
        version = meta.get(META + "protocolVersion")
        if (version is None or META + "clientCapabilities" not in meta) and "meta.required-fields" not in self.flaws:
            raise Refusal(INVALID_PARAMS, "A required _meta field is missing.", 400)
        if version and META + "clientInfo" not in meta and "meta.client-info-optional" in self.flaws:
            raise Refusal(INVALID_PARAMS, "clientInfo is missing.", 400)
        if version not in (*self.revisions, None) and "version.unsupported" not in self.flaws:
            raise self.unsupported(version)
        if meta.get(META + "logLevel", "info") not in LOG_LEVELS and "logging.invalid-level" not in self.flaws:
            raise Refusal(INVALID_PARAMS, "Unknown log level.")

    def unsupported(self, version: Any) -> Refusal:
        """The refusal of a version, which lists the supported ones."""
        supported = list(self.revisions)
        if "version.supported-agrees" in self.flaws:
            supported.append("2026-09-01")
        data = {"supported": supported, "requested": version}
        return Refusal(spec.UNSUPPORTED_VERSION, "Unsupported protocol version.", 400, data)

    def _envelope(self, id_: Any, result: Json) -> Json:
        stray = {"error": None} if "rpc.envelope" in self.flaws else {}
        return {"jsonrpc": "2.0", "id": str(id_) if "rpc.id-echo" in self.flaws else id_, "result": result, **stray}

    def _answer_notification(self, method: str, params: Json) -> Answer:
        if method == "notifications/cancelled":
            is_stale = str(params.get("requestId")).startswith(INVENTED)
            if is_stale and self.flaws & {"legacy.stale-cancel", "stdio.stale-cancel"}:
                return self.refuse(None, Refusal(INVALID_PARAMS, "No such request.", 400))
        elif method != "notifications/initialized" and "rpc.ignores-notifications" in self.flaws:
            return self.refuse(None, Refusal(METHOD_NOT_FOUND, "Method not found."))
        return Answer(status=200 if "http.notification-202" in self.flaws else 202)

    def _subscription_messages(self, id_: Any) -> list[Json]:
        first = "tools/list_changed" if "listen.acknowledged" in self.flaws else "subscriptions/acknowledged"
        params = {"_meta": {META + "subscriptionId": id_}, "notifications": {"toolsListChanged": True}}
        messages = [_notification(first, **params)]
        if "listen.filtered" in self.flaws:
            messages.append(_notification("prompts/list_changed", **params))
        if "listen.graceful-end" in self.flaws:
            messages.append(_notification("cancelled", requestId=id_))
        return messages

    def _capabilities(self, modern: bool) -> Json:
        declared: Json = {name: {"listChanged": name == "tools"} for name in self.offers}
        if "prompts" in declared and "completion.declared" not in self.flaws:
            declared["completions"] = {}
        if "list.served-is-declared" in self.flaws:
            del declared["tools"]
        if self.flaws & {"deprecated.logging", "logging.invalid-level", "stream.notification-shape"}:
            declared["logging"] = {}
        if modern and self.extensions:
            declared["extensions"] = {name: {} for name in self.extensions}
        return declared

    def _result(self, method: str, params: Json, modern: bool, first_connection: bool) -> Json:
        """The result of a request. An error is raised as a `Refusal`."""
        offered = method.partition("/")[0].replace("completion", "prompts") in self.offers
        match method:
            case "server/discover" if modern and "discover.implemented" not in self.flaws:
                return {"supportedVersions": list(self.revisions), "capabilities": self._capabilities(modern)}
            case "initialize" if not modern:
                asked = params.get("protocolVersion")
                agrees = "legacy.version-negotiation" in self.flaws or (
                    asked in LEGACY_REVISIONS and asked < self.version
                )
                agreed = {"protocolVersion": asked if agrees else self.version}
                return agreed | {"capabilities": self._capabilities(modern), "serverInfo": content.IDENTITY}
            case "ping" if not modern:
                return {}
            case "ping" if "http.removed-methods-404" in self.flaws:
                raise Refusal(METHOD_NOT_FOUND, "Method not found.")
            case "logging/setLevel" if not modern:
                if params.get("level") not in LOG_LEVELS and "logging.invalid-level" not in self.flaws:
                    raise Refusal(INVALID_PARAMS, "Unknown log level.")
                return {}
            case _ if not offered or (method == "prompts/list" and "list.declared-works" in self.flaws):
                pass  # refused below, as an unknown method
            case _ if "modern.served" in self.flaws:
                raise Refusal(spec.INVALID_REQUEST, "Send initialize first.", 400)
            case "tools/list":
                is_nameless = META + "clientInfo" not in as_object(params.get("_meta"))
                if is_nameless and "meta.client-info-ignored" in self.flaws:
                    return {"tools": []}
                return self._tool_page(params.get("cursor"), first_connection)
            case "prompts/list" | "resources/list" if "cursor" in params:
                raise Refusal(INVALID_PARAMS, "Unknown cursor.")
            case "prompts/list":
                return {"prompts": content.prompts()}
            case "resources/list":
                return {"resources": content.resources()}
            case "resources/templates/list":
                return {"resourceTemplates": content.templates()}
            case "resources/read":
                return self._read(params.get("uri"), modern)
            case "prompts/get" | "completion/complete":
                if as_object(params.get("ref", params)).get("name") != "review" and "prompts.unknown" not in self.flaws:
                    raise Refusal(INVALID_PARAMS, "Unknown prompt.")
                return self._prompt(params) if method == "prompts/get" else self._complete(params)
            case "tools/call":
                return self._call(params)
        return self._unknown_method(modern)

    def _prompt(self, params: Json) -> Json:
        lacks_topic = params.get("name") == "review" and "topic" not in as_object(params.get("arguments"))
        if lacks_topic and "prompts.missing-arguments" not in self.flaws:
            raise Refusal(INVALID_PARAMS, "The topic is missing.")
        return {"messages": [{"role": "user", "content": {"type": "text", "text": "Review the note."}}]}

    def _complete(self, params: Json) -> Json:
        if "argument" not in params and "completion.errors" not in self.flaws:
            raise Refusal(INVALID_PARAMS, "The argument is missing.")
        return {"completion": {"values": ["style"]}}

    def _unknown_method(self, modern: bool) -> Json:
        if "rpc.bad-request-errors" in self.flaws:
            return {}
        code = spec.INVALID_REQUEST if "rpc.standard-codes" in self.flaws else METHOD_NOT_FOUND
        trace = "\n    at dispatch (server.js:12:3)" if "rpc.concise-message" in self.flaws else ""
        is_404 = modern and "http.unknown-method-404" not in self.flaws
        raise Refusal(code, "Method not found." + trace, 404 if is_404 else 200)

    def _tool_page(self, cursor: Any, first_connection: bool) -> Json:
        tools = content.tools() if self.tools is None else self.tools
        self._tool_list_requests += 1
        if "list.same-set" in self.flaws and not first_connection:
            tools = tools[:-1]
        if "list.same-order" in self.flaws and self._tool_list_requests > 1:
            tools = tools[::-1]
        is_paged = bool(self.flaws & {"page.cursor-works", "cache.scope-across-pages"})
        if is_paged and cursor in (None, "next"):
            if cursor is None or "page.cursor-works" in self.flaws:
                return {
                    "tools": tools[:-1] if "cache.scope-across-pages" in self.flaws else tools,
                    "nextCursor": "next",
                }
            return {"tools": tools[-1:], "cacheScope": "private"}
        if cursor is not None and "page.invalid-cursor" not in self.flaws:
            raise Refusal(INVALID_PARAMS, "Unknown cursor.")
        return {"tools": tools}

    def _read(self, uri: Any, modern: bool) -> Json:
        if uri == content.NOTE_URI:
            return {"contents": [{"uri": uri, "text": "Welcome."}]}
        if "resources.not-found" in self.flaws:
            return {"contents": []}
        code = INVALID_PARAMS if modern else spec.RESOURCE_NOT_FOUND
        for flaw, wrong_code in _WRONG_NOT_FOUND_CODES.items():
            if flaw in self.flaws:
                code = wrong_code
        raise Refusal(code, "No such resource.")

    def _question_kind(self, params: Json) -> str | None:
        """What the called tool asks the client for: sampling, elicitation or nothing."""
        kind = _TOOLS_THAT_ASK.get(str(params.get("name")))
        return None if f"client.{kind}" in self.flaws else kind

    def _call(self, params: Json) -> Json:
        name = params.get("name")
        tool = next((tool for tool in content.tools() if tool["name"] == name), None)
        if tool is None:
            if name and "tools.unknown-is-error" in self.flaws:
                return _text("Unknown tool.") | {"isError": True}
            raise Refusal(INVALID_PARAMS, "Unknown tool: no key matches it.")
        missing = [key for key in tool["inputSchema"]["required"] if key not in as_object(params.get("arguments"))]
        if missing and "tools.validates-input" not in self.flaws:
            complaint = "Failed." if "tools.error-useful" in self.flaws else f"{missing[0]} is required."
            return _text(complaint) | {"isError": True}
        if (kind := self._question_kind(params)) and "inputResponses" not in params:
            question = {"method": ASKING_METHODS[kind], "params": _QUESTIONS[kind]}
            return {"resultType": "input_required", "inputRequests": {"question": question}, "requestState": "asked"}
        self.tools_run.append(tool["name"])
        return _text("Done.")


def _text(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "structuredContent": {"text": text}}


def _notification(name: str, **params: Any) -> Json:
    return {"jsonrpc": "2.0", "method": f"notifications/{name}", "params": params}
