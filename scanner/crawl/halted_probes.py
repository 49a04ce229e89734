"""Stop sending a probe that unrelated servers fail after.

The scan stops sending a probe once servers in three domains, and at least a third of all that failed, have failed after
it. Rules that need the probe are then `not_probed`. The handshake, `tools/list` and `ping` are never halted.

A server that fails after a visit's last request goes unnoticed. That request is often DELETE, so a scan follows it with
a `ping` on 100 endpoints or one in 20, whichever is more. Once one has failed that way, all get the `ping`.
"""

import logging
from collections import defaultdict

from checks.observation.harm import Harm
from checks.plan.probes import ORDINARY
from scanner.formats.listings import Target

log = logging.getLogger(__name__)

_READINESS_PROBES = ("method-mismatch", "prompts", "resources")  # a modern server gets discover whatever happens
MIN_DOMAINS = 3
MIN_SHARE = 1 / 3  # of all domains that failed: an outage of a platform catches its visits at any probe
# How many endpoints get a ping after DELETE: whichever is more.
WATCHED_SHARE = 0.05
WATCHED_ENDPOINTS = 100


def suspect_probes(harm: Harm) -> list[str]:
    """Those of a harm's suspects that a visit can do without."""
    return [exchange.probe for exchange in harm.suspects if exchange.probe not in ORDINARY]


class HaltedProbes:
    """The probes that this scan no longer sends, and the failures that count towards that."""

    def __init__(self, endpoints: int) -> None:
        self._watched_share = max(WATCHED_SHARE, WATCHED_ENDPOINTS / max(endpoints, 1))
        self.reasons: dict[str, str] = {}  # by probe; visits under way see it grow
        self._failed_domains: set[str] = set()
        self._domains_after: dict[str, set[str]] = defaultdict(set)

    def watches_delete(self, target: Target) -> bool:
        """Whether to see if this server outlives DELETE. That costs a request, so it is a sample until one has not."""
        is_drawn = int(target.endpoint_id[:8], 16) < self._watched_share * 16**8
        return is_drawn or "delete" in self._domains_after

    def note(self, target: Target, harm: Harm) -> None:
        """Record that a server gave only errors after some probes, and halt any that too many domains failed after."""
        if not harm.was_steady:  # a flaky server fails anywhere
            return
        self._failed_domains.add(target.domain)
        for probe in suspect_probes(harm):
            domains = self._domains_after[probe]
            domains.add(target.domain)
            if probe not in self.reasons and len(domains) >= max(MIN_DOMAINS, MIN_SHARE * len(self._failed_domains)):
                self.reasons[probe] = f"servers in {len(domains)} domains gave only errors after it"
                log.warning("The probe %s is no longer sent, because %s; see `audit`.", probe, self.reasons[probe])

    @property
    def doubts(self) -> list[str]:
        """Why the scan's readiness figures cannot be believed."""
        return [
            f"the probe {probe}, which readiness needs, was halted because {why}"
            for probe, why in self.reasons.items()
            if probe in _READINESS_PROBES
        ]
