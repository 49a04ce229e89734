"""Each guard of conduct on its own, so that none can be lost behind another."""

from ipaddress import ip_address, ip_network
from itertools import pairwise
from time import asctime, gmtime, strftime, time

import pytest
import trio
from trio.testing import MockClock

from checks.observation.transcript import Depth, Fault, Request
from checks.parse.url import parse_url
from checks.plan.scope import Scope, Trigger
from scanner.net.channels.http import HttpChannel
from scanner.net.conduct.gate import CALM_REQUESTS, MAX_PAUSE_SECONDS, Gate, retry_after
from scanner.net.conduct.guard import Guard, as_address, domain_of, is_address, is_public
from scanner.net.conduct.permit import NotPermitted, require_permitted
from scanner.net.conduct.robots import Robots
from scanner.net.failure import Failure
from scanner.net.network import Conduct, Network
from scanner.optout.exclusions import as_exclusions
from scanner.settings import Settings
from scanner.settings.conduct import conduct_of
from tests.support.handlers import server
from tests.support.world import LOOPBACK, OFF_LIMITS

ALLOWED = [ip_network(LOOPBACK)]
URL = parse_url("https://a.example/mcp")


def test_the_channel_itself_refuses_what_the_depth_does_not_allow(world):
    url = parse_url(world.add("a", server()))

    async def send():
        async with HttpChannel(Network(Conduct(Guard(ALLOWED))), url, Scope(Depth.CENSUS), 5) as channel:
            await channel.send(Request("x", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {}}))

    with pytest.raises(NotPermitted):
        trio.run(send)
    assert not world.requests


def test_an_address_is_vetted_unless_its_very_origin_was_typed():
    typed = f"http://{OFF_LIMITS}:8"
    network = Network(Conduct(Guard(ALLOWED, trusted_origin=typed)))
    assert trio.run(network.permitted_addresses, parse_url(typed)) == [ip_address(OFF_LIMITS)]
    assert trio.run(network.permitted_addresses, parse_url("http://localhost")) == [ip_address("127.0.0.1")]
    with pytest.raises(Failure) as refusal:
        trio.run(network.permitted_addresses, parse_url(f"http://{OFF_LIMITS}:9"))
    assert refusal.value.fault is Fault.ADDRESS_REFUSED


@pytest.mark.parametrize("spelling", ["192.0.2.7", "::ffff:192.0.2.7", "64:ff9b::192.0.2.7"])
def test_an_opt_out_covers_the_mapped_and_nat64_forms_of_an_address(spelling):
    opted_out, others = (as_exclusions([each]) for each in ("192.0.2.0/29", "192.0.2.8/29"))
    assert opted_out.covers_address(ip_address(spelling)) and opted_out.covers_host(spelling)
    assert not others.covers_address(ip_address(spelling)) and not others.covers_host(spelling)


@pytest.mark.parametrize(
    "contact, is_real",
    [(None, False), ("you@example.com", False), ("https://ops.example/x", False), ("ops@rollcall-tests.net", True)],
)
def test_public_addresses_need_a_real_contact(contact, is_real):
    assert conduct_of(Settings(contact=contact)).guard.permits(ip_address("8.8.8.8")) is is_real


@pytest.mark.parametrize(
    "group",
    [
        "User-agent: mcp-rollcall*",
        "User-agent: *mcp-rollcall*",
        "User-agent: mcp*",
        "User-agent mcp-rollcall",
        "user_agent = MCP_Rollcall # not you",
        "User-agent: GPTBot, mcp-rollcall/0.1, other",
        "User-agent: mcp-rollcall\nContent-Signal: ai-train=no\nUser-agent: other",
        "User-agent: mcp-rollcall\n\nSitemap: /map.xml\nUser-agent: other",
    ],
)
def test_when_in_doubt_it_is_an_opt_out(group):
    assert Robots(f"{group}\nDisallow: /\n".encode()).disallows_us(URL, obey_all=False)


@pytest.mark.parametrize(
    "group",
    [
        "User-agent: *",
        "User-agent: bot*, not-mcp-rollcall",
        "User-agent: other # not mcp-rollcall",
        "User-agent: mcp-rollcall\nDisallow:\nUser-agent: other",
    ],
)
def test_a_group_for_others_is_none(group):
    assert not Robots(f"{group}\nDisallow: /\n".encode()).disallows_us(URL, obey_all=False)


