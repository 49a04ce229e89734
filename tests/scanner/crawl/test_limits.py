"""One endpoint, host or address costs no more than its share, and gets no more than its share."""

import itertools
import json
import threading

import pytest

from mcp_rollcall.demo.loopback import Response
from mcp_rollcall.demo.registry import entry
from scanner.formats.scans import scans_in
from scanner.grading.regrade import regrade
from scanner.net.conduct.robots import Robots
from scanner.scan.run import run_scan
from scanner.settings import Settings
from scanner.settings.conduct import conduct_of
from scanner.sources.credentials import MASK, without_credentials
from tests.support.handlers import SILENCE, redirect_to, server
from tests.support.outages import ready_servers
from tests.support.scanning import Scanned, quick_scan, scan, verdicts
from tests.support.world import LOOPBACK, World

KEY = "4f9a1c7e2b8d4f9a1c7e"


def most_at_once(requests):
    steps = sorted([(r.arrived, 1) for r in requests] + [(r.answered, -1) for r in requests])
    return max(itertools.accumulate(step for _, step in steps))


def test_names_that_share_an_address_share_its_limit_and_the_largest_host_does_not_queue(tmp_path):
    with World(latency=0.01) as world:
        urls = ready_servers(world, 24) + [world.add("large", server("modern"), f"/{n}") for n in range(4)]
        scanned = quick_scan(tmp_path, urls, concurrency=24, address_concurrency=3)
    assert (most_at_once(world.requests), verdicts(scanned)) == (3, {"ready": 28})
    large = world.to("large")
    assert sum(request.arrived <= large[-1].arrived for request in world.requests) < 5 * len(large)


@pytest.mark.slow
def test_a_host_is_not_given_up_for_a_few_endpoints_that_answer_408(world, tmp_path):
    timed_out = Response(408)  # read like silence, which would take a minute
    urls = [world.add("large", (lambda _: timed_out) if n < 12 else server("modern"), f"/{n}") for n in range(60)]
    scanned = quick_scan(tmp_path, urls, timeout=1.0)
    assert (scanned.manifest["status"], verdicts(scanned)) == ("complete", {"ready": 48, "timeout": 12})


@pytest.mark.slow
def test_a_deadline_ends_the_crawl_and_a_second_run_goes_on(world, tmp_path, monkeypatch):
    monkeypatch.setattr("scanner.crawl.crawler.STOP_SECONDS", 0.1)
    hangs = True
    urls = [world.add("slow", lambda r: SILENCE if hangs else server("modern")(r), f"/{n}") for n in range(3)]
    scanned = quick_scan(tmp_path, urls, deadline=0.5, timeout=600.0)
    assert (scanned.manifest["status"], verdicts(scanned)) == ("partial", {"deadline": 3})
    hangs = False
    assert verdicts(quick_scan(tmp_path, urls)) == {"ready": 3}
    assert scans_in(scanned.folder)[0].is_trusted


@pytest.mark.parametrize(
    "listed, asked",
    [
        (f"/mcp?api_key={KEY}&region=eu", "/mcp?region=eu"),
        ("/mcp?profile=a&tavilyApiKey=x&X-Amz-Signature=y&access%5Ftoken=z&PASSWORD=p", "/mcp?profile=a"),
        (f"/mcp?code={KEY}&k=sk-{KEY}&eyJhbGciOiJIUzI1NiJ9.e30abcdefghijkl.abc", "/mcp"),
        (f"/token/{KEY}/mcp", "/token/mcp"),
        (f"/sk_live_{KEY}/mcp;jwt=a;v=1", "/mcp;v=1"),
        (f"/u/{MASK}/mcp/?a={MASK}&b=1", "/u/mcp/?b=1"),
        *(
            (same, same)
            for same in (
                f"/servers/{KEY}/mcp/",
                "/hf-space-2024/mcp?keyword=a&max_tokens=9&monkey=1&code=us&key=",
                "//a//",
            )
        ),
    ],
)
def test_what_is_left_out_of_a_listed_url(listed, asked):
    assert without_credentials(f"https://user:pw@acme.net{listed}") == f"https://acme.net{asked}"


def test_no_credential_is_sent_and_the_endpoint_stays_the_same(world, tmp_path):
    def secret(name, template):
        listed = entry(f"n.s/{name}", [template])
        listed["server"]["remotes"][0]["variables"] = {"v": {"isSecret": True, "default": KEY}}
        return listed

    templates = {
        name: world.add(name, server("modern"), path, whole_host=True)
        for name, path in {"query": "/mcp?who={v}", "path": "/{v}/mcp", "plain": f"/mcp?apiKey={KEY}"}.items()
    }
    templates["host"] = f"http://{{v}}.localhost:{world.listener.port}/mcp"
    (tmp_path / "dump.json").write_text(json.dumps({"servers": list(itertools.starmap(secret, templates.items()))}))
    run_scan(Settings(targets=tmp_path / "dump.json", host_rate=0, allow_network=(LOOPBACK,)), tmp_path / "scan")
    scanned = Scanned(tmp_path / "scan")
    assert scanned.rows.keys() == {template.replace("{v}", KEY) for template in templates.values()}
    assert verdicts(scanned) == {"ready": 3, "secret_host": 1}
    assert KEY not in repr(world.requests)


