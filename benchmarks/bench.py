"""Scan a synthetic ecosystem with the registry's skew of host sizes, and compare with the fastest polite scan."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import polars as pl
import worlds
from lookups import isolate
from measure import Cost, timed
from servers import serving

from mcp_rollcall.demo.site import HANDSHAKE_ROUND_TRIPS
from scanner.formats.records import read_records

TIMEOUT, LEAST_TIMEOUT = 10, 2
ON_A_NEW_CONNECTION = "relist"  # the one probe of a census that needs it


def measure(world: worlds.World, options: argparse.Namespace, checkout: Path | None, scratch: Path) -> str:
    scan, ca_file = scratch / "scan", scratch / "ca.pem"
    flags = ["--out", scan, "--allow-network", "127.0.0.0/8", "--host-rate", "0", "--depth", options.depth]
    flags += ["--ca-file", ca_file] if world.scheme == "https" else []
    if world.has_lookups:  # the silent hosts of a small world must not outlast its largest
        timeout = min(TIMEOUT, max(LEAST_TIMEOUT, TIMEOUT * options.scale))
        flags += ["--contact", "https://contact.bench", "--timeout", timeout]
    with serving(world, ca_file) as registry:
        cost = timed("scan", "--registry", registry, *flags, checkout=checkout)
    return f"{world.name}, {checkout or 'this checkout'}: {describe(world, scan, cost)}"


def describe(world: worlds.World, scan: Path, cost: Cost) -> str:
    rows = pl.read_parquet(scan / "endpoints.parquet")
    by_host = rows.group_by("host").agg(pl.sum("request_count") + 1)  # with robots.txt
    visits = read_records(scan / "raw/visits")
    anew = Counter(
        visit["host"] for visit in visits for each in visit["exchanges"] if each["probe"] == ON_A_NEW_CONNECTION
    )
    bound = max(
        (requests + (1 + anew[host]) * HANDSHAKE_ROUND_TRIPS) * world.hosts[host].round_trip
        for host, requests in by_host.rows()
    )
    crawl = max(path.stat().st_mtime for path in (scan / "raw/visits").iterdir()) - rows["probed_at"].min().timestamp()
    rate, access = len(rows) / crawl, sorted(Counter(rows["access"]).items())
    return (
        f"{len(rows)} synthetic endpoints on {len(by_host)} hosts\n"
        f"  bound {bound:.1f} s; crawl {crawl:.1f} s ({crawl / bound:.3f}x, {rate:.0f} endpoints a second); "
        f"whole scan {cost.seconds:.1f} s ({cost.seconds / bound:.3f}x)\n"
        f"  {by_host['request_count'].sum() / len(rows):.2f} requests and {1000 * cost.cpu / len(rows):.1f} ms of CPU "
        f"an endpoint; {cost.peak:.0f} MB\n"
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
    for checkout in [None, options.baseline] if options.baseline else [None]:
        with tempfile.TemporaryDirectory() as temporary:
            scratch = tempfile.mkdtemp(dir=options.keep) if options.keep else temporary
            print(measure(world, options, checkout, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
