"""Prompts, and completions of their arguments."""

from checks.judging.rule import MUST, SHOULD, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.paged_list import PROMPTS
from checks.parse.jsontext import as_list, as_object
from checks.protocol import message_shapes
from checks.protocol.revisions import R2025_03
from checks.protocol.spec import INVALID_PARAMS, METHOD_NOT_FOUND
from checks.rules.expect import (
    completed,
    drew,
    expect_list_shape,
    expect_refusals,
    expect_shape,
    expect_whole_list,
    has_list,
)


@rule(
    "prompts.shape",
    MUST,
    when=has_list(PROMPTS),
    probes=["prompts"],
    spec="schema#prompt",
    fix="Give each prompt and each of its arguments a string name; leave optional fields out in place of null.",
    public=True,
)
def prompts_are_well_typed(seen: Observation) -> Notes:
    """Prompts and their arguments are well typed."""
    yield from expect_whole_list(seen.listings[PROMPTS])
    yield from expect_list_shape(seen, seen.listings[PROMPTS], "prompt")


@rule(
    "prompts.messages",
    MUST,
    when=lambda seen: completed(seen, "prompt"),
    probes=["prompt"],
    spec="server/prompts#promptmessage",
    fix="Give each message the role user or assistant and one content block; give an embedded resource a mimeType.",
    public=True,
)
def messages_are_well_typed(seen: Observation) -> Notes:
    """The messages of a prompt are well typed, and an embedded resource names its media type."""
    for exchange in completed(seen, "prompt"):
        yield from expect_shape(seen, exchange, "prompts/get", exchange.result, message_shapes.GOT_PROMPT)
        for message in as_list(as_object(exchange.result).get("messages")):
            block = as_object(as_object(message).get("content"))
            if block.get("type") == "resource" and "mimeType" not in as_object(block.get("resource")):
                yield Problem(exchange, "prompts/get embeds a resource with no mimeType")


@rule(
    "prompts.missing-arguments",
    SHOULD,
    when=lambda seen: seen.last("bare-prompt"),
    probes=["bare-prompt"],
    spec="server/prompts#error-handling",
    fix="Check a prompt's arguments first, and answer a missing required one with -32602.",
    public=True,
)
def missing_arguments_are_an_error(seen: Observation) -> Notes:
    """A prompt without its required arguments draws -32602."""
    yield from expect_refusals(seen, ("bare-prompt",), INVALID_PARAMS)


@rule(
    "prompts.unknown",
    SHOULD,
    when=lambda seen: seen.declares("prompts"),
    probes=["ghost-prompt", "ghost-completion"],
    spec="server/prompts#error-handling",
    fix="Answer an unknown prompt name with -32602, in completions too.",
    public=True,
)
def unknown_prompt_is_an_error(seen: Observation) -> Notes:
    """An unknown prompt, or a completion for one, draws -32602."""
    yield from expect_refusals(seen, ("ghost-prompt", "ghost-completion"), INVALID_PARAMS)


def _suggestions(seen: Observation) -> list[object]:
    return as_list(as_object(as_object(seen.need("complete").result).get("completion")).get("values"))


def _is_undeclared(seen: Observation) -> bool:
    return seen.last("complete") is not None and not seen.declares("completions")


@rule(
    "completion.shape",
    MUST,
    when=lambda seen: completed(seen, "complete"),
    probes=["complete"],
    spec="server/utilities/completion#completeresult",
    fix="Return completion.values as at most 100 strings.",
    public=True,
)
def completions_are_well_typed(seen: Observation) -> Notes:
    """A completion is well typed, and has at most 100 values."""
    exchange = seen.need("complete")
    yield from expect_shape(seen, exchange, "completion/complete", exchange.result, message_shapes.COMPLETION)
    if (count := len(_suggestions(seen))) > message_shapes.MAX_COMPLETIONS:
        yield Problem(exchange, f"completion/complete has {count} values")


@rule(
    "completion.declared",
    MUST,
    since=R2025_03,
    when=_is_undeclared,
    probes=["complete"],
    spec="server/utilities/completion#capabilities",
    fix="Declare the completions capability.",
    public=True,
)
def completions_are_declared(seen: Observation) -> Notes:
    """A server that suggests values declares `completions`."""
    if _suggestions(seen):
        yield Problem(seen.need("complete"), "completion/complete has values, but completions is not declared")


@rule(
    "completion.errors",
    SHOULD,
    since=R2025_03,
    when=lambda seen: seen.last("complete"),
    probes=["complete", "bare-completion"],
    spec="server/utilities/completion#error-handling",
    fix="Answer completion/complete if you declare completions, with -32602 if it has no argument; else with -32601.",
    public=True,
)
def completion_errors_are_standard(seen: Observation) -> Notes:
    """A completion draws -32601 exactly when the capability is not declared, and -32602 if it names no argument."""
    exchange = seen.need("complete")
    if _is_undeclared(seen):
        if not _suggestions(seen):  # or else it is the declaration that is missing
            yield from expect_refusals(seen, ("complete",), METHOD_NOT_FOUND)
    elif exchange.code == METHOD_NOT_FOUND:
        yield Problem(exchange, f"completions is declared, but {drew(exchange)}")
    else:
        yield from expect_refusals(seen, ("bare-completion",), INVALID_PARAMS)
