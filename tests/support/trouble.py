"""Healthy servers, and trouble of the scanner's own between it and them."""

import socket
import threading
import time
from collections import Counter
from contextlib import suppress

from checks.observation.transcript import Depth
from mcp_rollcall.demo.site import Response, as_page
from tests.support.handlers import server
from tests.support.scanning import Scanned, scan

PORTAL = "Welcome! Accept our terms to go on"
FILTERS = {
    "portal": lambda _: as_page(200, PORTAL),
    "filter": lambda _: as_page(403, "Denied by policy"),
    "511": lambda _: as_page(511, PORTAL),
    "sign-in": lambda _: Response(302, headers={"location": "http://gateway.localhost:9/login"}),
}


class Spell:
    """A period of trouble that begins once `after` hosts have been asked, and lasts for `seconds`."""

    def __init__(self, after=0, seconds=3600.0):
        self.after = after
        self.seconds = seconds
        self.began = None
        self.hosts = set()

    def note(self, host):
        self.hosts.add(host)
        if self.began is None and len(self.hosts) > self.after:
            self.began = time.monotonic()

    def __bool__(self):
        """Whether the trouble is on now."""
        if self.began is None:
            return self.after == 0 and self.seconds > 0
        return time.monotonic() < self.began + self.seconds

    def end(self):
        self.seconds = 0


def fleet(world, hosts, spell=None, answer=None, name="h{}"):
    """Add ready servers and return their URLs. During the spell, `answer` replies for them unless it gives None."""

    def behind(inner):
        def handle(request):
            if spell is not None:
                spell.note(request.host)
            if spell and answer and (response := answer(request)):
                return response
            return inner(request)

        return handle

    return [world.add(name.format(n), behind(server("modern"))) for n in range(hosts)]


def quick(folder, urls, **options) -> Scanned:
    """A scan at quick depth, with few hosts at once and much patience."""
    return scan(folder, urls, **{"depth": Depth.QUICK, "concurrency": 6, "patience": 60} | options)


def verdicts(scanned):
    """How many endpoints have each readiness or, if they are not open, each access reason."""
    rows = scanned.rows.values()
    return Counter(row["readiness"] if row["access"] == "open" else row["access_reason"] for row in rows)


class Proxy:
    """A CONNECT proxy to one loopback port. `behaviour(target)` may give another port, or name a way to fail."""

    def __init__(self, port, behaviour):
        self._port = port
        self._behaviour = behaviour
        self._open = []

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._open):
            self._close(each)

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                self._open.append(client)
                threading.Thread(target=self._tunnel, args=(client,), daemon=True).start()

    def _tunnel(self, client):
        with suppress(OSError, IndexError):
            way = self._behaviour(client.recv(4096).split()[1].decode())
            if way != "close-before":
                client.sendall(b"HTTP/1.1 %d -\r\n\r\n" % (403 if way == "refuse" else 200))
            if way == "swallow":
                return
            if not isinstance(way, str):
                self._open.append(upstream := socket.create_connection(("127.0.0.1", way or self._port)))
                threading.Thread(target=self._pump, args=(upstream, client), daemon=True).start()
                self._pump(client, upstream)
        self._close(client)

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        self._close(sink)

    @staticmethod
    def _close(sock):
        with suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)
        sock.close()


class NarrowProxy(Proxy):
    """A proxy whose tunnels together carry `rate` bytes a second, in packets that take turns."""

    def __init__(self, port, rate):
        super().__init__(port, lambda _: None)
        self._rate = rate
        self._free_at = 0.0
        self._lock = threading.Lock()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(4096):
                with self._lock:
                    self._free_at = arrival = max(self._free_at, time.monotonic()) + len(data) / self._rate
                time.sleep(max(0.0, arrival - time.monotonic()))
                sink.sendall(data)
        self._close(sink)
