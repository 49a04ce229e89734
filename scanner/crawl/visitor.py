"""Make one visit of a crawl, and say whether it deserves a later try."""

import logging
from collections import ChainMap
from collections.abc import Callable
from functools import partial

import trio

from checks.access import http_hints
from checks.access.classify import Access
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Exchange, Fault, Transcript
from checks.parse.url import parse_url
from checks.plan.scope import Scope
from scanner.crawl.diagnosis.pending import PendingVisit
from scanner.crawl.halted_probes import HaltedProbes, suspect_probes
from scanner.crawl.jobs import PlannedVisit
from scanner.crawl.step_limit import StepLimit
from scanner.formats.manifest import now
from scanner.formats.visits import Visit
from scanner.net.channels.follow import ENDPOINT_TIMEOUTS, follow_plan
from scanner.net.channels.http import HttpChannel
from scanner.net.failure import Outage
from scanner.net.network import Network

log = logging.getLogger(__name__)

LATER_TRY_TIMEOUTS = 3  # the time-out of a later try, in those of a first
_REASONS_FOR_A_LATER_TRY = ("rate_limited", "http_404", "other_reply", "scanner_outage")
_DECISIVE_PROBES = ("discover", "initialize", "tools", "prompts", "resources", "method-mismatch")


class Visitor:
    """Makes the visits of a crawl. `on_exchange` gets each exchange, and the time when its connection was begun."""

    def __init__(
        self,
        network: Network,
        depth: Depth,
        halted: HaltedProbes,
        on_exchange: Callable[[PendingVisit, Exchange, float], None],
        should_stop: Callable[[], bool],
    ) -> None:
        self.step_limit = StepLimit()
        self._network = network
        self._depth = depth
        self._halted = halted
        self._on_exchange = on_exchange
        self._should_stop = should_stop

    async def visit(self, planned: PlannedVisit) -> PendingVisit:
        """Visit one endpoint now. A bug of ours costs its row alone."""
        target = planned.target
        url = parse_url(target.request_url or "")
        assert url, "the funnel passes only usable URLs"
        started_at = now()
        pending = PendingVisit(planned, trio.current_time())
        timeout = self._network.conduct.timeout
        if planned.attempt > 1:
            timeout *= LATER_TRY_TIMEOUTS
        scope = self._scope_of(planned)
        channel = HttpChannel(self._network, url, scope, timeout, on_exchange=partial(self._on_exchange, pending))
        error = None
        try:
            with self.step_limit.watching():
                async with channel:
                    await follow_plan(channel, str(url), scope, timeout * ENDPOINT_TIMEOUTS, self._should_stop)
                seen = Observation(scope.transcript(target.url, channel.exchanges))
                is_final = planned.attempt > 1 or not _deserves_later_try(seen)
                _ = seen.access  # classified here, where a bug is caught
        except Outage:
            raise
        except Exception as bug:
            error = repr(bug)
            is_final = True
            seen = Observation(Transcript(target.url, self._depth, tuple(channel.exchanges), "scanner_error"))
            log.warning("A bug (%s) cost the endpoint %s; see raw/.", type(bug).__name__, target.endpoint_id)
        requests = sum(exchange.requests for exchange in channel.exchanges)
        if not requests:
            await trio.lowlevel.checkpoint()  # many visits that send nothing must not hold the loop
        pending.seen = seen
        pending.visit = Visit(
            target,
            seen.transcript,
            started_at,
            attempt=planned.attempt,
            requests=planned.earlier_requests + requests,
            final=is_final,
            crawlers_disallowed=channel.crawlers_disallowed,
            error=error,
        )
        return pending

    def _scope_of(self, planned: PlannedVisit) -> Scope:
        """What this visit may send: no probe that is halted, or that this server failed after."""
        halted_here: dict[str, str] = {}
        if planned.earlier_open and (harm := Observation(planned.earlier_open.transcript).harm):
            halted_here = dict.fromkeys(suspect_probes(harm), "this server gave only errors after it")
        return Scope(
            self._depth,
            earlier_reason=planned.earlier_reason,
            halted=ChainMap(halted_here, self._halted.reasons),
            watches_delete=self._depth is Depth.CENSUS and self._halted.watches_delete(planned.target),
        )


def ended_badly(seen: Observation) -> bool:
    """Whether a visit timed out, or ended with the server asking us to slow down."""
    if seen.reason == "timeout":
        return True
    probes = [exchange for exchange in seen.transcript.exchanges if exchange.probe not in ("delete", "as")]
    if not probes:
        return False
    return http_hints.is_throttled(probes[-1]) or http_hints.asks_for_a_pause(probes[-1])


def _deserves_later_try(seen: Observation) -> bool:
    """Whether the server may have been booting (some platforms answer 404 meanwhile), or failed when it mattered."""
    if seen.access is Access.UNREACHABLE or seen.reason in _REASONS_FOR_A_LATER_TRY:
        return True
    if not seen.is_open:
        return False
    if seen.harm or ended_badly(seen):
        return True
    if not seen.is_modern:
        return seen.era_is_in_doubt
    decisive = filter(None, map(seen.last, _DECISIVE_PROBES))
    return any(http_hints.is_broken(exchange) and exchange.fault is not Fault.TOO_LARGE for exchange in decisive)
