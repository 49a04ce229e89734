"""What is shared about each host: its gate, its one kept-alive connection and its robots.txt."""

from dataclasses import dataclass, field
from weakref import WeakValueDictionary

import trio

from scanner.net.conduct.gate import HOSTS_AT_ONCE_IN_A_DOMAIN, Gate
from scanner.net.conduct.guard import domain_of
from scanner.net.conduct.robots import Robots
from scanner.net.transport.connection import Connection


@dataclass(slots=True)
class Host:
    gate: Gate
    robots: dict[str, Robots | None] = field(default_factory=dict)  # by origin; None if there is none to read
    reading_robots: trio.Lock = field(default_factory=trio.Lock)
    idle: Connection | None = None
    users: int = 0

    def take_connection(self) -> Connection | None:
        connection = self.idle
        self.idle = None
        return connection

    def give_back(self, connection: Connection) -> None:
        """Keep a connection for the next request if it can serve one, and close it otherwise."""
        if self.idle is None and connection.is_reusable:
            self.idle = connection
        else:
            connection.close()


class Hosts:
    """The hosts that a scan has contacted, by name."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._hosts: dict[str, Host] = {}
        self._domains: WeakValueDictionary[str, trio.Semaphore] = WeakValueDictionary()

    def acquire(self, name: str) -> Host:
        """The host of this name. Its connection stays open until every user has called `release`."""
        host = self._hosts.get(name)
        if host is None:
            domain = self._domains.setdefault(domain_of(name), trio.Semaphore(HOSTS_AT_ONCE_IN_A_DOMAIN))
            host = Host(Gate(self._rate, domain))
            self._hosts[name] = host
        host.users += 1
        return host

    def is_in_use(self, name: str) -> bool:
        return name in self._hosts and self._hosts[name].users > 0

    def forget_robots(self, name: str) -> None:
        if name in self._hosts:
            self._hosts[name].robots.clear()

    def release(self, host: Host) -> None:
        host.users -= 1
        if not host.users and (connection := host.take_connection()):
            connection.close()
