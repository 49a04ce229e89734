"""An honest scan is not stopped or doubted, and one that is widely refused still is."""

import json

import pytest

from checks.observation.transcript import Depth
from mcp_rollcall.demo.loopback import Response, as_page
from mcp_rollcall.demo.registry import entry
from scanner.crawl.diagnosis.brake import Brake
from scanner.formats.listings import Target
from scanner.scan.baseline import EndpointOutcome
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.handlers import server
from tests.support.scanning import Scanned, quick_scan, verdicts
from tests.support.world import LOOPBACK, OFF_LIMITS

BAN = Response(403, b"error code: 1020")
THROTTLE = Response(429, headers={"retry-after": "0.5"})


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("scanner.crawl.diagnosis.pause.FIRST_PAUSE_SECONDS", 0.1)


class Hosts:
    """Ready servers, each of its own publisher. Those in `refusing` give `refusal`."""

    def __init__(self, world, count, refusing=(), refusal=BAN):
        self.refusing = refusing
        inner = server("modern")
        self.urls = [
            world.add(f"h{n}", lambda request, n=n: refusal if n in self.refusing else inner(request))
            for n in range(count)
        ]
        self.entries = [entry(f"p{n:03}.x/s", [url]) for n, url in enumerate(self.urls)]


def scan_of(folder, name, entries, **options):
    (folder / "dump.json").write_text(json.dumps({"servers": entries}))
    options = {"depth": Depth.QUICK, "host_rate": 0, "timeout": 2.0, "patience": 0.3, "concurrency": 16} | options
    run_scan(Settings(targets=folder / "dump.json", allow_network=(LOOPBACK,), **options), folder / name)
    return Scanned(folder / name)


def ending(scanned):
    return scanned.manifest["status"], verdicts(scanned)


@pytest.mark.slow
def test_throttled_visits_that_end_together_do_not_stop_the_scan(world, tmp_path, monkeypatch):
    monkeypatch.setattr("scanner.crawl.pacer.MIN_HOSTS", 32)
    hosts = Hosts(world, 210, range(0, 210, 15), Response(429, headers={"retry-after": "2"}))
    scanned = scan_of(tmp_path, "1", hosts.entries, concurrency=32)
    assert ending(scanned) == ("complete", {"ready": 196, "rate_limited": 14})


@pytest.mark.slow
@pytest.mark.parametrize("first", [0, 100])
def test_neighbours_in_the_listing_that_always_refuse_do_not_stop_the_scan(world, tmp_path, first):
    scanned = scan_of(tmp_path, "1", Hosts(world, 200, range(first, first + 14)).entries)
    assert ending(scanned) == ("complete", {"ready": 186, "bot_filter": 14})
    assert scanned.manifest["witness_requests"] <= 48
    assert len({row["request_count"] for row in scanned.rows.values() if row["access"] == "open"}) == 1


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [BAN, THROTTLE], ids=["ban", "throttle"])
def test_a_ban_that_begins_near_the_end_is_found_by_asking_those_who_answered(world, tmp_path, refusal):
    hosts = Hosts(world, 100, refusal=refusal)

    def ban_everywhere(request):
        hosts.refusing = range(100)
        return refusal

    world.add("h82", ban_everywhere)
    scanned = scan_of(tmp_path, "1", hosts.entries, concurrency=2)
    assert scanned.manifest["status"] == "suspect"
    assert verdicts(scanned).keys() - {"unknown"} == {"ready", "scanner_outage"}


@pytest.mark.slow
def test_hosts_that_answered_the_last_scan_and_refuse_this_one_stop_it_however_they_are_spread(world, tmp_path):
    hosts = Hosts(world, 90)
    scan_of(tmp_path, "1", hosts.entries)
    hosts.refusing = range(0, 90, 6)
    banned = scan_of(tmp_path, "2", hosts.entries)
    assert (banned.manifest["status"], verdicts(banned).keys()) == ("suspect", {"ready", "scanner_outage"})
    assert "that answered the last scan" in banned.manifest["status_reasons"][0]
    hosts.refusing = ()
    assert ending(scan_of(tmp_path, "2", hosts.entries)) == ("complete", {"ready": 90})


def test_a_failure_late_in_a_visit_is_not_compared_with_the_answer_to_its_first_request(world, tmp_path):
    def announce_a_barred_address(request):
        if request.verb == "POST":
            return Response(405)
        return Response(200, f"event: endpoint\ndata: {barred}\n\n".encode(), {"content-type": "text/event-stream"})

    barred = f"http://{OFF_LIMITS}:{world.listener.port}/messages"
    urls = [world.add(f"h{n}", announce_a_barred_address) for n in range(3)]
    scanned = quick_scan(tmp_path, urls)
    assert verdicts(scanned) == {"address_refused": 3}
    assert [request.verb for request in world.requests if request.path == "/mcp"].count("GET") <= 2 * len(urls)


def targets(publishers):
    return [Target(str(n), "", f"h{n}", f"h{n}", publisher) for n, publisher in enumerate(publishers)]


def test_one_publishers_many_domains_are_no_surge():
    listed = targets("one" if n < 30 else f"p{n}" for n in range(100))
    brake = Brake(listed)
    for target in listed[:40]:
        brake.note(target, is_refused=True)
    assert not brake.has_surge
    brake.note(listed[40], is_refused=True)
    assert brake.has_surge
    assert len(brake.draw()) == 71


def test_those_who_refused_the_last_scan_too_are_no_surge():
    listed = targets([None] * 30)
    brake = Brake(listed, [EndpointOutcome(each.endpoint_id, each.host, "blocked", "bot_filter") for each in listed])
    for target in listed:
        brake.note(target, is_refused=True)
        brake.note_blocked(target)
    assert (brake.has_surge, brake.losses_since_baseline, brake.refuses(listed[0])) == (False, None, False)


@pytest.mark.parametrize("blocking, stops", [(29, False), (30, True)])
def test_a_tenth_of_those_who_answered_the_last_scan_must_be_lost(blocking, stops):
    listed = targets([None] * 300)
    brake = Brake(listed, [EndpointOutcome(each.endpoint_id, each.host, "open", "answered") for each in listed])
    for target in listed[:blocking]:
        brake.note_blocked(target)
    assert (brake.losses_since_baseline is not None) == stops


@pytest.mark.slow
def test_one_publishers_change_in_the_registry_is_no_alarm(world, tmp_path):
    hosts = Hosts(world, 36, range(6), as_page(410))
    others = hosts.entries[:20]
    own = hosts.urls[20:]
    dead = [world.add(f"dead{n}", lambda _: as_page(410)) for n in range(24)]
    months = [
        [*others, entry("large.x/all", own)],
        others,  # it drops its remotes, so fewer are listed and a smaller share answers
        [*others, *(entry(f"large.x/s{n}", [url]) for n, url in enumerate(dead))],  # most hosts end alike
        others,
    ]
    statuses = [scan_of(tmp_path, str(n), entries).manifest["status"] for n, entries in enumerate(months)]
    assert statuses == ["complete"] * 4
    assert "cut short" in scan_of(tmp_path, "cut", others[:14]).manifest["status_reasons"][0]


@pytest.mark.slow
def test_one_publishers_servers_that_stop_answering_while_still_listed_are_a_doubt(world, tmp_path):
    hosts = Hosts(world, 30, refusal=as_page(410))
    entries = [*hosts.entries[:20], entry("large.x/all", hosts.urls[20:])]
    scan_of(tmp_path, "1", entries)
    hosts.refusing = range(20, 30)
    assert "67% of its hosts answered" in scan_of(tmp_path, "2", entries).manifest["status_reasons"][0]
