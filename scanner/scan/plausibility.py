"""Whether a finished scan can be true: judged by itself, and beside the last good one of its series.

A scan is `suspect` if the registry lists no entry. With 20 hosts or more, it is also `suspect` in these cases:

- Most hosts end in one access reason, other than `answered` and `http_401`.
- Its endpoints or hosts have fallen by a quarter since the baseline.
- The share of hosts that are open or ask for credentials has fallen by a quarter. A sample gets two standard errors of
  leeway.

A change that one publisher explains does not count, as long as 5 hosts of others are listed. Servers that stay listed
and stop answering always count.
"""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property

from checks.errors import RollcallError
from checks.parse.url import parse_url
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import endpoint_id, publisher_of
from scanner.formats.scans import Scan
from scanner.scan.baseline import EndpointOutcome

log = logging.getLogger(__name__)

MIN_HOSTS = 20
MIN_OTHER_HOSTS = 5  # that must be left to judge by, when one publisher is set aside
LARGEST_FALL = 0.25
SAMPLING_ERRORS = 2  # of leeway for a sample's share
PUBLISHERS_TRIED = 10  # the largest; a smaller one cannot explain a quarter of a scan

_NOT_TRIED = frozenset({"opted_out", "host_gave_up", "deadline", "secret_host", "scanner_outage", "scanner_error"})
_NETWORK = "our network or proxy may have failed"
_PORTAL = "a captive portal or a filter may have answered"
_LIKELY_CAUSES = {
    **dict.fromkeys(("refused", "no_route", "timeout", "reset", "http_5xx"), _NETWORK),
    **dict.fromkeys(("bot_filter", "rate_limited"), "an edge network or a filter may have banned this address"),
    **dict.fromkeys(("dns", "address_refused"), "our resolver may have failed"),
    "tls": "TLS may be intercepted, or this machine's clock or certificate store may be wrong",
    "proxy_refused": "our proxy lets too little through",
    "no_ipv6": "this machine has no IPv6",
}


@dataclass(frozen=True)
class Counts:
    """The figures by which a scan is judged. `tried`, `answering` and `with_that_failure` count hosts."""

    endpoints: int
    hosts: int
    tried: int
    answering: int  # with an endpoint that is open or asks for credentials
    commonest_failure: str | None  # an access reason
    with_that_failure: int

    @property
    def likely_cause(self) -> str:
        return _LIKELY_CAUSES.get(self.commonest_failure or "", _PORTAL)


@dataclass(frozen=True)
class ScanOutcomes:
    """A scan, and how each of its endpoints ended."""

    scan: Scan
    outcomes: Sequence[EndpointOutcome]

    @cached_property
    def listed(self) -> list[tuple[str | None, str, str]]:
        """The entry, endpoint id and host of each listing. It is read only when there is a doubt to explain."""
        try:
            listings = [each for each in ScanFolder(self.scan.folder).listings() if not each.excluded]
        except RollcallError as error:
            log.warning("No change is put down to one publisher: %s.", error)
            return []
        return [(each.name, endpoint_id(each.url), url.host) for each in listings if (url := parse_url(each.url))]

    def counts(self, without: Set[str] = frozenset()) -> Counts:
        """Count all but the endpoints with these ids. A host that is open or gives 401 counts towards no failure."""
        funnel = self.scan.manifest["funnel"]
        endpoints = funnel["endpoints"]
        hosts = funnel["hosts"]
        if without:
            kept = {id_: host for _, id_, host in self.listed if id_ not in without}
            endpoints = len(kept)
            hosts = len(set(kept.values()))
        tried = [each for each in self.outcomes if each.access_reason not in _NOT_TRIED]
        tried = [each for each in tried if each.endpoint_id not in without]
        sound = {each.host for each in tried if each.access_reason in ("answered", "http_401")}
        failures = {(each.access_reason, each.host) for each in tried if each.host not in sound}
        commonest = Counter(reason for reason, _ in sorted(failures)).most_common(1)
        failure, with_that_failure = commonest[0] if commonest else (None, 0)
        answering = {each.host for each in tried if each.is_answering}
        tried_hosts = {each.host for each in tried}
        return Counts(endpoints, hosts, len(tried_hosts), len(answering), failure, with_that_failure)