@pytest.mark.slow
def test_a_placeholder_contact_follows_no_pointer_to_an_address_that_counts_as_public(world, tmp_path, monkeypatch):
    monkeypatch.setattr("scanner.net.conduct.guard.is_public", lambda address: str(address) == "127.0.0.2")
    elsewhere = f"http://127.0.0.2:{world.listener.port}/mcp"
    moved = world.add("moved", redirect_to(elsewhere))
    pointer = {"www-authenticate": f'Bearer resource_metadata="{elsewhere}"'}
    walled = world.add("walled", lambda _: Response(401, headers=pointer))
    scanned = scan(tmp_path, [moved, walled], contact="you@example.com")
    assert verdicts(scanned) == {"address_refused": 1, "http_401": 1}
    assert scanned.table("exchanges").filter(probe="prm")["fault"][0] == "address_refused"
    assert conduct_of(Settings(contact="ops@rollcall-tests.net")).guard.public


@pytest.mark.slow
def test_a_visit_that_holds_the_event_loop_costs_its_own_row(world, tmp_path, monkeypatch):
    def endless(self, url, **_):
        while True:
            pass

    assert threading.current_thread() is threading.main_thread()
    monkeypatch.setattr("scanner.crawl.step_limit.STEP_CPU_SECONDS", 0.3)
    monkeypatch.setattr(Robots, "disallows_us", endless)
    world.add("h0", lambda _: Response(body=b"User-agent: *"), "/robots.txt")
    assert verdicts(quick_scan(tmp_path, ready_servers(world, 4))) == {"ready": 3, "scanner_error": 1}


def tool(**schema):
    return [{"name": "a", "description": "A tool", "inputSchema": {"type": "object", **schema}}]


def test_schemas_that_were_slow_to_judge_get_their_verdicts(world, tmp_path):
    numbers = world.add("numbers", server("modern", tools=tool(required=[10**30 + n for n in range(10_000)])))
    references = tool(allOf=[{"$ref": "#/no"}] * 30_000, **{"$id": "https://a.example/" + "#" * 300_000})
    references = world.add("references", server("modern", tools=references))
    scanned = scan(tmp_path, [numbers, references], timeout=20.0)
    assert "tools.schemas-valid" in scanned.failures(numbers)
    assert "tools.schema-usable" in scanned.failures(references)


RULES = """
import os, re, time
from mcp_rollcall import PRACTICE, rule

@rule("acme.{name}", PRACTICE, probes=["discover"], fix="None.")
def misbehaves(seen):
    "It misbehaves."
    if "{where}" in seen.transcript.url:
        {deed}

@rule("acme.fine", PRACTICE, probes=["discover"], fix="None.")
def behaves(seen):
    "It behaves."
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, deed, where, errors",
    [("hangs", "time.sleep(3600)", "//h1.", 1), ("exits", "os._exit(0)", "//h", 5)],
)
def test_an_own_rule_that_hangs_or_ends_its_worker_costs_its_own_rows(
    world, tmp_path, monkeypatch, name, deed, where, errors
):
    (tmp_path / "rules.py").write_text(RULES.format(name=name, deed=deed, where=where))
    monkeypatch.setattr("scanner.grading.watchdog.STEP_SECONDS", 1.5)
    scanned = quick_scan(tmp_path, ready_servers(world, 5), rules=(tmp_path / "rules.py",))
    assert (scanned.manifest["status"], verdicts(scanned)) == ("complete", {"ready": 5})
    summary = scanned.manifest["summary"]
    assert (summary["rule_errors"], summary["own_rule_errors"]) == (0, {f"acme.{name}": errors, "acme.fine": 0})


SLOW_CATALOGUE = """
from checks.tools import definition
from scanner.formats.table_inputs import GradedVisit
from mcp_rollcall import PRACTICE, rule

def spin(): sum(range(10**13))  # in one call, as native code would
real = definition.Schema.nodes
definition.Schema.nodes = lambda self: spin() if "slow-rule" in self.text else real(self)
GradedVisit.traits = property(lambda self: spin() if "slow-row" in self.visit.target.url and self.seen.is_open else [])

@rule("acme.fine", PRACTICE, probes=["discover"], fix="None.")
def behaves(seen):
    "It behaves."
"""


@pytest.mark.slow
def test_work_on_one_endpoint_that_never_ends_costs_that_rule_or_that_row(world, tmp_path, monkeypatch):
    slow_rule = world.add("a", server("modern", tools=tool(title="slow-rule", allOf=[{"$ref": "#"}])))
    slow_row = world.add("slow-row", server("modern"))
    fine = world.add("fine", server("modern"))
    before = scan(tmp_path, [slow_rule, slow_row, fine])
    (tmp_path / "rules.py").write_text(SLOW_CATALOGUE)  # the workers run this file, which slows our own code there
    monkeypatch.setattr("scanner.grading.watchdog.STEP_SECONDS", 0.6)
    regrade(before.folder, [tmp_path / "rules.py"])
    after = Scanned(before.folder)
    assert verdicts(after) == {"ready": 2, "scanner_error": 1}
    errors = {rule for rule, row in after.findings(slow_rule).items() if row["outcome"] == "error"}
    assert "tools.schema-usable" in errors and len(errors) <= 3
    assert after.findings(fine).items() >= before.findings(fine).items()
