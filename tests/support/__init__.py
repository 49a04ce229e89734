"""Servers on loopback, and ways to scan them."""

import gzip
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import polars as pl

from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.server import Server
from mcp_rollcall.demo.site import Response, Site, as_json, as_page
from scanner.check.run import Check, run_check
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.forked import run_forked

ROOT = Path(__file__).parents[2]
COMMAND = [str(Path(sys.executable).with_name("mcp-rollcall"))]
LOOPBACK = "127.0.0.1/32"
OFF_LIMITS = "127.0.0.2"  # loopback, but outside what the tests allow
FAST = ["--allow-network", LOOPBACK, "--host-rate", "0", "--timeout", "2"]


def cli(*arguments, expect=0, env=None, **options):
    """With `env` or options for `subprocess`, it is the installed script."""
    words, environment = list(map(str, arguments)), os.environ | (env or {})
    if env is None and not options:
        done = run_forked(words, environment, 120)
    else:
        done = subprocess.run(
            [*COMMAND, *words], capture_output=True, text=True, env=environment, timeout=120, **options
        )
    assert done.returncode == expect, done.stderr + done.stdout
    assert "Traceback" not in done.stderr
    return done


def one_line_error(*arguments, **options):
    (line,) = cli(*arguments, expect=2, **options).stderr.splitlines()
    return line


def wait_for(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "waited in vain"
        time.sleep(0.01)


def server(kind="legacy", *flaws, **methods):
    return Server(kind, Methods(frozenset(flaws), **methods))


def error(request, code, message="No.", status=200, id_=..., **data):
    body = {"code": code, "message": message} | ({"data": data} if data else {})
    return as_json(
        {"jsonrpc": "2.0", "id": (request.message or {}).get("id") if id_ is ... else id_, "error": body}, status
    )


def result(request, value, status=200):
    return as_json({"jsonrpc": "2.0", "id": request.message.get("id"), "result": value}, status)


def on(method, answer, otherwise=None, times=None):
    """A server that answers one method, or verb, in its own way: always, or the first few times."""
    otherwise, calls = otherwise or server(), []

    def handle(request):
        if method in (request.method, request.verb, "*") and (times is None or len(calls) < times):
            calls.append(request)
            return answer(request) if callable(answer) else answer
        return otherwise(request)

    return handle


def reframed(change, inner=None):
    """A server whose successful JSON replies go through `change`, from bytes to a response."""
    inner = inner or server()

    def handle(request):
        response = inner(request)
        return change(response.body) if response.status == 200 and response.body else response

    return handle


SILENCE = Response(delay=3600)


class World:
    """Hosts under *.localhost on one port, and every request that they got."""

    def __init__(self, **site_options):
        self.site = Site(self._route, **site_options)
        self.scheme = "https" if site_options.get("tls") else "http"
        self.requests = []
        self._routes = defaultdict(dict)

    def __enter__(self):
        self.site.__enter__()
        return self

    def __exit__(self, *_):
        self.site.__exit__()
        assert not self.site.crashes

    def add(self, name, handler, path="/mcp", *, whole_host=False):
        host = name if name[0].isdigit() or name.endswith((".net", "localhost")) else f"{name}.localhost"
        self._routes[host]["*" if whole_host else path.partition("?")[0]] = handler
        return f"{self.scheme}://{host}:{self.site.port}{path}"

    def to(self, name):
        return [request for request in self.requests if request.host in (name, f"{name}.localhost")]

    def probes_to(self, name):
        return [request for request in self.to(name) if request.path != "/robots.txt"]

    def _route(self, request):
        self.requests.append(request)
        routes = self._routes[request.host]
        handler = routes.get(request.path) or (request.path != "/robots.txt" and routes.get("*"))
        return handler(request) if handler else as_page(404)


class Scanned:
    def __init__(self, folder):
        self.folder = folder
        self.manifest = json.loads((folder / "scan.json").read_text())
        self.rows = {row["url"]: row for row in self.table("endpoints").to_dicts()}
        self._findings = self.table("findings")

    def table(self, name):
        return pl.read_parquet(self.folder / f"{name}.parquet")

    def findings(self, url):
        found = self._findings.filter(endpoint_id=self.rows[url]["endpoint_id"])
        return {row["rule"]: row for row in found.to_dicts()}

    def failures(self, url, level=None):
        found = self.findings(url).values()
        return {row["rule"] for row in found if row["outcome"] == "fail" and level in (None, row["level"])}

    def assert_row(self, url, **expected):
        assert {name: self.rows[url][name] for name in expected} == expected


def everything_in(folder):
    """The text of each file below a folder, unpacked."""

    def text(path):
        if path.suffix == ".parquet":
            return str(pl.read_parquet(path).to_dicts())
        return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode("latin-1")

    return {path.relative_to(folder).as_posix(): text(path) for path in folder.rglob("*") if path.is_file()}


def files_naming(name, folder):
    return {file for file, text in everything_in(folder).items() if name in text.lower()}


def target_file(folder, urls):
    path = folder / "targets.txt"
    path.write_text("".join(f"{url}\n" for url in urls))
    return path


def scan(folder, urls, **options):
    options = {"timeout": 2.0, "patience": 5, "host_rate": 0, "allow_network": (LOOPBACK,)} | options
    run_scan(Settings(targets=target_file(folder, urls), **options), folder / "scan")
    return Scanned(folder / "scan")


def check(handler, **options):
    with Site(handler) as site:
        return run_check(Check(f"http://127.0.0.1:{site.port}/mcp", **options))


def stdio_command(kind, *flaws):
    return [sys.executable, "-m", "mcp_rollcall.demo.stdio", kind, *flaws]


def outcomes(checked, outcome="fail", level=None):
    return {f.rule for f in checked.findings if f.outcome == outcome and level in (None, f.level)}