def doubts(now: ScanOutcomes, before: ScanOutcomes | None) -> Iterator[str]:
    """The reasons not to believe a scan. What one publisher alone explains is that publisher's news, and no doubt."""
    manifest = now.scan.manifest
    counts = now.counts()
    if manifest["source"]["kind"] != "file" and not manifest["funnel"]["entries"]:
        yield "the registry listed no entry: it may be failing, or the URL may be wrong"
        return
    if counts.tried >= MIN_HOSTS and _ended_alike(counts):
        others = map(now.counts, _largest_publishers(now, None))
        if not any(rest.tried >= MIN_OTHER_HOSTS and not _ended_alike(rest) for rest in others):
            yield (
                f"{counts.with_that_failure} of {counts.tried} hosts ended alike, "
                f"in {counts.commonest_failure}: {counts.likely_cause}"
            )
    if before:
        yield from _falls(now, before, counts)


def _falls(now: ScanOutcomes, before: ScanOutcomes, counts: Counts) -> Iterator[str]:
    """The ways in which a scan, with these counts, has far less than the one before it."""
    then = before.counts()
    if then.hosts < MIN_HOSTS:
        return

    def is_unexplained(has_fallen: Callable[[Counts, Counts], bool]) -> bool:
        """Whether there is a fall, which stays whichever large publisher is left out."""
        if not has_fallen(counts, then):
            return False
        others = ((now.counts(changed), before.counts(changed)) for changed in _largest_publishers(now, before))
        return all(has_fallen(rest, earlier) or not earlier.hosts for rest, earlier in others)

    if is_unexplained(_lists_fewer):
        yield (
            f"it lists {counts.endpoints} endpoints on {counts.hosts} hosts, where scan {before.scan.id} "
            f"listed {then.endpoints} on {then.hosts}: the listing may have been cut short"
        )
    has_fallen = _fewer_answer_in_sample if now.scan.manifest["options"].get("sample") else _fewer_answer
    if min(counts.tried, then.tried) >= MIN_HOSTS and is_unexplained(has_fallen):
        yield (
            f"{counts.answering / counts.tried:.0%} of its hosts answered, "
            f"where {then.answering / then.tried:.0%} did in scan {before.scan.id}: {counts.likely_cause}"
        )


def _ended_alike(counts: Counts) -> bool:
    return counts.with_that_failure > counts.tried / 2


def _lists_fewer(now: Counts, then: Counts) -> bool:
    return now.endpoints <= (1 - LARGEST_FALL) * then.endpoints or now.hosts <= (1 - LARGEST_FALL) * then.hosts


def _fewer_answer(now: Counts, then: Counts, drawn: float = math.inf) -> bool:
    """Whether the share of hosts that answer has fallen far. `drawn` is the size of the sample, if it is one."""
    if not (now.tried and then.answering):
        return False
    earlier = then.answering / then.tried
    leeway = SAMPLING_ERRORS * math.sqrt(earlier * (1 - earlier) / drawn)
    return now.answering / now.tried <= (1 - LARGEST_FALL) * earlier - leeway


def _fewer_answer_in_sample(now: Counts, then: Counts) -> bool:
    return _fewer_answer(now, then, now.tried if now.tried < now.hosts else math.inf)


def _largest_publishers(now: ScanOutcomes, before: ScanOutcomes | None) -> Iterator[set[str]]:
    """The endpoint ids of each of the largest publishers. With `before`, only those that were added or dropped since.

    One that leaves too few others to judge by is passed over. All of a private registry may be in one namespace, so
    each entry is tried by itself too.
    """
    listed = now.listed
    if before:
        in_both = {id_ for _, id_, _ in now.listed} & {id_ for _, id_, _ in before.listed}
        listed = [each for each in (*now.listed, *before.listed) if each[1] not in in_both]
    groups: dict[str | None, set[str]] = defaultdict(set)
    for name, id_, _ in listed:
        if name:
            groups[name].add(id_)
            groups[publisher_of(name)].add(id_)
    for group in sorted(groups, key=lambda group: len(groups[group]), reverse=True)[:PUBLISHERS_TRIED]:
        others = {host for name, _, host in now.listed if group not in (name, publisher_of(name))}
        if len(others) >= MIN_OTHER_HOSTS:
            yield groups[group]
