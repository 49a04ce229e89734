"""What tool calls return. A scan sends none of these."""

from checks.judging.rule import MUST, PRACTICE, Doubt, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.parse.jsontext import as_list, as_object
from checks.plan.calls import ASKING_METHODS, required_arguments
from checks.protocol import message_shapes
from checks.protocol.revisions import R2025_06
from checks.protocol.spec import METHOD_NOT_FOUND
from checks.rules.expect import completed, doubt_about, drew, expect_shape, last_tries
from checks.rules.messages import STACK_TRACE
from checks.util.text import quote

_CALLS = ("ghost-tool", "bad-args", "trigger-sampling", "trigger-elicitation")


def _declares_tools(seen: Observation) -> bool:
    return seen.declares("tools")


def _has_required_arguments(seen: Observation) -> bool:
    return any(map(required_arguments, seen.tools))


def _called(exchange: Exchange) -> str:
    return f"tool {quote(exchange.params.get('name'))}"


@rule(
    "tools.unknown-is-error",
    PRACTICE,
    when=_declares_tools,
    probes=["ghost-tool"],
    spec="server/tools#error-handling",
    fix="Answer a call of an unknown tool with the JSON-RPC error -32602.",
    public=True,
)
def unknown_tool_is_a_protocol_error(seen: Observation) -> Notes:
    """An unknown tool draws a protocol error, not a result."""
    exchange = seen.need("ghost-tool")
    if doubt := doubt_about(exchange):
        yield doubt
    elif exchange.error is None:
        yield Problem(exchange, drew(exchange))


@rule(
    "tools.validates-input",
    MUST,
    when=_has_required_arguments,
    probes=["bad-args"],
    spec="server/tools#security-considerations",
    fix="Validate arguments against the inputSchema before the tool runs.",
    public=True,
)
def invalid_arguments_are_refused(seen: Observation) -> Notes:
    """A call that lacks required arguments is refused."""
    seen.need("bad-args")
    for exchange in last_tries(seen, "bad-args"):
        result = exchange.result
        if doubt := doubt_about(exchange):
            yield doubt
        elif exchange.code == METHOD_NOT_FOUND or as_object(result).get("resultType") == "input_required":
            yield Doubt(exchange, f"{_called(exchange)} neither ran nor refused its arguments")
        elif result is not None and result.get("isError") is not True:
            yield Problem(exchange, f"{_called(exchange)} succeeded without its required arguments")


@rule(
    "tools.error-useful",
    PRACTICE,
    when=_has_required_arguments,
    probes=["bad-args"],
    spec="server/tools#error-handling",
    fix="Say in the error's content which argument is wrong, and keep stack traces out of it.",
    public=True,
)
def errors_help_the_model(seen: Observation) -> Notes:
    """A refused call names the argument at fault, and is no stack trace."""
    seen.need("bad-args")
    for exchange in last_tries(seen, "bad-args"):
        result = as_object(exchange.result)
        if doubt := doubt_about(exchange):
            yield doubt
        elif result.get("isError") is True or exchange.error:
            blocks = [str(as_object(block).get("text", "")) for block in as_list(result.get("content"))]
            text = "\n".join(map(str, exchange.error.values()) if exchange.error else blocks)
            tool = next(tool for tool in seen.tools if tool.name == exchange.params["name"])
            if STACK_TRACE.search(text) or not any(name in text for name in required_arguments(tool)):
                yield Problem(
                    exchange, f"{_called(exchange)} does not plainly name its missing argument: {quote(text)}"
                )


@rule(
    "tools.result-shape",
    MUST,
    when=lambda seen: completed(seen, *_CALLS),
    probes=_CALLS,
    spec="schema#calltoolresult",
    fix="Return content as an array of typed blocks, also when the call fails.",
    public=True,
)
def results_are_well_typed(seen: Observation) -> Notes:
    """The result of a call is well typed."""
    for exchange in completed(seen, *_CALLS):
        yield from expect_shape(
            seen, exchange, f"the result of {_called(exchange)}", exchange.result, message_shapes.CALLED
        )


def _scenario(seen: Observation, kind: str) -> Notes:
    """Expect the trigger's tool to ask for sampling or elicitation, and to finish with our answer."""
    last = seen.need(f"trigger-{kind}")
    calls = seen.all(f"trigger-{kind}")
    if seen.is_modern:
        results = [as_object(exchange.result) for exchange in calls]
        requests = [as_object(ask) for result in results for ask in as_object(result.get("inputRequests")).values()]
    else:
        requests = [message for exchange in calls for message in exchange.reply.messages]
    result = last.result
    if not any(request.get("method") == ASKING_METHODS[kind] for request in requests):
        yield doubt_about(last) or Problem(last, f"{_called(last)} never asked for {kind}: {drew(last)}")
    elif result is None or result.get("isError") or result.get("resultType") == "input_required":
        yield Problem(last, f"{_called(last)} asked for {kind}, but did not finish with the answer")


@rule(
    "client.sampling",
    PRACTICE,
    probes=["trigger-sampling"],
    spec="client/sampling",
    fix="Ask with sampling/createMessage (from 2026-07-28 inside input_required), and finish with the answer.",
    public=True,
)
def sampling_works(seen: Observation) -> Notes:
    """The tool that the owner names asks for sampling, and accepts the stub's answer."""
    yield from _scenario(seen, "sampling")


@rule(
    "client.elicitation",
    PRACTICE,
    since=R2025_06,
    probes=["trigger-elicitation"],
    spec="client/elicitation",
    fix="Ask with elicitation/create (from 2026-07-28 inside input_required), and finish with the answer.",
    public=True,
)
def elicitation_works(seen: Observation) -> Notes:
    """The tool that the owner names asks for elicitation, and accepts the stub's answer."""
    yield from _scenario(seen, "elicitation")
