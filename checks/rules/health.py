"""Whether the server stays up and answers in good time."""

from statistics import median

from checks.access import http_hints
from checks.judging.rule import PRACTICE, Notes, Problem, rule
from checks.observation.answers import lost_sessions, was_dispatched
from checks.observation.observe import Observation
from checks.observation.transcript import Fault
from checks.rules.expect import drew, unmeasured

SLOW_LIST_MS = 2_000


@rule(
    "health.survives",
    PRACTICE,
    probes=["relist", "relist-plain", "ping", "origin", "pulse"],
    spec="base#messages",
    fix="Turn every unexpected request into an error reply, so that none can end the process or the session.",
    public=True,
)
def server_survives_the_probes(seen: Observation) -> Notes:
    """A valid request still works after the probes, and none of them ended the session or the process."""
    for exchange in seen.transcript.exchanges:
        if exchange.fault is Fault.EXITED:
            yield Problem(exchange, f"the process ended at {exchange.probe}: {exchange.detail}")
            return
    for exchange in lost_sessions(seen.exchanges):
        yield Problem(exchange, f"the session no longer worked after {exchange.probe}")
        return
    if seen.is_modern:
        last = seen.last("relist-plain") or seen.need("relist")
    else:
        last = next(filter(was_dispatched, seen.all("origin")), None) or seen.need("ping")
    if http_hints.is_throttled(last) or http_hints.is_firewall(last) or http_hints.wants_credentials(last):
        yield unmeasured(last)
    elif not was_dispatched(last) and (seen.control or not seen.is_modern):
        yield Problem(last, f"after the probes, {drew(last)}")


@rule(
    "health.responsive",
    PRACTICE,
    when=lambda seen: any(listing.pages for listing in seen.listings.values()),
    probes=["tools", "prompts", "resources", "templates"],
    fix="Build lists once at start-up, not on each request.",
    public=True,
)
def lists_come_promptly(seen: Observation) -> Notes:
    """The median list page takes under two seconds."""
    pages = [page for listing in seen.listings.values() for page in listing.pages]
    if (typical := median(page.elapsed_ms for page in pages)) >= SLOW_LIST_MS:
        yield Problem(pages[0], f"the median list page took {typical:.0f} ms")