@pytest.mark.parametrize("form", ["%a, %d %b %Y %H:%M:%S GMT", "%A, %d-%b-%y %H:%M:%S GMT", None])
def test_retry_after_in_each_form_of_date(form):
    due = int(time()) + 50
    pause = retry_after(strftime(form, gmtime(due)) if form else asctime(gmtime(due)))
    assert due - time() <= pause <= 51


@pytest.mark.parametrize(
    "header, pause", [("0", 0), ("0.5", 0.5), ("Thu, 01 Jan 1970 00:00:00 GMT", 1), (f"1 Jan {10**30} 00:00:00", 1)]
)
def test_retry_after_that_is_short_past_or_absurd(header, pause):
    assert retry_after(header) == pause


@pytest.mark.parametrize(
    "header, pause", [("7", 7), ("99999", MAX_PAUSE_SECONDS), ("-3", 1), ("nan", 1), ("soon", 1), (None, 1)]
)
def test_retry_after_in_seconds_is_capped_and_nonsense_is_one_second(header, pause):
    assert retry_after(header) == pause


def test_retry_after_keeps_a_dates_own_zone():
    assert 20 < retry_after(strftime("%a, %d %b %Y %H:%M:%S +0100", gmtime(time() + 3_650))) <= 51


def gaps_at(rate, *steps):
    """The gaps between requests on a clock that is ours. Each step is what befalls the gate during one request."""

    async def run():
        gate = Gate(rate)
        times = []
        for step in (*steps, None):
            async with gate:
                gate.note_request()
                times.append(trio.current_time())
                if step:
                    step(gate)
        return [round(later - earlier, 6) for earlier, later in pairwise([0, *times])]

    first, *gaps = trio.run(run, clock=MockClock(autojump_threshold=0))
    assert first == 0
    return gaps


def throttled(pause):
    return lambda gate: gate.throttle(pause)


def test_a_gate_keeps_its_pace_and_its_pauses():
    assert gaps_at(0, None, None) == [0, 0]
    assert gaps_at(10, None, throttled(7), None) == [0.1, 7, 0.2]
    assert gaps_at(10, lambda gate: gate.pause(7), None, lambda gate: gate.pause(0)) == [7, 0.1, 0.1]
    assert gaps_at(0, *[throttled(0)] * 8) == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2, 2]


def test_a_throttled_gate_speeds_up_after_calm_but_never_beyond_its_rate():
    gaps = gaps_at(10, None, throttled(0), *[None] * 4 * CALM_REQUESTS)[1:]
    assert gaps[CALM_REQUESTS - 1] == 0.2
    assert gaps[::CALM_REQUESTS] == [0.2, 0.15, 0.1125, 0.1, 0.1]


def test_a_crawl_delay_holds_from_the_next_request_on_whatever_follows():
    assert set(gaps_at(10, lambda gate: gate.slow_to(5), throttled(0), *[None] * 2 * CALM_REQUESTS)) == {5}
    assert gaps_at(1, lambda gate: gate.slow_to(0.5), None) == [1, 1]


def test_a_gate_admits_one_at_a_time_within_its_domain_and_survives_cancellation():
    async def run():
        domain = trio.Semaphore(2)
        entered = []
        first, second, third = (Gate(0, domain) for _ in range(3))

        async def visit(gate, after, patience=99):
            await trio.sleep(after)
            with trio.move_on_after(patience):
                async with gate:
                    entered.append(trio.current_time())
                    await trio.sleep(10)

        async with trio.open_nursery() as nursery:
            for arguments in (first, 0), (first, 1), (second, 2), (third, 3, 1), (third, 11):
                nursery.start_soon(visit, *arguments)
        return entered

    assert trio.run(run, clock=MockClock(autojump_threshold=0)) == [0, 2, 10, 12]


def test_an_excluded_name_covers_itself_and_its_subdomains_alone():
    excluded = as_exclusions(["a.example"])
    hosts = ("a.example", "x.y.a.example", "aa.example", "example", "a.example.net", "192.0.2.1")
    assert [host for host in hosts if excluded.covers_host(host)] == ["a.example", "x.y.a.example"]


