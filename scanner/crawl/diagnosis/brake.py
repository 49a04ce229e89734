"""Count the hosts that ban or throttle us. If many unrelated ones do, the cause is our address and not their servers.

The brake counts owners, so all the domains of one publisher count once. It ignores endpoints that blocked the baseline
too. It stops the scan in two cases:

- A tenth of the owners that answered the baseline, and at least 12, block us now.
- In a random poll of up to 36 owners, 12 refuse us.

The poll is taken whenever 12 of the last 36 domains have refused. Such a surge decides nothing by itself, because
refusals bunch for harmless reasons: throttled visits end late, and similar servers are neighbours in a listing.
"""

import random
from collections import Counter, OrderedDict
from collections.abc import Collection, Iterable

from checks.access.classify import Access
from scanner.formats.listings import Target
from scanner.scan.baseline import EndpointOutcome

# A ban is assumed if a third of a sample refuses us. Of the endpoints in the July 2026 public scan, at most 6% refused
# with no sign of OAuth.
MIN_REFUSING = 12
SAMPLE_SIZE = 36
LARGEST_SHARE_LOST = 0.1  # of the owners that answered the last scan
LIKELY_CAUSE = "an edge network or a filter on our own side may be blocking this address"


class Brake:
    """Counts refusals by owner, so that neither one publisher's many domains nor one gateway's tenants add up."""

    def __init__(self, targets: Collection[Target], last_scan: Collection[EndpointOutcome] = ()) -> None:
        self._targets = targets
        self._owners = _owners_by_domain(targets)
        self._answered_before = {each.endpoint_id for each in last_scan if each.is_answering}
        self._refused_before = {each.endpoint_id for each in last_scan if each.access == Access.BLOCKED}
        answered = (target for target in targets if target.endpoint_id in self._answered_before)
        self._owners_before = len({self._owners[target.domain] for target in answered})
        self._refuses: dict[str, bool] = {}  # by endpoint id, for each that was visited
        self._recent: OrderedDict[str, bool] = OrderedDict()  # whether each of the latest domains refused
        self._lost: dict[Target, str] = {}  # the owners of endpoints that answered the last scan and block this one

    def note(self, target: Target, *, is_refused: bool) -> None:
        """Record a visit. An endpoint that refused the last scan too says nothing of this one."""
        is_news = is_refused and target.endpoint_id not in self._refused_before
        is_first_visit = target.endpoint_id not in self._refuses
        self._refuses[target.endpoint_id] = is_news
        if is_first_visit:
            self._recent[target.domain] = is_news
            self._recent.move_to_end(target.domain)
            if len(self._recent) > SAMPLE_SIZE:
                self._recent.popitem(last=False)

    def note_blocked(self, target: Target) -> None:
        """Record that an endpoint's last try ended as `blocked`."""
        if target.endpoint_id in self._answered_before:
            self._lost[target] = self._owners[target.domain]

    def refuses(self, target: Target) -> bool | None:
        """Whether its latest visit counts as a refusal; None if it has had none."""
        return self._refuses.get(target.endpoint_id)

    def may_yet_count(self, target: Target) -> bool:
        """Whether its refusal may still turn out to be part of a ban."""
        return target.domain in self._recent or target in self._lost

    def forget(self, target: Target) -> None:
        """Take back a visit that is to be repeated."""
        self._refuses.pop(target.endpoint_id, None)
        self._recent.pop(target.domain, None)
        self._lost.pop(target, None)

    def end_surge(self) -> None:
        self._recent.clear()

    @property
    def has_surge(self) -> bool:
        """Whether many owners among the latest domains have refused us."""
        return len({self._owners[domain] for domain, refused in self._recent.items() if refused}) >= MIN_REFUSING

    @property
    def losses_since_baseline(self) -> str | None:
        """The reason to stop the crawl, if too many owners that answered the baseline block us now; else None."""
        needed = max(MIN_REFUSING, LARGEST_SHARE_LOST * self._owners_before)
        if len(self._lost) < needed:  # the usual case, and this is asked before every visit
            return None
        lost = len(set(self._lost.values()))
        if lost < needed:
            return None
        return (
            f"{lost} of the {self._owners_before} owners that answered the last scan have banned or throttled us: "
            + LIKELY_CAUSE
        )

    def draw(self) -> list[Target]:
        """One endpoint of each owner, in random order. One that was visited is preferred, since it may cost nothing."""
        drawn: dict[str, Target] = {}
        for target in random.sample(list(self._targets), len(self._targets)):
            owner = self._owners[target.domain]
            if owner not in drawn or (self.refuses(drawn[owner]) is None and self.refuses(target) is not None):
                drawn[owner] = target
        return random.sample(list(drawn.values()), len(drawn))


def _owners_by_domain(targets: Iterable[Target]) -> dict[str, str]:
    """Each domain's publisher. In a list that is mostly one publisher's, that name tells nobody apart."""
    publishers = {target.domain: target.publisher for target in targets}
    sizes = Counter(publishers.values())
    return {
        domain: publisher if publisher and sizes[publisher] <= len(publishers) / 2 else domain
        for domain, publisher in publishers.items()
    }
