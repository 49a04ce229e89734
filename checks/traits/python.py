"""The Python SDK, and the frameworks on it."""

import re
from collections.abc import Iterable, Iterator

from checks.observation.transcript import Exchange
from checks.parse.jsontext import Json, as_object, as_text
from checks.protocol import spec
from checks.traits.clues import Clues
from checks.traits.trait import Detector, Kind, TraitDefinition

_MISMATCH = re.compile(r"mcp-method header does not match")
_DJANGO_REFUSAL = re.compile(r"Session required for stateful server$")
_GRADIO_PATH = "/gradio_api/mcp"
_SDKS = ("python-1", "python-2")
_OVER_HTTP = "supports 2026-07-28 over Streamable HTTP: serve that, and check that no proxy drops the Mcp-* headers."


def _is_2(clues: Clues) -> bool:
    """Whether it is SDK 2.x. On HTTP+SSE that too speaks the old protocol, but it alone sorts a result's keys."""
    as_sent = clues.envelope_order[:1] == ["jsonrpc"]  # or a gateway has sorted them
    return clues.seen.is_modern or (as_sent and (clues.sorts_handshake or clues.sorts_tools))


def _schema_title(tool: Json) -> str | None:
    return as_text(as_object(tool.get("inputSchema")).get("title"))


def _is_titled_arguments(tool: Json) -> bool:
    return (title := _schema_title(tool)) is not None and title == f"{as_text(tool.get('name'))}Arguments"


def _errors_of_1(clues: Clues) -> Iterator[Exchange]:
    if _is_2(clues):
        return
    for exchange, _ in clues.refusals:
        empty_data = exchange.code == spec.INVALID_PARAMS and as_object(exchange.error).get("data") == ""
        if empty_data or as_object(exchange.response).get("id") == "server-error":
            yield exchange


def _shape_of_1(clues: Clues) -> Iterator[Exchange]:
    if not _is_2(clues) and clues.envelope_order[:1] == ["jsonrpc"]:
        yield from clues.announces("/?session_id=")
        yield from clues.lists(_is_titled_arguments)


def _errors_of_2(clues: Clues) -> Iterator[Exchange]:
    yield from clues.says(_MISMATCH)
    if not _is_2(clues):
        return
    for exchange, message in clues.refusals:
        if (message, as_object(exchange.error).get("data")) == ("Method not found", exchange.method):
            yield exchange


def _shape_of_2(clues: Clues) -> Iterable[Exchange]:
    return clues.announces("/?session_id=") if _is_2(clues) and clues.envelope_order[:1] == ["jsonrpc"] else ()


def _is_from_fastmcp(tool: Json) -> bool:
    if "_meta" in tool and as_object(tool["_meta"]).keys() & {"fastmcp", "_fastmcp"}:
        return True
    return "outputSchema" in tool and "x-fastmcp-wrap-result" in as_object(tool["outputSchema"])


def _fastmcp_tools(*, on_2: bool) -> Detector:
    return lambda clues: clues.lists(_is_from_fastmcp) if _is_2(clues) == on_2 else ()


def _gradio(clues: Clues) -> Iterator[Exchange]:
    yield from clues.announces(_GRADIO_PATH)
    yield from (exchange for exchange in clues.own if _GRADIO_PATH in exchange.url.partition("?")[0])


def _is_from_fastapi_mcp(tool: Json) -> bool:
    return _is_titled_arguments(tool) and "\n\n### Responses:\n" in (as_text(tool.get("description")) or "")


def _django(clues: Clues) -> Iterator[Exchange]:
    yield from clues.says(_DJANGO_REFUSAL, plainly=True)
    yield from clues.lists(lambda tool: _schema_title(tool) == "_get_server_instructionsArguments")


def _advice_to_wait(framework: str, how: str) -> str:
    return (
        f"Do not upgrade `mcp` by itself: {framework} {how}. "
        "Upgrade to a release of it that supports `mcp` 2.x once there is one, or serve the tools with `mcp` 2.x alone."
    )


PYTHON = (
    TraitDefinition(
        Kind.SDK,
        "python-1",
        "Python SDK 1.x",
        _errors_of_1,
        _shape_of_1,
        product="Python SDK",
        upgrade="Upgrade the Python package `mcp` to 2.x, and serve Streamable HTTP. If a framework brings `mcp` in, "
        "which cannot always be told from the wire, upgrade that instead: Gradio, fastapi-mcp, django-mcp-server "
        "and `fastmcp` before 4 may not start on `mcp` 2.x.",
    ),
    TraitDefinition(
        Kind.SDK,
        "python-2",
        "Python SDK 2.x",
        _errors_of_2,
        _shape_of_2,
        product="Python SDK",
        setting=f"The Python package `mcp` 2.x {_OVER_HTTP}",
    ),
    TraitDefinition(
        Kind.SDK,
        "fastmcp-legacy",
        "FastMCP 2 or 3",
        hint=_fastmcp_tools(on_2=False),
        outranks=_SDKS,
        product="FastMCP",
        upgrade="Upgrade `fastmcp` to 4.x, which builds on `mcp` 2.x, and serve Streamable HTTP.",
    ),
    TraitDefinition(
        Kind.SDK,
        "fastmcp-4",
        "FastMCP 4",
        hint=_fastmcp_tools(on_2=True),
        outranks=_SDKS,
        product="FastMCP",
        setting=f"`fastmcp` 4.x {_OVER_HTTP}",
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "fastmcp",
        "FastMCP for Python",
        lambda clues: clues.lists(_is_from_fastmcp),
        needs=("fastmcp-legacy", "fastmcp-4"),
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "gradio",
        "Gradio",
        _gradio,
        needs=_SDKS,
        upgrade=_advice_to_wait("Gradio 6.34", "requires `mcp<2`"),
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "fastapi-mcp",
        "fastapi-mcp",
        lambda clues: clues.lists(_is_from_fastapi_mcp),
        needs=_SDKS,
        upgrade=_advice_to_wait("fastapi-mcp 0.4", "does not start on 2.x"),
    ),
    TraitDefinition(
        Kind.FRAMEWORK,
        "django-mcp-server",
        "django-mcp-server",
        _django,
        needs=_SDKS,
        upgrade=_advice_to_wait("django-mcp-server 0.5", "does not start on 2.x"),
    ),
)
