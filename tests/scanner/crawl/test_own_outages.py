"""Trouble on our own side never becomes a verdict on a healthy server."""

import signal
import socket
import ssl
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import pytest
import trustme

from mcp_rollcall.demo.loopback import LoopbackServer, Response, as_page
from scanner.formats.scans import damage_in, scans_in
from scanner.grading.regrade import regrade
from tests.support.command import FAST, started, wait_for
from tests.support.handlers import OPT_OUT, SILENCE, delayed, on, server
from tests.support.outages import FILTERS, Outage, Proxy, ready_servers
from tests.support.scanning import CONTACT, Scanned, quick_scan, target_file, verdicts
from tests.support.world import World


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("scanner.crawl.diagnosis.pause.FIRST_PAUSE_SECONDS", 0.2)


def status(scanned):
    return scanned.manifest["status"]


def secured(tmp_path, issue):
    """A world with TLS. `issue(authority, name)` gives each host's certificate."""
    authority = trustme.CA()
    contexts = {}
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def choose(connection, name, _):
        if name not in contexts:
            contexts[name] = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            issue(authority, name).configure_cert(contexts[name])
        connection.context = contexts[name]

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = choose
    return World(tls=context)


@pytest.mark.parametrize(
    "kind", ["portal", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("filter", "511", "sign-in"))]
)
def test_a_portal_before_every_host_blames_nobody_and_the_scan_can_be_continued(world, tmp_path, kind):
    outage = Outage()
    urls = ready_servers(world, 24, outage, FILTERS[kind])
    scanned = quick_scan(tmp_path, urls, patience=0)
    assert (status(scanned), verdicts(scanned)) == ("suspect", {"scanner_outage": 24})
    assert "filter" in scanned.manifest["status_reasons"][0]
    assert scans_in(scanned.folder)[0].can_continue
    if kind == "portal":
        outage.end()
        assert verdicts(quick_scan(tmp_path, urls)) == {"ready": 24}
        assert regrade(scanned.folder).changed == {"endpoints": 0, "findings": 0}
        (scan,) = scans_in(scanned.folder)
        assert scan.is_trusted and not scan.can_continue
        assert scan.manifest["status_reasons"] == damage_in(scan) == []


@pytest.mark.parametrize(
    "kind, after, seconds",
    [
        ("portal", 12, 1),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [("portal", 0, 1), ("filter", 12, 1), ("511", 12, 0.1)]
        ),
    ],
)
def test_a_portal_that_passes_is_waited_out(world, tmp_path, kind, after, seconds):
    scanned = quick_scan(tmp_path, ready_servers(world, 30, Outage(after, seconds), FILTERS[kind]))
    assert (status(scanned), verdicts(scanned)) == ("complete", {"ready": 30})
    assert not scanned.table("findings").filter(outcome="fail").height


@pytest.mark.slow
def test_a_portal_that_begins_midway_and_stays_makes_no_finding(world, tmp_path):
    scanned = quick_scan(tmp_path, ready_servers(world, 40, Outage(16), FILTERS["portal"]), patience=0.5)
    assert (status(scanned), verdicts(scanned).keys()) == ("suspect", {"ready", "scanner_outage"})
    assert not scanned.table("findings").filter(outcome="fail").height


@pytest.mark.slow
def test_an_opt_out_that_a_portal_hid_is_read_afterwards(world, tmp_path):
    def behind_the_portal(robots):
        return lambda _: as_page(200) if outage.is_on else robots

    outage = Outage(0, 1)
    urls = ready_servers(world, 24, outage, FILTERS["portal"])
    for n in range(24):
        world.add(f"h{n}", behind_the_portal(OPT_OUT if n % 2 else as_page(404)), "/robots.txt")
    assert verdicts(quick_scan(tmp_path, urls)) == {"ready": 12, "opted_out": 12}


