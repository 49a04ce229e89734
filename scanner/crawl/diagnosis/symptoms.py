"""Exchanges that our own side may have caused, grouped by kind."""

from dataclasses import dataclass, field

from checks.access.network_path import is_alarming
from checks.observation.transcript import Exchange
from scanner.crawl.diagnosis.pending import PendingVisit

# The hosts that make a cluster, and the seconds between two tests. Both double whenever the servers were the cause.
MIN_CLUSTER_HOSTS = 3
MAX_CLUSTER_HOSTS = 24
MIN_TEST_INTERVAL = 1.0
MAX_TEST_INTERVAL = 30.0
ENDPOINTS_A_HOST = 3  # so many failing endpoints count as one host


@dataclass(eq=False, slots=True)
class Symptom:
    """An exchange that may have failed, or been answered, on our own side."""

    pending: PendingVisit
    exchange: Exchange
    dialled: float  # when its connection was begun
    network_worked_since: bool = False  # some MCP server has since replied, on a connection that is no older

    @property
    def scheme(self) -> str:
        return self.exchange.url.partition(":")[0]

    @property
    def is_opening(self) -> bool:
        return self.exchange is self.pending.opening

    @property
    def is_sudden(self) -> bool:
        """Whether a server that had been answering met a request with something alarming."""
        return self.pending.reached_server and self.exchange.sent is not None and is_alarming(self.exchange)


@dataclass(eq=False)
class SymptomGroup:
    """The open symptoms of one kind."""

    kind: str
    symptoms: list[Symptom] = field(default_factory=list)
    is_cluster: bool = False  # then only a test clears them: a later success may be the end of our outage
    next_test: float = 0.0  # not before this time
    _hosts_needed: int = MIN_CLUSTER_HOSTS
    _test_interval: float = MIN_TEST_INTERVAL

    def add(self, symptom: Symptom) -> None:
        self.symptoms.append(symptom)
        if not self.is_cluster and len(self.symptoms) >= self._hosts_needed:
            visits = {each.pending for each in self.symptoms}
            hosts = {pending.target.host for pending in visits}
            self.is_cluster = max(len(hosts), len(visits) // ENDPOINTS_A_HOST) >= self._hosts_needed

    def back_off(self, now: float) -> None:
        """Put off the next test, after one which showed that the failures were the servers' own."""
        self.next_test = now + self._test_interval
        self._hosts_needed = min(2 * self._hosts_needed, MAX_CLUSTER_HOSTS)
        self._test_interval = min(2 * self._test_interval, MAX_TEST_INTERVAL)
