"""Healthy servers, and the outages, filters and proxies that can come between the scanner and them."""

import socket
import threading
import time
from contextlib import suppress

from mcp_rollcall.demo.loopback import Response, as_page
from tests.support.handlers import server

PORTAL = "Welcome! Accept our terms to go on"
FILTERS = {
    "portal": lambda _: as_page(200, PORTAL),
    "filter": lambda _: as_page(403, "Denied by policy"),
    "511": lambda _: as_page(511, PORTAL),
    "sign-in": lambda _: Response(302, headers={"location": "http://gateway.localhost:9/login"}),
}


class Outage:
    """An outage that begins once `after` hosts have been asked, and lasts for `seconds`."""

    def __init__(self, after=0, seconds=3600.0):
        self._after = after
        self._seconds = seconds
        self._began = None
        self._hosts = set()

    def note_request_to(self, host):
        self._hosts.add(host)
        if self._began is None and len(self._hosts) > self._after:
            self._began = time.monotonic()

    @property
    def is_on(self):
        if self._began is None:
            return self._after == 0 and self._seconds > 0
        return time.monotonic() < self._began + self._seconds

    def end(self):
        self._seconds = 0


def ready_servers(world, hosts, outage=None, answer=None, name="h{}"):
    """Add ready servers and return their URLs. During the outage, `answer` replies for them unless it gives None."""

    def behind_the_outage(inner):
        def handle(request):
            if outage:
                outage.note_request_to(request.host)
                if outage.is_on and answer:
                    return answer(request) or inner(request)
            return inner(request)

        return handle

    return [world.add(name.format(n), behind_the_outage(server("modern"))) for n in range(hosts)]


class Proxy:
    """A CONNECT proxy to one loopback port.

    `behaviour` gets the target of each CONNECT. It returns None to connect it, another port to connect it there, or a
    way to fail: "refuse" (403), "swallow" (200, then silence), or "close-before" or "close-after" the 200.
    """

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
            while True:
                client, _ = self._listener.accept()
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
                upstream = socket.create_connection(("127.0.0.1", way or self._port))
                self._open.append(upstream)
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
