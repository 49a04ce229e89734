"""Many hosts on one loopback port."""

from collections import defaultdict

from mcp_rollcall.demo.loopback import LoopbackServer, as_page

LOOPBACK = "127.0.0.1/32"
OFF_LIMITS = "127.0.0.2"  # loopback, but outside what the tests allow


class World:
    """Hosts under *.localhost on one port, and every request that they got."""

    def __init__(self, **options):
        self.listener = LoopbackServer(self._route, **options)
        self.scheme = "https" if options.get("tls") else "http"
        self.requests = []
        self._routes = defaultdict(dict)

    def __enter__(self):
        self.listener.__enter__()
        return self

    def __exit__(self, *_):
        self.listener.__exit__()
        assert not self.listener.crashes

    def add(self, name, handler, path="/mcp", *, whole_host=False):
        """Serve a path, or with `whole_host` every path but robots.txt, and return the URL."""
        host = name if name[0].isdigit() or name.endswith((".net", "localhost")) else f"{name}.localhost"
        self._routes[host]["*" if whole_host else path.partition("?")[0]] = handler
        return f"{self.scheme}://{host}:{self.listener.port}{path}"

    def to(self, name):
        """The requests that a host got."""
        return [request for request in self.requests if request.host in (name, f"{name}.localhost")]

    def probes_to(self, name):
        """The requests that a host got, without those for robots.txt."""
        return [request for request in self.to(name) if request.path != "/robots.txt"]

    def _route(self, request):
        self.requests.append(request)
        routes = self._routes[request.host]
        handler = routes.get(request.path)
        if handler is None and request.path != "/robots.txt":
            handler = routes.get("*")
        return handler(request) if handler else as_page(404)