@pytest.mark.parametrize(
    "way", ["intercept", *(pytest.param(way, marks=pytest.mark.slow) for way in ("swallow", "close-after"))]
)
def test_new_connections_that_fail_for_a_while_are_ours_though_old_ones_work(tmp_path, way):
    impostor = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    outage = Outage(10, 1.5)
    trustme.CA().issue_cert("proxy.localhost").configure_cert(impostor)

    def behaviour(_target):
        if not outage.is_on:
            return None
        return middle.port if way == "intercept" else way

    with (
        secured(tmp_path, lambda authority, name: authority.issue_cert(name)) as world,
        LoopbackServer(FILTERS["portal"], tls=impostor) as middle,
        Proxy(world.listener.port, behaviour) as proxy,
    ):
        urls = ready_servers(world, 24, outage) + [world.add("large", server("modern"), f"/{n}") for n in range(20)]
        scanned = quick_scan(tmp_path, urls, proxy=proxy.url, ca_file=tmp_path / "ca.pem", timeout=1.0)
    assert (status(scanned), verdicts(scanned)) == ("complete", {"ready": 44})


@pytest.mark.slow
@pytest.mark.parametrize("way", ["close-before", "close-after"])
def test_a_proxy_that_closes_every_connection_blames_nobody(world, tmp_path, way):
    with Proxy(world.listener.port, lambda _: way) as proxy:
        scanned = quick_scan(tmp_path, ready_servers(world, 12), proxy=proxy.url, patience=0)
    assert (status(scanned), verdicts(scanned)) == ("suspect", {"scanner_outage": 12})


@pytest.mark.slow
def test_a_destination_that_the_proxy_refuses_is_lost_alone_and_counts_towards_partial(world, tmp_path):
    with Proxy(world.listener.port, lambda target: "refuse" if target.endswith(":9") else None) as proxy:
        scanned = quick_scan(tmp_path, ["http://barred.localhost:9/mcp", *ready_servers(world, 12)], proxy=proxy.url)
    assert (status(scanned), verdicts(scanned)) == ("partial", {"ready": 12, "proxy_refused": 1})


@pytest.mark.parametrize(
    "days, odd_hosts, dates, reason",
    [
        (+2, 4, 0, "scanner_outage"),
        pytest.param(-2, 4, -3, "scanner_outage", marks=pytest.mark.slow),
        pytest.param(-2, 4, 0, "tls", marks=pytest.mark.slow),
    ],
    ids=["slow clock", "fast clock", "truly expired"],
)
def test_certificates_that_suggest_a_wrong_clock_are_our_outage_unless_they_truly_expired(
    tmp_path, days, odd_hosts, dates, reason
):
    def issue(authority, name):
        start = datetime.now(UTC) + timedelta(days=days)
        if name.startswith("odd"):
            return authority.issue_cert(name, not_before=start, not_after=start + timedelta(days=1))
        return authority.issue_cert(name)

    def dated(request):
        response = server("modern")(request)
        response.headers["date"] = formatdate(time.time() + dates * 86_400, usegmt=True)
        return response

    with secured(tmp_path, issue) as world:
        urls = ready_servers(world, 6, Outage(), dated) + ready_servers(world, odd_hosts, name="odd{}")
        scanned = quick_scan(tmp_path, urls, ca_file=tmp_path / "ca.pem", timeout=1.0)
    assert verdicts(scanned) == {"ready": 6, reason: odd_hosts}
    if reason == "scanner_outage":
        assert status(scanned) == "suspect" and "clock" in str(scanned.manifest["status_reasons"])
    else:
        assert status(scanned) == "complete"


