"""The limits that model APIs put on every request's tools, as their vendors or users state them. None was run."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from checks.clients import causes, tool_limits
from checks.clients.evidence import Evidence
from checks.clients.outcome import Obstacle
from checks.clients.tool_limits import ToolLimit

SOURCES_READ = "2026-12-29"


class Limit(NamedTuple):
    """One limit of an API: in words, where it is stated, and as a test."""

    says: str
    source: str
    test: ToolLimit


@dataclass(frozen=True)
class ModelApi:
    kind: ClassVar[str] = "model_api"
    basis: ClassVar[str] = "documented"

    id: str
    title: str
    limits: tuple[Limit, ...]
    version: str = SOURCES_READ

    @property
    def source(self) -> str:
        return self.limits[0].source


def refusals(api: ModelApi, evidence: Evidence) -> list[Obstacle]:
    """The obstacles to a request with all the server's tools. An API refuses such a request whole."""
    listing = evidence.listing
    if evidence.no_list and evidence.no_list.cause.is_doubt:
        return [evidence.no_list]
    if evidence.tool_count is None:
        return [Obstacle(causes.LIST_NOT_READ, listing.first)]
    obstacles = []
    for limit in api.limits:
        for breach in evidence.breaches(limit.test):
            obstacles.append(breach._replace(drops=None, source=limit.source))
    if listing.truncated:
        obstacles.append(Obstacle(causes.LIST_NOT_READ, listing.last))
    return obstacles


def _names(pattern: str, source: str) -> Limit:
    return Limit(f"A name matches `{pattern}`", source, tool_limits.names_match(pattern))


def _argument_names(pattern: str, source: str) -> Limit:
    return Limit(f"An argument's name matches `{pattern}`", source, tool_limits.property_names_match(pattern))


def _root_lacks(keywords: str, source: str) -> Limit:
    says = f"The root of an input schema has none of {', '.join(f'`{keyword}`' for keyword in keywords.split())}"
    return Limit(says, source, tool_limits.roots_lack(keywords.split()))


def _takes_an_object(source: str) -> Limit:
    return Limit("An input schema is of type `object`", source, tool_limits.inputs_are_objects)


def _at_most(count: int, source: str) -> Limit:
    return Limit(f"A request has at most {count} tools", source, tool_limits.at_most(count))


_GITHUB = "https://github.com/"

OPENAI = ModelApi(
    "openai-api",
    "OpenAI Chat Completions API",
    (
        _names(
            "[A-Za-z0-9_-]{1,64}",
            _GITHUB + "openai/openai-python/blob/main/src/openai/types/shared_params/function_definition.py",
        ),
        _takes_an_object(_GITHUB + "langchain-ai/langchainjs/issues/9804"),
        _root_lacks("oneOf anyOf allOf enum const not", _GITHUB + "feigeCode/navop/issues/247"),
        Limit(
            "An array in an input schema has `items`",
            _GITHUB + "ogx-ai/ogx/issues/3004",
            tool_limits.arrays_have_items,
        ),
        _at_most(128, _GITHUB + "vishalmysore/Tools4AI/issues/16"),
    ),
)
ANTHROPIC = ModelApi(
    "anthropic-api",
    "Anthropic Messages API",
    (
        _takes_an_object(_GITHUB + "anthropics/anthropic-sdk-python/blob/main/src/anthropic/types/tool_param.py"),
        _names("[A-Za-z0-9_-]{1,128}", _GITHUB + "home-assistant/core/issues/147760"),
        _root_lacks("oneOf anyOf allOf", _GITHUB + "langchain-ai/langchain/issues/39271"),
        _argument_names("[A-Za-z0-9_.-]{1,64}", _GITHUB + "n8n-io/n8n/issues/30590"),
        Limit(
            "An input schema is valid JSON Schema",
            _GITHUB + "anthropics/claude-code/issues/86664",
            tool_limits.input_schemas_are_valid,
        ),
        Limit("Names are unique", _GITHUB + "onyx-dot-app/onyx/issues/9229", tool_limits.names_are_unique),
    ),
)
GEMINI = ModelApi(
    "gemini-api",
    "Gemini API",
    (_names("[A-Za-z_][A-Za-z0-9_.:-]{0,127}", _GITHUB + "googleapis/python-genai/blob/main/google/genai/types.py"),),
)

MODEL_APIS = (OPENAI, ANTHROPIC, GEMINI)
