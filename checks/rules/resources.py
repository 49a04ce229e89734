"""Resources, binary content and icons."""

import re

from checks.judging.rule import MUST, PRACTICE, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.observation.paged_list import RESOURCES, TEMPLATES
from checks.observation.transcript import Exchange
from checks.parse.jsontext import Json, as_list, as_object
from checks.protocol import message_shapes
from checks.protocol.revisions import R2025_11, R2026_07
from checks.protocol.spec import INVALID_PARAMS
from checks.rules.expect import completed, expect_list_shape, expect_refusals, expect_shape, expect_whole_list, has_list
from checks.util.text import quote

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}(?:==)?|[A-Za-z0-9+/]{3}=?)?")


@rule(
    "resources.shape",
    MUST,
    when=has_list(RESOURCES, TEMPLATES),
    probes=["resources", "templates", "read"],
    spec="schema#resource",
    fix="Give each resource a name and a percent-encoded URI, each template an RFC 6570 one, "
    "and contents a text or blob.",
    public=True,
)
def resources_are_well_typed(seen: Observation) -> Notes:
    """Resources, templates and contents are well typed, with valid URIs and URI templates."""
    for kind, noun, key in ((RESOURCES, "resource", "uri"), (TEMPLATES, "template", "uriTemplate")):
        listing = seen.listings[kind]
        if kind is RESOURCES or listing.pages:
            yield from expect_whole_list(listing)
        yield from expect_list_shape(seen, listing, noun, key)
    for exchange in completed(seen, "read"):
        yield from expect_shape(seen, exchange, "resources/read", exchange.result, message_shapes.READ)


def _binary_content(seen: Observation) -> list[tuple[Exchange, str]]:
    found = []
    for exchange in completed(seen, "read", "prompt"):
        result = as_object(exchange.result)
        blocks = [as_object(as_object(message).get("content")) for message in as_list(result.get("messages"))]
        contents = [*as_list(result.get("contents")), *(block.get("resource") for block in blocks)]
        values = [as_object(each).get("blob") for each in contents]
        values += [block.get("data") for block in blocks if block.get("type") in ("image", "audio")]
        found += [(exchange, value) for value in values if isinstance(value, str)]
    return found


@rule(
    "resources.base64",
    MUST,
    when=_binary_content,
    probes=["read", "prompt"],
    spec="server/resources#security-considerations",
    fix="Encode blobs, images and audio in plain Base64, with no data: prefix.",
    public=True,
)
def binary_content_is_base64(seen: Observation) -> Notes:
    """Blobs, and the images and audio of prompts, are Base64."""
    for exchange, encoded in _binary_content(seen):
        if not _BASE64.fullmatch("".join(encoded.split())):
            yield Problem(exchange, f"{exchange.method} has binary content that is not Base64")


@rule(
    "resources.not-found",
    MUST,
    since=R2026_07,
    when=lambda seen: seen.declares("resources"),
    probes=["ghost-resource"],
    spec="server/resources#error-handling",
    fix="Answer a read of a missing resource with -32602, never with empty contents.",
    public=True,
)
def missing_resource_is_an_error(seen: Observation) -> Notes:
    """A missing resource draws -32602."""
    yield from expect_refusals(seen, ("ghost-resource",), INVALID_PARAMS)


def _icons(seen: Observation) -> list[tuple[Exchange | None, object]]:
    holders: list[tuple[Exchange | None, Json]] = [(seen.greeting, seen.server_info)]
    holders += [entry for listing in seen.listings.values() for entry in listing.objects if "icons" in entry[1]]
    return [(page, as_object(icon).get("src")) for page, holder in holders for icon in as_list(holder.get("icons"))]


@rule(
    "icons.safe-scheme",
    PRACTICE,
    since=R2025_11,
    when=_icons,
    probes=["discover", "initialize", "tools", "prompts", "resources"],
    spec="base#icons",
    fix="Serve icons from https or data URIs; clients must reject the others.",
    public=True,
)
def icons_are_safe(seen: Observation) -> Notes:
    """Icon sources are https or data URIs."""
    for page, source in _icons(seen):
        if not str(source).lower().startswith(("https://", "data:")):
            yield Problem(page, f"an icon comes from {quote(source)}")
