"""The way from us to a server: a narrow link, a missing route, and a rate limiter in front of it."""

import errno
import itertools
import os
import time

import pytest
import trio

from mcp_rollcall.demo.loopback import as_page
from scanner.net.conduct.gate import Gate
from scanner.net.transport.sockets import TcpSocket
from tests.support.handlers import delayed, on, server
from tests.support.outages import NarrowProxy
from tests.support.scanning import quick_scan, scan, verdicts


def with_tool_list(kilobytes, delay=0.0, times=None):
    tools = [{"name": f"t{n}", "description": "x" * 930, "inputSchema": {"type": "object"}} for n in range(kilobytes)]
    inner = server("modern", offers=("tools",), tools=tools)
    return on("tools/list", delayed(inner, delay), inner, times)


def unresponsive(scanned):
    return {url for url in scanned.rows if scanned.findings(url)["health.responsive"]["outcome"] != "pass"}


@pytest.mark.slow
def test_a_narrow_link_means_fewer_hosts_at_once_and_only_a_slow_server_is_blamed(world, tmp_path, caplog):
    slow = world.add("slow", with_tool_list(1, delay=2.2))
    urls = [slow, *(world.add(f"h{n}", with_tool_list(60)) for n in range(15))]
    with NarrowProxy(world.listener.port, 300_000) as proxy:
        scanned = quick_scan(tmp_path, urls, proxy=proxy.url, concurrency=16, timeout=2.5)
    assert (scanned.manifest["status"], verdicts(scanned)) == ("complete", {"ready": 16})
    assert unresponsive(scanned) == {slow}
    assert scanned.table("exchanges")["fault"].null_count() == scanned.table("exchanges").height
    assert "fewer hosts go at once" in caplog.text


@pytest.mark.slow
def test_the_time_that_a_narrow_link_needs_for_one_list_is_not_the_servers(world, tmp_path, monkeypatch):
    monkeypatch.setattr("scanner.crawl.diagnosis.narrow_link.VISITS_TESTED", 1)
    urls = [world.add(f"h{n}", with_tool_list(kilobytes)) for n, kilobytes in enumerate([500, 200, 200])]
    with NarrowProxy(world.listener.port, 220_000) as proxy:
        scanned = quick_scan(tmp_path, urls, proxy=proxy.url, timeout=10.0)
    assert (verdicts(scanned), unresponsive(scanned)) == ({"ready": 3}, set())


@pytest.mark.slow
def test_servers_that_are_slow_only_when_cold_are_not_taken_for_a_narrow_link(world, tmp_path, caplog):
    urls = [world.add(f"h{n}", with_tool_list(60, delay=2.1, times=1)) for n in range(5)]
    assert verdicts(quick_scan(tmp_path, urls, timeout=10.0)) == {"ready": 5}
    assert "fewer hosts" not in caplog.text


@pytest.mark.slow
def test_servers_that_are_all_slow_are_not_taken_for_a_narrow_link(world, tmp_path, caplog):
    urls = [world.add(f"h{n}", with_tool_list(60, delay=2.1)) for n in range(6)]
    scanned = quick_scan(tmp_path, urls, timeout=10.0)
    assert (scanned.manifest["status"], unresponsive(scanned)) == ("complete", set(urls))
    assert [request.method for request in world.requests].count("tools/list") <= 2 * (6 + 3)
    assert "fewer hosts" not in caplog.text


@pytest.fixture
def unrouted(monkeypatch):
    """Errors of `connect` by address, where None is silence. Every other address leads to 127.0.0.1."""
    errors = {}
    connect = TcpSocket.connect

    async def route(address, port):
        if address not in errors:
            return await connect("127.0.0.1", port)
        if errors[address] is None:
            await trio.sleep_forever()
        raise OSError(errors[address], os.strerror(errors[address]))

    monkeypatch.setattr(TcpSocket, "connect", route)
    return errors


