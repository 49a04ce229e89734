"""Scan a synthetic ecosystem with the registry's skew of host sizes, and compare with the fastest polite scan."""

import argparse
import multiprocessing
import resource
import ssl
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import psutil
import trustme

from mcp_rollcall.demo.ecosystem import REGISTRY_HOST, Ecosystem
from mcp_rollcall.demo.site import HANDSHAKE_ROUND_TRIPS, Site

# The host sizes that mcp-spec-check published for 2026-07-12: 7,850 endpoints on 5,549 hosts.
LARGEST_HOSTS, HOSTS_WITH_TWO, HOSTS_WITH_ONE = (1217, 217, 99, 57, 54, 38, 34, 33, 30, 24), 508, 5031
NAMES_A_CERTIFICATE = 20


def host_sizes(scale):
    largest = [max(1, round(size * scale)) for size in LARGEST_HOSTS]
    return largest + [2] * round(HOSTS_WITH_TWO * scale) + [1] * round(HOSTS_WITH_ONE * scale)


def tls_for(hosts, ca_file):
    authority, contexts = trustme.CA(), {}
    authority.cert_pem.write_to_path(ca_file)
    for start in range(0, len(hosts), NAMES_A_CERTIFICATE):
        names, context = hosts[start : start + NAMES_A_CERTIFICATE], ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names).configure_cert(context)
        contexts |= dict.fromkeys(names, context)
    context.sni_callback = lambda connection, name, _: setattr(connection, "context", contexts[name])
    return context


def serve_apart(ecosystem, latency, tls, pipe):
    """The largest host has a process of its own, so that it never queues behind the other servers."""
    with Site(ecosystem, latency=latency, tls=tls) as site:
        pipe.send(site.port)
        pipe.recv()


def timed(*arguments):
    """A command's seconds, CPU seconds and peak memory, workers included."""
    before, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic(), 0
    command = psutil.Popen([sys.executable, "-m", "mcp_rollcall", *arguments], stdout=subprocess.DEVNULL)
    while command.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (command, *command.children(recursive=True))))
        time.sleep(0.5)
    if command.returncode:
        sys.exit(f"{arguments[0]} exited with {command.returncode}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def measure(scheme, options, scratch):
    ecosystem = Ecosystem(host_sizes(options.scale), scheme)
    hosts = list(dict.fromkeys(endpoint.host for endpoint in ecosystem.endpoints))
    tls = tls_for([*hosts, REGISTRY_HOST], scratch / "ca.pem") if scheme == "https" else None
    ecosystem.stage(0, migration=0.06)
    ours, theirs = multiprocessing.Pipe()
    apart = multiprocessing.get_context("fork").Process(
        target=serve_apart, args=(ecosystem, options.latency, tls, theirs), daemon=True
    )
    apart.start()
    apart_port = ours.recv()
    with Site(ecosystem, latency=options.latency, tls=tls) as site:
        for remote in (remote for entry in ecosystem.registry.entries for remote in entry["server"]["remotes"]):
            port = apart_port if f"//{hosts[0]}:" in remote["url"] else site.port
            remote["url"] = remote["url"].replace(":0/", f":{port}/")
        arguments = ["--registry", f"{scheme}://{REGISTRY_HOST}:{site.port}", "--out", scratch / "scan"]
        arguments += ["--allow-network", "127.0.0.1/32", "--host-rate", "0", "--depth", options.depth]
        wall, cpu, peak = timed("scan", *arguments, *(["--ca-file", scratch / "ca.pem"] if tls else []))
    ours.send(None)
    apart.join()
    report, *_ = timed("report", scratch / "scan", "--out", scratch / "report")
    endpoints, requests, largest, crawl = duckdb.execute(
        "SELECT count(*), sum(request_count) + count(DISTINCT host), sum(request_count) FILTER (host = $host) + 1, "
        "epoch(max(probed_at) - min(probed_at)) FROM read_parquet($table)",
        {"host": hosts[0], "table": str(scratch / "scan/endpoints.parquet")},
    ).fetchone()
    bound = (largest + HANDSHAKE_ROUND_TRIPS) * options.latency
    return (
        f"{scheme}: {endpoints} synthetic endpoints; bound {bound:.1f} s; crawl {crawl:.1f} s ({crawl / bound:.2f}x); "
        f"wall {wall:.1f} s ({wall / bound:.2f}x); {requests / endpoints:.2f} requests and "
        f"{1000 * cpu / endpoints:.1f} ms CPU an endpoint; {peak / 2**20:.0f} MB; report {report:.1f} s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 7,850 endpoints")
    parser.add_argument("--latency", type=float, default=0.02, help="seconds a round trip; more than 0")
    parser.add_argument("--depth", choices=["quick", "census"], default="census")
    parser.add_argument("--scheme", choices=["http", "https"], action="append", help="default: both")
    options = parser.parse_args()
    for scheme in options.scheme or ["http", "https"]:
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(scheme, options, Path(scratch)), flush=True)
