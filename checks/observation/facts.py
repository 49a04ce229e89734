"""What a scan and `check` both say about a server, by the names of the columns."""

from collections.abc import Callable
from typing import Any

from checks.access import oauth
from checks.judging.grade import Verdict
from checks.observation.observe import Observation
from checks.observation.paged_list import PROMPTS, RESOURCES, TOOLS, PagedList
from checks.observation.transcript import result_of
from checks.parse.jsontext import as_list, as_object, as_text
from checks.tools.digests import utf8
from checks.traits import Trait, one_name_per_kind
from checks.util.text import storable

Row = dict[str, Any]

MAX_TEXT_LENGTH = 300
MAX_NAMES = 100


def stored_text(value: object, scrub: Callable[[str], str] = str) -> str | None:
    """A server's string, scrubbed and shortened for a table. None for any other value."""
    return storable(scrub(value)[:MAX_TEXT_LENGTH]) if isinstance(value, str) else None


def is_whole(listing: PagedList) -> bool:
    """Whether the list was read to its end, so that what is not in it is absent."""
    return listing.served and not listing.truncated


def instructions_of(seen: Observation) -> str:
    return as_text(result_of(seen.greeting).get("instructions")) or ""


def describe(seen: Observation, verdict: Verdict, scrub: Callable[[str], str], traits: list[Trait]) -> Row:
    """The facts about a server, by column. Those that do not apply to it are left out."""
    row: Row = {
        "access": seen.access.value,
        "access_reason": seen.reason,
        "transport": seen.transport.value if seen.transport else None,
        "era": seen.era.value if seen.era else None,
        "protocol_version": seen.protocol_version,
        "readiness": verdict.readiness.value,
        "blockers": list(verdict.blockers),
        "must_failures": verdict.must_failures,
    }
    for kind, name in one_name_per_kind(traits).items():
        row["sdk_family" if kind == "sdk" else kind] = name
    if seen.is_open:
        row |= _open_server(seen, scrub)
    if seen.oauth and seen.oauth.resource_lookups:
        row |= _wall(seen.oauth)
    return row


def _open_server(seen: Observation, scrub: Callable[[str], str]) -> Row:
    capabilities = sorted(filter(seen.declares, seen.capabilities))
    extensions = sorted(as_object(seen.capabilities.get("extensions")))
    return {
        "tool_count": _count(seen.listings[TOOLS]),
        "prompt_count": _count(seen.listings[PROMPTS]),
        "resource_count": _count(seen.listings[RESOURCES]),
        "instructions_bytes": len(utf8(instructions_of(seen))) if seen.greeting else None,
        "pre_release": seen.pre_release,
        "server_name": stored_text(seen.server_info.get("name"), scrub),
        "server_version": stored_text(seen.server_info.get("version"), scrub),
        "capabilities": [stored_text(name) for name in capabilities[:MAX_NAMES]],
        "extensions": [stored_text(name) for name in extensions[:MAX_NAMES]],
        "uses_session": seen.handshake is not None and seen.handshake.session is not None,
        "lists_truncated": any(listing.truncated for listing in seen.listings.values()),
        "lists_gated": seen.lists_gated,
    }


def _count(listing: PagedList) -> int | None:
    return len(listing.entries) if listing.served else None


def _wall(found: oauth.OAuthDiscovery) -> Row:
    issuer = found.issuer
    is_unsettled = found.resource_found is None or oauth.is_unsettled(found.issuer_lookups)
    if_not_found = None if is_unsettled else False
    row: Row = {
        "uses_oauth": True if found.uses_oauth else if_not_found,
        "resource_metadata": found.resource_found,
        "resource_match": found.resource_match,
        "repeated_pointer": len(found.pointers) > 1,
        "issuer_metadata": True if issuer else if_not_found,
    }
    if issuer:
        has_s256 = "S256" in as_list(issuer.get("code_challenge_methods_supported"))
        row["pkce_s256"] = has_s256 if found.grants_codes else None
        row["client_id_documents"] = issuer.get("client_id_metadata_document_supported") is True
        row["dynamic_registration"] = bool(as_text(issuer.get("registration_endpoint")))
    return row
