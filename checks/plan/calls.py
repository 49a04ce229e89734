"""Calls of real tools, which only their owner can opt in to."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from checks.observation.observe import Observation
from checks.observation.transcript import Request, Transport, Until
from checks.parse.jsontext import Json, as_list, as_object
from checks.plan import probes
from checks.plan.dialogue import Dialogue, Steps, encode_header, with_headers
from checks.plan.scope import Trigger
from checks.plan.session_keeper import SessionKeeper
from checks.tools.definition import Tool

ASKING_METHODS = {"sampling": "sampling/createMessage", "elicitation": "elicitation/create"}
MAX_ROUNDS = 4
_SAMPLES: dict[str, Any] = {"string": probes.INVENTED + "value", "integer": 1, "boolean": True}


def call_tools(keeper: SessionKeeper, seen: Observation) -> Steps[None]:
    """Call tools with invalid arguments, and then run the triggers. No call is repeated: the first may have run."""
    dialogue = keeper.dialogue
    for tool in callable_tools(seen, dialogue.scope.call_tools)[: dialogue.scope.max_tools]:
        yield from keeper.send(
            dialogue.request("bad-args", "tools/call", {"name": tool.name, "arguments": {}}), repeat=False
        )
        if dialogue.is_modern and dialogue.is_http:
            for request in _mismatched_parameter(dialogue, tool):
                yield from dialogue.send(request)
    tools = {tool.name: tool for tool in seen.tools if isinstance(tool.name, str)}
    for trigger in dialogue.scope.triggers:
        if dialogue.is_modern:
            yield from _modern_scenario(dialogue, trigger, tools.get(trigger.tool))
        else:
            yield from _legacy_scenario(keeper, trigger)


def required_arguments(tool: Tool) -> list[str]:
    required = as_list(tool.input.document.get("required")) if tool.input else []
    return [name for name in required if isinstance(name, str)]


def callable_tools(seen: Observation, policy: str) -> list[Tool]:
    """The tools that the policy lets us call, and for which a call can be made invalid.

    Only a missing required argument is provably invalid: servers run tools despite unknown ones.
    """
    names = [tool.name for tool in seen.tools]
    tools = []
    for tool in seen.tools:
        is_allowed = policy == "all" or (policy == "safe" and tool.annotations.get("readOnlyHint") is True)
        if is_allowed and isinstance(tool.name, str) and required_arguments(tool) and names.count(tool.name) == 1:
            tools.append(tool)
    return tools


def _mirrored(schema: Json) -> Iterator[tuple[str, str, Json]]:
    """Each argument that has a usable header annotation: its name, its header and its schema."""
    for name, value in as_object(schema.get("properties")).items():
        header = as_object(value).get("x-mcp-header")
        if isinstance(header, str) and probes.HEADER_TOKEN.fullmatch(header):
            yield name, f"Mcp-Param-{header}", value


def _mismatched_parameter(dialogue: Dialogue, tool: Tool) -> Iterator[Request]:
    """A call with no `Mcp-Param` header, and one with a wrong one.

    The arguments stay invalid, in case the server does not compare the header.
    """
    for name, header, schema in _mirrored(tool.input.document if tool.input else {}):
        kind = schema.get("type")
        if isinstance(kind, str) and kind in _SAMPLES and set(required_arguments(tool)) - {name}:
            call = dialogue.modern(
                "param-header", "tools/call", {"name": tool.name, "arguments": {name: _SAMPLES[kind]}}
            )
            yield call
            yield with_headers(call, {header: "false" if kind == "boolean" else "0"})
            return


def _parameter_headers(schema: Json, arguments: Json) -> dict[str, str]:
    """The `Mcp-Param` headers that mirror these arguments, nested ones too."""
    headers = {}
    for name, header, _ in _mirrored(schema):
        if (value := arguments.get(name)) is not None:
            headers[header] = encode_header(str(value).lower() if isinstance(value, bool) else str(value))
    for name, value in arguments.items():
        if isinstance(value, dict):
            headers |= _parameter_headers(as_object(as_object(schema.get("properties")).get(name)), value)
    return headers


def _stub_answer(trigger: Trigger) -> Json:
    if trigger.kind == "elicitation":
        return {"action": "accept", "content": trigger.answer or {}}
    content = {"type": "text", "text": trigger.answer or "A stub answer from mcp-rollcall."}
    return {"role": "assistant", "content": content, "model": probes.INVENTED + "stub", "stopReason": "endTurn"}


def _modern_scenario(dialogue: Dialogue, trigger: Trigger, tool: Tool | None) -> Steps[None]:
    """Call a trigger's tool, and answer its `input_required` results with the stub."""
    params: Json = {"name": trigger.tool, "arguments": trigger.arguments}
    headers = _parameter_headers(tool.input.document, trigger.arguments) if tool and tool.input else {}
    probe = f"trigger-{trigger.kind}"
    continuation: Json = {}
    for _ in range(MAX_ROUNDS):
        call = dialogue.modern(probe, "tools/call", params | continuation, clientCapabilities={trigger.kind: {}})
        exchange = yield from dialogue.send(with_headers(call, headers))
        result = as_object(exchange.result)
        if result.get("resultType") != "input_required":
            return
        asked = as_object(result.get("inputRequests"))
        ours = [
            key for key, request in asked.items() if as_object(request).get("method") == ASKING_METHODS[trigger.kind]
        ]
        continuation = {}
        if ours:
            continuation["inputResponses"] = dict.fromkeys(ours, _stub_answer(trigger))
        if "requestState" in result:
            continuation["requestState"] = result["requestState"]


def _legacy_scenario(keeper: SessionKeeper, trigger: Trigger) -> Steps[None]:
    """Call a trigger's tool, and answer the server's own request with the stub."""
    dialogue = keeper.dialogue
    # Some servers ask on the standing stream, not on the call's own. A session may have only one.
    if dialogue.via is Transport.STREAMABLE_HTTP and not dialogue.has_sent("get"):
        yield from dialogue.send(with_headers(dialogue.stream_request("get", Until.HELD), dialogue.legacy_headers))
    call = dialogue.legacy(
        f"trigger-{trigger.kind}", "tools/call", {"name": trigger.tool, "arguments": trigger.arguments}
    )
    yield from keeper.send(replace(call, answers={ASKING_METHODS[trigger.kind]: _stub_answer(trigger)}), repeat=False)