@pytest.mark.parametrize("error", [socket.EAI_AGAIN, pytest.param(socket.EAI_NONAME, marks=pytest.mark.slow)])
def test_a_resolver_that_fails_while_its_cache_answers_is_waited_out(world, tmp_path, monkeypatch, error):
    real = socket.getaddrinfo
    cache = {f"h{n}.net" for n in range(0, 30, 3)}
    outage = Outage(9, 1.5)

    def look_up(host, *arguments, **options):
        name = str(host).removesuffix(".")
        if not name.endswith(".net"):
            return real(host, *arguments, **options)
        if outage.is_on and name not in cache:
            raise socket.gaierror(error, "No answer")
        if not name.startswith("h"):
            raise socket.gaierror(socket.EAI_NONAME, "No such name")
        cache.add(name)
        return [(0, 0, 0, "", ("127.0.0.1", 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    urls = [*ready_servers(world, 30, outage, name="h{}.net"), world.add("dead.net", server())]
    scanned = quick_scan(tmp_path, urls, contact=CONTACT, timeout=1.0)
    assert (status(scanned), verdicts(scanned)) == ("complete", {"ready": 30, "dns": 1})


@pytest.mark.parametrize(
    "ban",
    [
        Response(403, b"error code: 1020"),
        pytest.param(Response(429, headers={"retry-after": "0"}), marks=pytest.mark.slow),
    ],
)
def test_a_surge_of_bans_stops_the_whole_crawl(world, tmp_path, ban):
    def ban_on_two_hosts_in_three(request):
        number = int(request.host.removeprefix("h").partition(".")[0])
        return ban if number % 3 else None

    urls = ready_servers(world, 150, Outage(10), ban_on_two_hosts_in_three)
    scanned = quick_scan(tmp_path, urls, patience=0.3)
    assert (status(scanned), verdicts(scanned).keys() - {"unknown"}) == ("suspect", {"ready", "scanner_outage"})
    assert "banned or throttled us" in scanned.manifest["status_reasons"][0]
    assert len({request.host for request in world.requests}) < 75


@pytest.mark.slow
def test_without_the_brake_one_reply_on_most_hosts_is_recorded_and_still_suspect(world, tmp_path):
    scanned = quick_scan(tmp_path, ready_servers(world, 24, Outage(), FILTERS["filter"]), brake=False)
    assert (status(scanned), verdicts(scanned)) == ("suspect", {"bot_filter": 24})
    assert "24 of 24 hosts ended alike" in scanned.manifest["status_reasons"][0]


@pytest.mark.slow
def test_a_suspended_scanner_does_not_time_its_own_sleep(world, tmp_path):
    answer_soon = delayed(server("modern"), 0.3)
    url = world.add("prompt", on("tools/list", answer_soon, server("modern", offers=("tools",))))
    command = ["scan", "--targets", target_file(tmp_path, [url]), "--out", tmp_path / "out", *FAST, "--timeout", "30"]
    with started(*command, "--depth", "quick") as process:
        wait_for(lambda: "tools/list" in [request.method for request in world.requests])
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.2)
        process.send_signal(signal.SIGCONT)
        assert process.wait(60) == 0
    assert Scanned(tmp_path / "out").findings(url)["health.responsive"]["outcome"] == "pass"


def test_control_hosts_are_few_leave_no_session_and_are_not_asked_for_nothing(world, tmp_path):
    servers = [server("stateful") for _ in range(8)]
    urls = [world.add(f"h{n}", each) for n, each in enumerate(servers)]
    urls += [world.add(f"gone{n}", lambda _: as_page(410, "Gone")) for n in range(8)]
    scanned = quick_scan(tmp_path, urls, timeout=1.0)
    assert (status(scanned), verdicts(scanned)) == ("complete", {"not_ready": 8, "http_404": 8})
    healthy = Counter((r.host, r.method) for r in world.requests if r.host.startswith("h"))
    assert {count for (_, method), count in healthy.items() if method == "server/discover"} == {1}
    assert max(count for (_, method), count in healthy.items() if method == "initialize") <= 2
    assert not any(each.sessions for each in servers)
    assert 1 <= scanned.manifest["witness_requests"] <= 8


@pytest.mark.slow
@pytest.mark.parametrize("down", [SILENCE, as_page(502)], ids=["silent", "502"])
def test_the_largest_host_being_down_is_no_alarm(world, tmp_path, monkeypatch, down):
    monkeypatch.setattr("scanner.crawl.crawler.BAD_ENDPOINTS_IN_A_ROW", 1)
    urls = ready_servers(world, 20) + [world.add("large", lambda _: down, f"/{n}") for n in range(30)]
    scanned = quick_scan(tmp_path, urls, timeout=0.5)
    assert (status(scanned), verdicts(scanned)["ready"]) == ("complete", 20)
    assert "scanner_outage" not in verdicts(scanned)
