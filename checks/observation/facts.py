"""What a scan and `check` both say about a server, by the names of the columns."""

from collections.abc import Callable
from typing import Any

from checks.access import oauth
from checks.judging.grade import Verdict
from checks.observation.observe import Observation
from checks.observation.paged_list import PROMPTS, RESOURCES, TOOLS, PagedList
from checks.parse.jsontext import as_list, as_object, as_text
from checks.tools.digests import utf8
from checks.traits import Trait, named
from checks.util.text import storable

Row = dict[str, Any]

MAX_TEXT_LENGTH = 300
MAX_NAMES = 100


def stored_text(value: object, scrub: Callable[[str], str] = str) -> str | None:
    return storable(scrub(value)[:MAX_TEXT_LENGTH]) if isinstance(value, str) else None


def is_whole(listing: PagedList) -> bool:
    """Whether what is not in it can be said to be absent."""
    return listing.served and not listing.truncated


def instructions_of(seen: Observation) -> str:
    return as_text(as_object(seen.greeting and seen.greeting.result).get("instructions")) or ""


def describe(seen: Observation, verdict: Verdict, scrub: Callable[[str], str], traits: list[Trait]) -> Row:
    return {
        "access": seen.access.value,
        "access_reason": seen.reason,
        "transport": seen.transport and seen.transport.value,
        "era": seen.era and seen.era.value,
        "protocol_version": seen.protocol_version,
        "readiness": verdict.readiness.value,
        "blockers": list(verdict.blockers),
        "must_failures": verdict.must_failures,
        **{"sdk_family" if kind == "sdk" else str(kind): name for kind, name in named(traits).items()},
        **(_open_server(seen, scrub) if seen.is_open else {}),
        **(_wall(seen.oauth) if seen.oauth and seen.oauth.resource_lookups else {}),
    }


def _open_server(seen: Observation, scrub: Callable[[str], str]) -> Row:
    counts = {
        column: len(listing.entries) if (listing := seen.listings[kind]).served else None
        for column, kind in (("tool_count", TOOLS), ("prompt_count", PROMPTS), ("resource_count", RESOURCES))
    }
    return counts | {
        "instructions_bytes": len(utf8(instructions_of(seen))) if seen.greeting else None,
        "pre_release": seen.pre_release,
        "server_name": stored_text(seen.server_info.get("name"), scrub),
        "server_version": stored_text(seen.server_info.get("version"), scrub),
        "capabilities": [stored_text(name) for name in sorted(filter(seen.declares, seen.capabilities))[:MAX_NAMES]],
        "extensions": [
            stored_text(name) for name in sorted(as_object(seen.capabilities.get("extensions")))[:MAX_NAMES]
        ],
        "uses_session": seen.handshake is not None and seen.handshake.session is not None,
        "lists_truncated": any(listing.truncated for listing in seen.listings.values()),
        "lists_gated": seen.lists_gated,
    }


def _wall(found: oauth.OAuthDiscovery) -> Row:
    issuer, unsettled = found.issuer, oauth.is_unsettled(found.issuer_lookups)
    row: Row = {
        "uses_oauth": found.uses_oauth or (None if found.resource_found is None or unsettled else False),
        "resource_metadata": found.resource_found,
        "resource_match": found.resource_match,
        "repeated_pointer": len(found.pointers) > 1,
        "issuer_metadata": bool(issuer) or (None if unsettled or found.resource_found is None else False),
    }
    if issuer:
        row["pkce_s256"] = (
            "S256" in as_list(issuer.get("code_challenge_methods_supported")) if found.grants_codes else None
        )
        row["client_id_documents"] = issuer.get("client_id_metadata_document_supported") is True
        row["dynamic_registration"] = bool(as_text(issuer.get("registration_endpoint")))
    return row
