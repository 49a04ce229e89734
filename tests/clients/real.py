"""Runs the real clients against servers on loopback, and compares what they did with our outcomes.

    python -m tests.clients.real                      the recorded cases
    python -m tests.clients.real --record             and keep what the clients did
    python -m tests.clients.real --seed 7 --count 2000   other variations

A driver in tests/sdk reads {"targets": [[transport, URL or command], ...], "deadline": seconds, "lanes": number}. For
each target it writes an experience: {"tools": number}, or {"failed": "connect" or "list", "error": text}.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from ipaddress import ip_network
from pathlib import Path

import trio

from checks.clients import judge_clients
from checks.clients.causes import SCANNER_ERROR
from checks.clients.sdks import SDKS
from checks.listing import TOOLS
from checks.observe import Observation
from checks.parse.url import parse_url
from checks.plan.dialogue import Scope
from checks.transcript import Transcript, Transport
from mcp_rollcall.demo.site import Site, as_page
from scanner.net.guard import Guard
from scanner.net.http_channel import HttpChannel
from scanner.net.network import Conduct, Network
from scanner.net.stdio_channel import StdioChannel
from scanner.visit import follow_plan
from tests.clients.servers import recorded_cases, variations
from tests.support import LOOPBACK, ROOT

DRIVERS = ROOT / "tests/sdk"
RECORDING = Path(__file__).with_name("experiences.json.gz")
DEADLINE = 25  # seconds for one attempt; python-2 waits ten for an answer to discover
OUR_TIMEOUT = 5


def commands(node_folder=DRIVERS, python_1=ROOT / ".venv-mcp1/bin/python", python_2=sys.executable):
    """How each tested client is started. Node.js finds packages beside the driver."""
    by_id = {client.id: ["node", Path(node_folder, "typescript_client.mjs"), client.id] for client in SDKS}
    pythons = {"python-1": python_1, "python-2": python_2}
    return by_id | {client: [python, DRIVERS / "python_client.py"] for client, python in pythons.items()}


@contextmanager
def serving(cases):
    """Gives a function from a visitor and a case's number to a URL. Each visitor has servers of its own."""
    handlers = {}

    def route(request):
        if request.path.startswith("/.well-known/"):
            return as_page(404)
        _, visitor, number, *_ = request.path.split("/")
        if (visitor, number) not in handlers:
            handlers[visitor, number] = cases[int(number)].make()
        return handlers[visitor, number](request)

    with Site(route) as site:
        yield lambda visitor, number: f"http://127.0.0.1:{site.port}/{visitor}/{number}/mcp"
    assert not site.crashes, site.crashes


def visit_all(cases):
    """Our observation of each case."""
    observations = [None] * len(cases)
    conduct = Conduct(Guard([ip_network(LOOPBACK)]), timeout=OUR_TIMEOUT, host_rate=0, robots=None)

    async def visit(number, url, limiter):
        case = cases[number]
        async with limiter:
            if case.command:
                scope = Scope(case.depth, Transport.STDIO)
                channel = StdioChannel(case.command, scope, OUR_TIMEOUT, {}, None)
            else:
                scope = Scope(case.depth)
                channel = HttpChannel(Network(conduct), parse_url(url), scope, OUR_TIMEOUT)
            async with channel:
                await follow_plan(channel, url, scope, 60)
        observations[number] = Observation(Transcript(url, case.depth, tuple(channel.exchanges)))

    async def main(url_of):
        limiter = trio.CapacityLimiter(12)
        async with trio.open_nursery() as nursery:
            for number in range(len(cases)):
                nursery.start_soon(visit, number, url_of("us", number), limiter)

    with serving(cases) as url_of:
        trio.run(main, url_of)
    return observations


def run_clients(cases, observations, by_client):
    """What each client did with each open case, by the case's name. It is given the transport that we observed."""
    numbers = [number for number, seen in enumerate(observations) if seen.is_open]
    # Otherwise the Python clients spend most of their time loading certificates, anew for each server.
    env = os.environ | {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(DRIVERS)}

    def run(client):
        targets = [(observations[n].transport, cases[n].command or url_of(client, n)) for n in numbers]
        job = json.dumps({"targets": targets, "deadline": DEADLINE, "lanes": 4})
        done = subprocess.run(by_client[client], input=job, capture_output=True, text=True, cwd=ROOT, env=env)
        assert done.returncode == 0, f"{client}: {done.stderr[-2000:]}"
        return json.loads(done.stdout)

    with serving(cases) as url_of, ThreadPoolExecutor(len(by_client)) as pool:
        results = dict(zip(by_client, pool.map(run, by_client), strict=True))
    return {cases[n].name: {client: results[client][at] for client in by_client} for at, n in enumerate(numbers)}


def compare(cases, observations, experiences):
    """A line for each outcome of ours that a client belies, and a count of all by `right`, `wrong` or the doubt."""
    differences, tally = [], Counter()
    for case, seen in zip(cases, observations, strict=True):
        if not seen.is_open:
            continue
        assert case.name in experiences, f"record again, with `python -m tests.clients.real --record`: {case.name}"
        ours, listed = judge_clients(seen), seen.listings[TOOLS].size
        for client, experience in experiences[case.name].items():
            outcome, obstacle, tools_lost, _ = ours[client]
            if outcome == "unknown" and obstacle.cause is not SCANNER_ERROR:
                tally[obstacle.cause.id] += 1
                continue
            if "failed" in experience:
                truth, lost = "cannot_connect" if experience["failed"] == "connect" else "loses_tools", listed
            else:
                truth, lost = "works" if experience["tools"] == listed else "loses_tools", listed - experience["tools"]
            is_right = outcome == truth and tools_lost in (lost, None)
            tally["right" if is_right else "wrong"] += 1
            if not is_right:
                why = f"{obstacle.cause.id}: {obstacle.detail}" if obstacle else "no obstacle"
                differences.append(f"{case.name}\n  {client}: {truth} {experience}\n  we say {outcome} ({why})")
    return differences, tally


def without_errors(experiences):
    """Their wording holds ports and ids, which differ in each run."""
    return {
        name: {client: {key: each[key] for key in each if key != "error"} for client, each in by_client.items()}
        for name, by_client in experiences.items()
    }


def load_recording():
    return json.loads(gzip.decompress(RECORDING.read_bytes()))


def save_recording(experiences):
    recording = {"versions": {client.id: client.version for client in SDKS}, "cases": without_errors(experiences)}
    RECORDING.write_bytes(gzip.compress(json.dumps(recording, indent=1).encode(), mtime=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true", help="rewrite the recording")
    mode.add_argument("--seed", type=int, help="try the variations of this seed in place of the recorded cases")
    parser.add_argument("--count", type=int, default=1000, help="of variations, with --seed")
    parser.add_argument("--installed", type=Path, metavar="FOLDER", help="other versions, as `make newest-clients` has")
    options = parser.parse_args()
    by_client = commands()
    if folder := options.installed:
        if options.record:
            parser.error("the recording is of the pinned versions")
        by_client = commands(folder, folder / "python-1/bin/python", folder / "python-2/bin/python")
    cases = recorded_cases() if options.seed is None else variations(options.count, options.seed)
    observations = visit_all(cases)
    experiences = run_clients(cases, observations, by_client)
    if options.record:
        save_recording(experiences)
    differences, tally = compare(cases, observations, experiences)
    print(*differences, f"{len(experiences)} servers, {tally.total()} pairs: {dict(tally.most_common())}", sep="\n")
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
