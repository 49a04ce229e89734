"""Runs the real clients against servers on loopback, and compares what they did with our outcomes.

    python -m tests.support.clients.real                      the recorded cases
    python -m tests.support.clients.real --record             and keep what the clients did
    python -m tests.support.clients.real --record --client ID   run one client, and keep the others' recording
    python -m tests.support.clients.real --seed 7 --count 2000   other variations

A driver in tests/sdk reads {"targets": [[transport, URL or command], ...], "deadline": seconds, "lanes": number}. For
each target it writes an experience: {"tools": number}, or {"failed": "connect" or "list", "error": text, "hung": flag}.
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

from checks.clients import CLIENTS, judge_clients
from checks.clients.causes import SCANNER_ERROR
from checks.clients.sdks import SDKS
from checks.observation.observe import Observation
from checks.observation.paged_list import TOOLS
from checks.observation.transcript import Transcript, Transport
from checks.parse.url import parse_url
from checks.plan.scope import Scope
from mcp_rollcall.demo.loopback import LoopbackServer, as_page
from scanner.net.channels.follow import follow_plan
from scanner.net.channels.http import HttpChannel
from scanner.net.channels.stdio import StdioChannel
from scanner.net.conduct.guard import Guard
from scanner.net.network import Conduct, Network
from tests.support.clients.servers import recorded_cases, variations
from tests.support.files import ROOT
from tests.support.world import LOOPBACK

DRIVERS = ROOT / "tests/sdk"
RECORDING = Path(__file__).with_name("experiences.json.gz")
RECORD_COMMAND = "python -m tests.support.clients.real --record"
DEADLINE = 25  # seconds for one attempt; python-2 waits ten for an answer to discover
OUR_TIMEOUT = 5


def commands(node_folder=DRIVERS, python_1=ROOT / ".venv-mcp1/bin/python", python_2=sys.executable):
    """How each tested client is started. Node.js finds packages beside the driver."""
    by_id = {client.id: ["node", Path(node_folder, "typescript_client.mjs"), client.id] for client in SDKS}
    pythons = {"python-1": python_1, "python-2": python_2}
    return by_id | {client: [python, DRIVERS / "python_client.py"] for client, python in pythons.items()}


@contextmanager
def serving(cases):
    """Gives a URL for each case, with a new server behind it."""
    handlers = [case.make and case.make() for case in cases]

    def route(request):
        number = request.path.split("/")[1]
        return handlers[int(number)](request) if number.isdigit() else as_page(404)

    with LoopbackServer(route) as listener:
        yield [f"http://127.0.0.1:{listener.port}/{number}/mcp" for number in range(len(cases))]
    assert not listener.crashes, listener.crashes


def visit_all(cases):
    """Our observation of each case. Each has a network of its own, so that they need not take turns at the one host."""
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
        withheld = scope.withheld(channel.exchanges)
        observations[number] = Observation(Transcript(url, case.depth, tuple(channel.exchanges), withheld=withheld))

    async def main(urls):
        limiter = trio.CapacityLimiter(12)
        async with trio.open_nursery() as nursery:
            for number, url in enumerate(urls):
                nursery.start_soon(visit, number, url, limiter)

    with serving(cases) as urls:
        trio.run(main, urls)
    return observations


def run_client(command, cases, observations):
    """A real client's experience with each case. It is given the transport that we observed."""
    # Otherwise the Python clients spend most of their time loading certificates, anew for each server.
    env = os.environ | {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(DRIVERS)}
    with serving(cases) as urls:
        targets = [
            (seen.transport, case.command or url) for case, seen, url in zip(cases, observations, urls, strict=True)
        ]
        job = json.dumps({"targets": targets, "deadline": DEADLINE, "lanes": 3})
        done = subprocess.run(command, input=job, capture_output=True, text=True, cwd=ROOT, env=env)
    assert done.returncode == 0, f"{command}: {done.stderr[-2000:]}"
    return json.loads(done.stdout)