def test_what_is_an_address_without_a_lookup():
    hosts = ("a.localhost", "192.0.2.1", "2001:db8::a", "a.example", "host1")
    assert [str(as_address(host)) for host in hosts] == ["127.0.0.1", "192.0.2.1", "2001:db8::a", "None", "None"]
    assert [is_address(host) for host in hosts] == [False, True, True, False, False]


@pytest.mark.parametrize(
    "text, named_only, obeying_all",  # each: whether we stay away, and our delay
    [
        ("User-agent: *\nDisallow: /mcp\nCrawl-delay: 3", (False, 0), (True, 3)),
        ("User-agent: a,*\nDisallow: /mcp", (False, 0), (True, 0)),
        ("User-agent: *\nDisallow: /other", (False, 0), (False, 0)),
        ("User-agent: other\nDisallow: /\nCrawl-delay: 3", (False, 0), (False, 0)),
        ("User-agent: *\nDisallow: /\nCrawl-delay: 3\nUser-agent: mcp-rollcall\nCrawl-delay: 0.5", *[(False, 0.5)] * 2),
        ("User-agent: mcp-rollcall\nDisallow: /\nAllow: /mcp\nCrawl-delay: 999", *[(False, 10)] * 2),
        ("User-agent: mcp-rollcall\nDissallow: /mcp # a # b\nCrawl-delay: -1\nUser-agent: other", *[(True, 0)] * 2),
    ],
)
def test_robots_txt_gives_a_verdict_and_a_delay_in_each_mode(text, named_only, obeying_all):
    robots = Robots(b"\xef\xbb\xbf" + text.encode() + b"\n# \xff")
    found = [(robots.disallows_us(URL, obey_all=each), robots.delay(obey_all=each)) for each in (False, True)]
    assert found == [named_only, obeying_all]


def is_permitted(scope, method=None, verb="POST", headers=(), **params):
    message = method and {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    try:
        require_permitted(Request("x", message, dict.fromkeys(headers, "x"), verb), scope)
    except NotPermitted:
        return False
    return True


def test_what_a_census_may_send():
    census = Scope(Depth.CENSUS)
    invented = "mcp-rollcall-x"
    assert is_permitted(census, "tools/list", headers=["Origin", "Mcp-Method"])
    assert is_permitted(census, "resources/read", uri=invented) and is_permitted(census, "prompts/get", name=invented)
    assert not is_permitted(census, "resources/read", uri="notes://real", name=invented)
    assert not is_permitted(census, "prompts/get", name="real", uri=invented)
    assert [verb for verb in ("GET", "DELETE", "PUT", "POST") if is_permitted(census, verb=verb)] == ["GET", "DELETE"]


def test_what_full_depth_may_send():
    full = Scope(Depth.FULL)
    triggered = Scope(Depth.FULL, triggers=(Trigger("sampling", "ask"),))
    assert all(is_permitted(full, method) for method in ("initialize", "subscriptions/listen", "tools/call", None))
    assert not any(is_permitted(full, method) for method in ("tasks/cancel", "resources/subscribe", "erase"))
    assert is_permitted(full, "tools/call", name="mcp-rollcall-x") and is_permitted(triggered, "tools/call", name="ask")
    assert not is_permitted(triggered, "tools/call", name="erase")
    assert is_permitted(Scope(Depth.FULL, call_tools="safe"), "tools/call", name="erase")


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 192.0.0.8 192.0.2.1 198.18.0.1
    224.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1
    2002:a00:1:: 2001::1 2001:db8::1""".split(),
)
def test_a_reserved_address_is_not_public(address):
    assert not is_public(ip_address(address))


def test_the_guard_permits_public_addresses_and_allowed_networks():
    guard = Guard([ip_network("10.0.0.0/8")])
    assert all(guard.permits(ip_address(a)) for a in ("8.8.8.8", "2606:4700::1", "10.9.9.9", "::ffff:10.9.9.9"))
    assert not guard.permits(ip_address("192.168.0.1"))
    assert not Guard(public=False).permits(ip_address("8.8.8.8"))


@pytest.mark.parametrize(
    "host, domain",
    [("a.b.acme.co.uk", "acme.co.uk"), ("x.acme.vercel.app", "acme.vercel.app"), ("192.0.2.1",) * 2, ("::1",) * 2],
)
def test_a_domain_follows_the_public_suffix_list(host, domain):
    assert domain_of(host) == domain
