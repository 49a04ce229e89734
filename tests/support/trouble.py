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
    """Trouble that begins once `after` hosts have been asked, and lasts for `seconds`."""

    def __init__(self, after=0, seconds=3600.0):
        self.after, self.seconds, self.began, self.hosts = after, seconds, None, set()

    def note(self, host):
        self.hosts.add(host)
        if self.began is None and len(self.hosts) > self.after:
            self.began = time.monotonic()

    def __bool__(self):
        began = self.began is not None or not self.after
        return began and time.monotonic() < (self.began or time.monotonic()) + self.seconds

    def end(self):
        self.seconds = 0


def fleet(world, hosts, spell=None, answer=None, name="h{}"):
    """Ready servers. During the spell, `answer` replies in their place, unless it gives None."""

    def behind(inner):
        def handle(request):
            if spell is not None:
                spell.note(request.host)
            return (spell and answer and answer(request)) or inner(request)

        return handle

    return [world.add(name.format(n), behind(server("modern"))) for n in range(hosts)]


def quick(folder, urls, **options) -> Scanned:
    return scan(folder, urls, **{"depth": Depth.QUICK, "concurrency": 6, "patience": 60} | options)


def verdicts(scanned):
    rows = scanned.rows.values()
    return Counter(row["readiness"] if row["access"] == "open" else row["access_reason"] for row in rows)


class Proxy:
    """Tunnels to one loopback port. `conduct(target)` may name another port, or a way to fail."""

    def __init__(self, port, conduct):
        self._port, self._conduct, self._open = port, conduct, []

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
            way = self._conduct(client.recv(4096).split()[1].decode())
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
    """All of its tunnels together carry `rate` bytes a second, in packets that take turns."""

    def __init__(self, port, rate):
        super().__init__(port, lambda _: None)
        self._rate, self._free_at, self._lock = rate, 0.0, threading.Lock()

    def _pump(self, source, sink):
        with suppress(OSError):
            while data := source.recv(4096):
                with self._lock:
                    self._free_at = arrival = max(self._free_at, time.monotonic()) + len(data) / self._rate
                time.sleep(max(0.0, arrival - time.monotonic()))
                sink.sendall(data)
        self._close(sink)
