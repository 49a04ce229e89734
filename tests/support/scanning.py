"""Scanning or checking servers on loopback, and reading the result."""

from collections import Counter

import polars as pl

from checks.observation.transcript import Depth
from mcp_rollcall.demo.loopback import LoopbackServer
from scanner.check.run import Check, run_check
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.files import read_json
from tests.support.world import LOOPBACK

VERDICTS = ["endpoint_id", "access", "access_reason", "transport", "era", "protocol_version", "readiness", "blockers"]
CONTACT = "ops@rollcall-tests.net"


class Scanned:
    """A finished scan folder. `rows` holds its endpoints by URL."""

    def __init__(self, folder):
        self.folder = folder
        self.manifest = read_json(folder / "scan.json")
        self.rows = {row["url"]: row for row in self.table("endpoints").to_dicts()}
        self._findings = self.table("findings")

    def table(self, name):
        return pl.read_parquet(self.folder / f"{name}.parquet")

    def findings(self, url):
        """An endpoint's findings by rule id."""
        found = self._findings.filter(endpoint_id=self.rows[url]["endpoint_id"])
        return {row["rule"]: row for row in found.to_dicts()}

    def failures(self, url, level=None):
        found = self.findings(url).values()
        return {row["rule"] for row in found if row["outcome"] == "fail" and level in (None, row["level"])}

    def assert_row(self, url, **expected):
        assert {name: self.rows[url][name] for name in expected} == expected


def target_file(folder, urls):
    path = folder / "targets.txt"
    path.write_text("".join(f"{url}\n" for url in urls))
    return path


def scan(folder, urls, **options):
    """Scan these URLs into `folder`/scan, with no rate limit and short time-outs."""
    options = {"timeout": 2.0, "patience": 5, "host_rate": 0, "allow_network": (LOOPBACK,)} | options
    run_scan(Settings(targets=target_file(folder, urls), **options), folder / "scan")
    return Scanned(folder / "scan")


def check(handler, **options):
    """Serve a handler on loopback, and check it."""
    with LoopbackServer(handler) as listener:
        return run_check(Check(f"http://127.0.0.1:{listener.port}/mcp", **options))


def outcomes(checked, outcome="fail", level=None):
    """The ids of the rules that have this outcome in a check's result."""
    return {f.rule for f in checked.findings if f.outcome == outcome and level in (None, f.level)}


def quick_scan(folder, urls, **options):
    """A scan at quick depth, with few hosts at once and much patience."""
    return scan(folder, urls, **{"depth": Depth.QUICK, "concurrency": 6, "patience": 60} | options)


def verdicts(scanned):
    """How many endpoints have each readiness or, if they are not open, each access reason."""
    rows = scanned.rows.values()
    return Counter(row["readiness"] if row["access"] == "open" else row["access_reason"] for row in rows)
