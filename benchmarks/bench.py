"""Scan a synthetic ecosystem with the registry's skew of host sizes, and compare with the fastest polite scan."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl
import psutil
import worlds
from lookups import isolate
from measure import Cost, timed
from servers import serving

from mcp_rollcall.demo.loopback import HANDSHAKE_ROUND_TRIPS
from scanner.formats.records import read_records

TIMEOUT = 10
LEAST_TIMEOUT = 2
ON_A_NEW_CONNECTION = "relist"  # the one probe of a census that needs it


def measure(world: worlds.World, options: argparse.Namespace, checkout: Path | None, scratch: Path) -> str:
    """Serve a world, scan it with this checkout or another, and return the figures as text."""
    scan = scratch / "scan"
    ca_file = scratch / "ca.pem"
    flags = ["--out", scan, "--allow-network", "127.0.0.0/8", "--host-rate", "0", "--depth", options.depth]
    if world.scheme == "https":
        flags += ["--ca-file", ca_file]
    if world.has_lookups:  # the silent hosts of a small world must not outlast its largest
        timeout = min(TIMEOUT, max(LEAST_TIMEOUT, TIMEOUT * options.scale))
        flags += ["--contact", "https://contact.bench", "--timeout", timeout]
    with serving(world, ca_file) as registry:
        cost = timed("scan", "--registry", registry, *flags, checkout=checkout)
        servers_cpu = sum(each.cpu_times().user + each.cpu_times().system for each in psutil.Process().children())
    return f"{world.name}, {checkout or 'this checkout'}: {describe(world, scan, cost, servers_cpu)}"


def bound_of(world: worlds.World, scan: Path, requests_by_host: dict[str, int]) -> float:
    """The seconds that the slowest host's round trips take, which no polite scan can beat."""
    extra_connections: Counter[str] = Counter()
    for visit in read_records(scan / "raw/visits"):
        extra_connections[visit["host"]] += sum(each["probe"] == ON_A_NEW_CONNECTION for each in visit["exchanges"])
    return max(
        (requests + (1 + extra_connections[host]) * HANDSHAKE_ROUND_TRIPS) * world.hosts[host].round_trip
        for host, requests in requests_by_host.items()
    )


def describe(world: worlds.World, scan: Path, cost: Cost, servers_cpu: float) -> str:
    rows = pl.read_parquet(scan / "endpoints.parquet")
    endpoints = len(rows)
    requests_by_host = dict(rows.group_by("host").agg(pl.sum("request_count") + 1).rows())  # with robots.txt
    bound = bound_of(world, scan, requests_by_host)
    last_saved = max(path.stat().st_mtime for path in (scan / "raw/visits").iterdir())
    crawl = last_saved - rows["probed_at"].min().timestamp()
    access = sorted(Counter(rows["access"]).items())
    return (
        f"{endpoints} synthetic endpoints on {len(requests_by_host)} hosts\n"
        f"  bound {bound:.1f} s; crawl {crawl:.1f} s ({crawl / bound:.3f}x, {endpoints / crawl:.0f} endpoints a second)"
        f"; whole scan {cost.seconds:.1f} s ({cost.seconds / bound:.3f}x); {cost.peak:.0f} MB\n"
        f"  an endpoint: {sum(requests_by_host.values()) / endpoints:.2f} requests, "
        f"{1000 * cost.cpu / endpoints:.1f} ms of the scanner's CPU and {1000 * servers_cpu / endpoints:.1f} ms of the "
        "servers'\n"
        f"  {', '.join(f'{count} {kind}' for kind, count in access)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="of the world; 0.1 is for quick runs")
    parser.add_argument("--scheme", choices=["http", "https"], help="July's easy world, in place of the hard one")
    parser.add_argument("--latency", type=float, help="seconds a round trip in the easy world (default: 0.02)")
    parser.add_argument("--depth", choices=["quick", "census"], default="census")
    parser.add_argument("--baseline", type=Path, help="a checkout of another commit, to scan the same world too")
    parser.add_argument("--keep", type=Path, help="a folder to leave the scans in")
    options = parser.parse_args()
    if options.latency is not None and not (options.scheme and options.latency > 0):
        parser.error("--latency needs --scheme, and must be more than 0")
    if options.scheme:
        world = worlds.july(options.scale, options.scheme, options.latency or 0.02)
    else:
        isolate()
        world = worlds.hard(options.scale)
    checkouts = [None]
    if options.baseline:
        checkouts.append(options.baseline)
    for checkout in checkouts:
        with tempfile.TemporaryDirectory() as temporary:
            scratch = tempfile.mkdtemp(dir=options.keep) if options.keep else temporary
            print(measure(world, options, checkout, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
