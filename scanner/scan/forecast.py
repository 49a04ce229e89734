"""What a scan will cost, from its list alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from checks.observation.transcript import Depth
from scanner.formats.listings import Target
from scanner.settings import Settings

LARGEST_HOSTS = 10
# For an endpoint that answers: the ends of the ranges in docs/servers/operators.md, less what pages, redirects and
# repeats add.
FEWEST_REQUESTS = {Depth.QUICK: 2, Depth.CENSUS: 3}
MOST_REQUESTS = {Depth.QUICK: 6, Depth.CENSUS: 18}


def forecast(targets: Sequence[Target], settings: Settings) -> dict[str, Any]:
    """A scan's requests and seconds. Those go by --host-rate, and are null without it: no round trip is known yet."""
    hosts = Counter(target.host for target in targets)
    fewest = FEWEST_REQUESTS[settings.depth]
    most = MOST_REQUESTS[settings.depth]

    def seconds(endpoints: int, each: int) -> float | None:
        return round(endpoints * each / settings.host_rate, 1) if settings.host_rate else None

    largest = max(hosts.values(), default=0)
    return {
        "endpoints": len(targets),
        "hosts": len(hosts),
        "most_requests": len(targets) * most + len(hosts),
        "least_seconds": seconds(largest, fewest),
        "largest_hosts": [
            {
                "host": host,
                "endpoints": n,
                "most_requests": n * most + 1,
                "least_seconds": seconds(n, fewest),
                "seconds_at_most_requests": seconds(n, most),
            }
            for host, n in hosts.most_common(LARGEST_HOSTS)
        ],
    }