def run_clients(cases, observations, by_client):
    """What each client did with each open case, by the case's name."""
    pairs = [(case, seen) for case, seen in zip(cases, observations, strict=True) if seen.is_open]

    def run(client):
        found = run_client(by_client[client], *zip(*pairs, strict=True))
        # On a busy machine an attempt may just have been slow. One that really hangs does so again.
        again = [
            number
            for number, ((_, seen), experience) in enumerate(zip(pairs, found, strict=True))
            if experience.get("hung") and difference(client, seen, judge_clients(seen)[client], experience)
        ]
        if again:
            retried = run_client(by_client[client], *zip(*(pairs[n] for n in again), strict=True))
            for number, experience in zip(again, retried, strict=True):
                found[number] = experience
        return found

    with ThreadPoolExecutor(len(by_client)) as pool:
        results = dict(zip(by_client, pool.map(run, by_client), strict=True))
    return {case.name: {client: results[client][n] for client in by_client} for n, (case, _) in enumerate(pairs)}


def is_doubt(ours):
    """Whether our outcome is an `unknown` that is no bug."""
    return ours.outcome == "unknown" and ours.obstacle.cause is not SCANNER_ERROR


def difference(client, seen, ours, experience):
    """How a real client's experience belies our outcome, or None."""
    outcome, obstacle, tools_lost, is_only_cause = ours
    if is_doubt(ours):
        return None
    lost = seen.listings[TOOLS].size - experience.get("tools", 0)
    if "failed" in experience:
        truth = "cannot_connect" if experience["failed"] == "connect" else "loses_tools"
    else:
        truth = "loses_tools" if lost else "works"
    if outcome == truth and (tools_lost in (lost, None) or not is_only_cause):
        return None
    why = f"{obstacle.cause.id}: {obstacle.detail}" if obstacle else "no obstacle"
    return f"{client}: {truth} {experience}\n  we say {outcome} ({why})"


def compare(cases, observations, experiences):
    """A text for each difference, and a count of the pairs by `right`, `wrong` or the cause of `unknown`."""
    differences = []
    tally = Counter()
    for case, seen in zip(cases, observations, strict=True):
        for client, ours in judge_clients(seen).items():
            if CLIENTS[client].basis != "tested":
                continue
            experience = experiences.get(case.name, {}).get(client)
            assert experience, f"record again, with `{RECORD_COMMAND}`: {client}, {case.name}"
            if is_doubt(ours):
                tally[ours.obstacle.cause.id] += 1
            elif found := difference(client, seen, ours, experience):
                differences.append(f"{case.name}\n  {found}")
                tally["wrong"] += 1
            else:
                tally["right"] += 1
    return differences, tally


def without_errors(experiences):
    """Their wording holds ports and ids, which differ in each run."""
    return {
        name: {
            client: {key: each[key] for key in each if key in ("tools", "failed")} for client, each in by_client.items()
        }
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
    parser.add_argument("--client", choices=commands(), help="run only this one; not with --seed")
    options = parser.parse_args()
    if options.client and options.seed is not None:
        parser.error("--client takes the other clients from the recording, which has no variations")
    by_client = commands()
    if options.installed:
        if options.record:
            parser.error("the recording is of the pinned versions")
        folder = options.installed.absolute()
        by_client = commands(folder, folder / "python-1/bin/python", folder / "python-2/bin/python")
    cases = recorded_cases() if options.seed is None else variations(options.count, options.seed)
    if options.client:
        by_client = {options.client: by_client[options.client]}
    print(f"Running {', '.join(by_client)} against {len(cases)} servers. This can take minutes.", file=sys.stderr)
    observations = visit_all(cases)
    experiences = run_clients(cases, observations, by_client)
    if options.client:
        recorded = load_recording()["cases"]
        experiences = {name: recorded.get(name, {}) | found for name, found in experiences.items()}
    if options.record:
        save_recording(experiences)
    differences, tally = compare(cases, observations, experiences)
    print(*differences, f"{len(experiences)} servers, {tally.total()} pairs: {dict(tally.most_common())}", sep="\n")
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
