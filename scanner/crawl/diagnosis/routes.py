"""Tell a network that we cannot reach from servers that are gone. Control hosts say nothing of one route."""

import errno
from collections import defaultdict
from collections.abc import Collection, Iterable
from ipaddress import ip_network

import trio

from checks.observation.transcript import Exchange, Fault
from scanner.crawl.diagnosis.pending import PendingVisit
from scanner.net.network import Network
from scanner.scan.baseline import EndpointOutcome

MIN_UNROUTED_HOSTS = 2  # a router says "host unreachable" for one machine that is switched off, too
MIN_SILENT_ADDRESSES = 3  # in one network; a firewall or a dead machine is as silent as a lost route
_LOCAL_ROUTING_ERRORS = frozenset(errno.errorcode[each] for each in (errno.ENETUNREACH, errno.EACCES, errno.EINVAL))


def subnet_of(address: str) -> str:
    """The /24 or /48 of an address, which is the smallest block that is routed on the internet."""
    return str(ip_network((address, 48 if ":" in address else 24), strict=False))


class Routes:
    """The subnets to which this scan or the last has connected."""

    def __init__(self, network: Network, last_scan: Iterable[EndpointOutcome]) -> None:
        self._network = network
        self._known = {subnet_of(each.peer_address) for each in last_scan if each.peer_address}
        self._reached: dict[str, Exchange] = {}  # by subnet: an exchange of this scan that connected there

    def note(self, exchanges: Iterable[Exchange]) -> None:
        """Record the first address that a visit connected to."""
        for exchange in exchanges:
            if exchange.peer and exchange.peer.address:
                subnet = subnet_of(exchange.peer.address)
                self._known.add(subnet)
                self._reached[subnet] = exchange
                return

    def lost_subnet(self, pending: PendingVisit) -> str | None:
        """The subnet to which this visit could not connect, if we have connected there before."""
        exchange = pending.seen.answerer.exchange
        if exchange is None or exchange.fault not in (Fault.NO_ROUTE, Fault.TIMEOUT):
            return None
        if exchange.peer is None or exchange.peer.address:
            return None
        return next((subnet for subnet in map(subnet_of, exchange.peer.addresses) if subnet in self._known), None)

    async def examine(self, visits: Collection[PendingVisit]) -> tuple[list[PendingVisit], list[PendingVisit]]:
        """The visits whose route has come back, and those whose route is still missing. The rest are dead servers."""
        by_subnet: dict[str, dict[PendingVisit, Exchange]] = defaultdict(dict)
        for pending in visits:
            subnet = self.lost_subnet(pending)
            failure = pending.seen.answerer.exchange
            if subnet and failure:
                by_subnet[subnet][pending] = failure
        unrouted = {each.target.host for lost in by_subnet.values() for each in lost if each.seen.reason == "no_route"}
        restored: list[PendingVisit] = []
        missing: list[PendingVisit] = []

        async def dial_again(subnet: str, lost: dict[PendingVisit, Exchange]) -> None:
            if await self._network.can_connect(next(iter(lost.values())).url):
                restored.extend(lost)
            elif subnet not in self._reached or not await self._network.can_connect(self._reached[subnet].url):
                missing.extend(lost)

        async with trio.open_nursery() as nursery:
            for subnet, lost in by_subnet.items():
                if _points_to_the_route(lost.values(), len(unrouted)):
                    nursery.start_soon(dial_again, subnet, lost)
        return restored, missing


def _points_to_the_route(failures: Collection[Exchange], unrouted_hosts: int) -> bool:
    """Whether the failures in one subnet are more than a dead machine would cause."""
    if any(failure.detail in _LOCAL_ROUTING_ERRORS for failure in failures):
        return True
    if any(failure.fault is Fault.NO_ROUTE for failure in failures):
        return unrouted_hosts >= MIN_UNROUTED_HOSTS
    return len({frozenset(failure.peer.addresses) for failure in failures if failure.peer}) >= MIN_SILENT_ADDRESSES
