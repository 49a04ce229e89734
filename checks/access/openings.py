"""What counts as an MCP answer to the opening requests."""

import json
import re

from checks.access import http_hints
from checks.observation.transcript import Exchange
from checks.parse.jsontext import as_list
from checks.protocol import spec
from checks.protocol.revisions import FIRST_MODERN, LEGACY_REVISIONS

OPENING_PROBES = ("initialize", "discover", "modern-list")

_ABOUT_THE_VERSION = re.compile(
    r"protocol[ _-]?version|(?:unsupported|invalid|incompatible) (?:mcp |protocol )?version|unsupported protocol"
    r"|version.{0,40}(?:not supported|unsupported|mismatch)",
    re.I,
)
_TAKEN = re.compile(r"already (?:been )?(?:initiali[sz]ed|connected to a transport)", re.I)


def offered_versions(exchange: Exchange) -> list[str]:
    """The versions in a discover result, or in a refusal of our version."""
    if exchange.result is not None:
        is_discover = exchange.method == "server/discover"
        return spec.versions_in(exchange.result.get("supportedVersions")) if is_discover else []
    return spec.versions_in(exchange.error_data.get("supported"))


def shows_modern(exchange: Exchange) -> bool:
    """Whether the reply is one that only a modern server gives. A served list, or a 404 with -32601, is not."""
    offered = offered_versions(exchange)
    if exchange.result is None and exchange.code not in spec.MODERN_CODES:
        return False
    if offered:
        return max(offered) >= FIRST_MODERN
    # Older servers were free to use these codes, and did so under 200.
    return exchange.result is None and exchange.status in (400, None)


def looks_modern(exchange: Exchange) -> bool:
    """Whether the reply has a form that came with the modern era. It is weaker than `shows_modern`."""
    is_typed = exchange.sent_version is not None and "resultType" in (exchange.result or {})
    return is_typed or shows_modern(exchange) or (exchange.status, exchange.code) == (404, spec.METHOD_NOT_FOUND)


def shows_handshake(exchange: Exchange) -> bool:
    """Whether the reply is a real `initialize` result. Some servers answer anything with an empty one."""
    result = exchange.result or {}
    described = isinstance(result.get("serverInfo"), dict) and isinstance(result.get("capabilities"), dict)
    return described or isinstance(result.get("protocolVersion"), str)


def _refusal(exchange: Exchange) -> str:
    """The text of a refusal: its JSON-RPC error, or else its wording."""
    return json.dumps(exchange.error)[:2_000] if exchange.error else http_hints.complaint(exchange)


def refuses_version(exchange: Exchange) -> bool:
    return _ABOUT_THE_VERSION.search(_refusal(exchange)) is not None


def named_revisions(exchange: Exchange) -> list[str]:
    """The legacy revisions that a refusal mentions, in whatever form."""
    text = _refusal(exchange)
    return [revision for revision in LEGACY_REVISIONS if revision in text]


def shows_taken_session(exchange: Exchange) -> bool:
    """Whether the server has one transport for all clients, and says that another client came first."""
    text = _refusal(exchange)
    if not text and exchange.status == 500:
        text = exchange.body[:2_000].decode(errors="replace")
    return _TAKEN.search(text) is not None


def shows_pre_release(exchange: Exchange) -> bool:
    """Whether the reply has the draft's error for a version. The code counts only with a list of versions."""
    listed = bool(as_list(exchange.error_data.get("supported")))
    return listed and exchange.code == spec.PRE_RELEASE_UNSUPPORTED_VERSION