NEAR = [f"127.1.0.{n}" for n in range(1, 9)]
FAR = [f"127.7.0.{n}" for n in range(1, 4)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "listed_before, lost, error, reason",
    [
        (FAR, FAR, errno.EHOSTUNREACH, "scanner_outage"),
        (FAR, FAR, None, "scanner_outage"),
        (FAR[:1], FAR[:1], errno.ENETUNREACH, "scanner_outage"),
        (FAR[:1], FAR[:1], errno.EHOSTUNREACH, "no_route"),
        (FAR, NEAR[:3], errno.EHOSTUNREACH, "no_route"),
        ([], FAR, errno.ENETUNREACH, "no_route"),
    ],
    ids=["unreachable", "silent", "not in our table", "one machine", "neighbours answer", "never answered"],
)
def test_a_network_that_answered_the_last_scan_and_has_no_route_is_a_doubt(
    world, tmp_path, unrouted, listed_before, lost, error, reason
):
    options = {"allow_network": ("127.0.0.0/8",), "timeout": 0.6}
    quick_scan(tmp_path, [world.add(address, server("modern")) for address in NEAR + listed_before], **options)
    (tmp_path / "scan").rename(tmp_path / "earlier")
    unrouted.update(dict.fromkeys(lost, error))
    urls = [world.add(address, server("modern")) for address in NEAR + (listed_before or FAR)]
    scanned = quick_scan(tmp_path, urls, **options)
    assert verdicts(scanned) == {"ready": len(urls) - len(lost), reason: len(lost)}
    if reason == "scanner_outage":
        assert scanned.manifest["status"] == "suspect" and "no route" in scanned.manifest["status_reasons"][0]
        unrouted.clear()
        assert verdicts(quick_scan(tmp_path, urls, **options)) == {"ready": len(urls)}


def limited(inner, interval):
    """As nginx's limit_req with no burst: a request that comes too soon after the last one served gets a bare 503."""
    served = [0.0]

    def handle(request):
        if time.monotonic() - served[-1] < interval:
            return as_page(503, "503 Service Temporarily Unavailable")
        served.append(time.monotonic())
        return as_page(404) if request.path == "/robots.txt" else inner(request)

    return handle


@pytest.mark.slow
def test_a_bare_503_from_a_host_that_answered_slows_us_down_and_costs_no_verdict(world, tmp_path):
    inner = server("stateful")
    limiter = limited(inner, 0.5)
    free = world.add("free", server("stateful"))
    url = world.add("limited", limiter)
    world.add("limited", limiter, "/robots.txt")
    scanned = scan(tmp_path, [free, url], host_rate=10)

    def outcomes(url):
        return {rule: row["outcome"] for rule, row in scanned.findings(url).items()}

    assert outcomes(url) == outcomes(free)
    assert len(world.to("limited")) - len(world.to("free")) == 2
    assert scanned.rows[url]["request_count"] == len(world.probes_to("limited"))
    assert all(b.arrived - a.arrived >= 0.5 for a, b in itertools.pairwise(world.to("limited")[4:]))
    assert not inner.sessions


@pytest.mark.slow
def test_a_503_that_no_pause_ends_costs_few_requests_and_slows_nothing(world, tmp_path):
    for name in ("from-the-start", "behind-a-proxy"):
        world.add(name, lambda _: as_page(503))
    world.add("from-the-start", lambda _: as_page(503), "/robots.txt")
    world.add("control", lambda _: as_page(502))
    urls = [
        f"http://{name}.localhost:{world.listener.port}/mcp" for name in ("from-the-start", "behind-a-proxy", "control")
    ]
    urls += [world.add("tenants", (lambda _: as_page(503)) if n % 2 else server("modern"), f"/{n}") for n in range(8)]
    scanned = quick_scan(tmp_path, urls)
    assert verdicts(scanned) == {"http_5xx": 7, "ready": 4}
    *alone, usual = (scanned.rows[url]["request_count"] for url in urls[:3])
    assert alone == [usual, usual + 2]
    assert sum(scanned.rows[url]["request_count"] for url in urls[4::2]) == 4 * usual + 4
    last_tenant = [request for request in world.to("tenants") if request.path == "/6"]
    assert min(b.arrived - a.arrived for a, b in itertools.pairwise(last_tenant)) < 0.3


def test_another_requests_success_does_not_show_that_a_pause_ended_a_503():
    async def repeats():
        gate = Gate(rate=0)
        count = 0
        gate.note_served(had_drawn_503=False)
        while gate.pause_for_503(0.0) and count < 10:
            gate.note_served(had_drawn_503=False)  # as when a control request to the same host is made meanwhile
            count += 1
        return count

    assert trio.run(repeats) == 2
