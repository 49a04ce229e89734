"""The published revisions of MCP. A new one is one more record here."""

from dataclasses import dataclass
from enum import StrEnum

from checks.observation.transcript import Transport


class Era(StrEnum):
    MODERN = "modern"
    DUAL = "dual"  # of a server that serves both, never of a revision
    LEGACY = "legacy"


@dataclass(frozen=True)
class Revision:
    id: str
    era: Era
    transport: Transport  # the HTTP transport that it defines
    readiness_tests: tuple[str, ...] = ()  # the rules that a server passes to be ready for it
    site: str = "https://modelcontextprotocol.io/specification"

    @property
    def text(self) -> str:
        return f"{self.site}/{self.id}"


# Frozen to the tests of the July 2026 public scan, so that figures compare.
JULY_TESTS = ("discover.implemented", "modern.served", "header.method-mismatch")

REVISIONS = {
    revision.id: revision
    for revision in (
        Revision("2024-11-05", Era.LEGACY, Transport.HTTP_SSE),
        Revision("2025-03-26", Era.LEGACY, Transport.STREAMABLE_HTTP),
        Revision("2025-06-18", Era.LEGACY, Transport.STREAMABLE_HTTP),
        Revision("2025-11-25", Era.LEGACY, Transport.STREAMABLE_HTTP),
        Revision("2026-07-28", Era.MODERN, Transport.STREAMABLE_HTTP, JULY_TESTS),
    )
}
LEGACY_REVISIONS = tuple(id_ for id_, revision in REVISIONS.items() if revision.era is Era.LEGACY)
MODERN_REVISIONS = tuple(id_ for id_, revision in REVISIONS.items() if revision.era is Era.MODERN)

# For clauses to say when they came and went.
R2024_11, R2025_03, R2025_06, R2025_11, R2026_07 = tuple(REVISIONS)[:5]

FIRST_MODERN = MODERN_REVISIONS[0]
NEWEST = max(REVISIONS)
OPENING = R2026_07  # of a visit's first request; the rest use the newest that both sides know
HEADLINE = R2026_07  # what the `readiness` column and the report are about. A promise: it never moves

# The SDKs still negotiate 2024-10-07, a draft from before the first published revision.
HANDSHAKE_VERSIONS = ("2024-10-07", *LEGACY_REVISIONS)


def revision_of(version: str) -> str:
    """The published revision whose text governs a version."""
    return max((revision for revision in REVISIONS if revision <= version), default=R2024_11)
