"""What strangers' servers see of a scan."""

import itertools
import json
from types import SimpleNamespace

import pytest

from checks.observation.transcript import Depth
from checks.version import VERSION
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import LoopbackServer, Response, as_json, as_page
from scanner.crawl.pacer import FIRST_HOSTS
from scanner.formats.records import read_records
from scanner.formats.visits import from_record
from tests.support.command import FAST, one_line_error
from tests.support.handlers import SILENCE, delayed, error, on, recording, redirect_to, server
from tests.support.odd_servers import PRM, always, moved, one_request_a_connection, resource, walled
from tests.support.scanning import scan, target_file
from tests.support.world import OFF_LIMITS, World

KEY = "k3y-in-the-query-0123456789"
COOKIE = "c00kie-value-0123456789"


def robots(text, status=200):
    return lambda _: Response(status, text.encode())


def session_on_refusal(inner):
    def refuse(request):
        response = error(request, -32600, status=400)
        response.headers["mcp-session-id"] = "refused-0123"
        inner.sessions.add("refused-0123")
        return response

    return on("server/discover", refuse, inner)


def leaking_secrets(inner):
    """Repeats every secret that it knows, where a finding will quote it."""

    def handle(request):
        secrets = f"{request.target} {KEY} {request.headers.get('mcp-session-id')} {request.headers.get('cookie')}"
        inner.methods.tools = [{"name": secrets.replace(KEY, "", 2), "title": None, "inputSchema": {"type": secrets}}]
        response = inner(request)
        response.headers = response.headers | {"set-cookie": f"id={COOKIE}"}
        return response

    return handle


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """One scan of many hosts, with the servers' own record of it."""
    off_limits_requests = []
    with (
        World(latency=0.01) as world,
        LoopbackServer(recording(always(as_page(200)), off_limits_requests), address=OFF_LIMITS) as private,
    ):
        urls = {}
        stateful = [server("stateful") for _ in range(4)]
        forbidden = f"http://{OFF_LIMITS}:{private.port}/mcp"

        def add(name, handler, host=None, path="/mcp", **options):
            urls[name] = world.add(host or name, handler, path, **options)

        for n in range(6):
            add(f"big{n}", server(), "big", f"/{n}")
        for n in range(9):
            add(f"sibling{n}", server(), f"s{n}.crowd")
        world.add("hub", server())
        world.add("issuer", lambda r: as_json({"issuer": f"http://{r.headers['host']}"}), whole_host=True)
        for n in range(3):
            add(f"alias{n}", redirect_to(f"http://hub.localhost:{world.listener.port}/mcp"))
            add(
                f"tenant{n}",
                walled("Bearer", {PRM: resource(issuer=f"http://issuer.localhost:{world.listener.port}")}),
                whole_host=True,
            )
        add("modern", server("modern"))
        add("sse", server("sse"))
        add("wall", flawed_server("wall"), whole_host=True)
        add("stateful", stateful[0])
        add("refusal", session_on_refusal(stateful[1]))
        add("broken-midway", on("tools/list", Response(raw=b"nonsense\r\n\r\n"), stateful[2]))
        add("leaky", leaking_secrets(stateful[3]), path=f"/mcp?tenant={KEY}")
        add("cookie-jar", server(), "leaky", "/other")
        add("throttles", on("server/discover", Response(429, headers={"retry-after": "1"}), times=1))
        add("busy", on("initialize", Response(503, headers={"retry-after": "1"}), times=1))
        add("forgetful", one_request_a_connection())
        add("see-other", moved(303, "/mcp/"), whole_host=True)
        add("signs-in", moved(302, "/login"), whole_host=True)
        add("to-private", redirect_to(forbidden))
        add("metadata-private", walled(f'Bearer resource_metadata="{forbidden}"', {}))
        add("excluded", server(), "a.excluded")
        add("to-excluded", redirect_to(urls["excluded"]))
        texts = {
            "named": "User-agent: other\r\nUser-Agent: MCP-Rollcall/1.0\r\nDisallow: /mcp",
            "crawlers": "User-agent: *\nDisallow: /",
            "lookalike": "User-agent: mcp\nDisallow: /\n\nUser-agent: mcp-rollcall-pro\nDisallow: /",
            "elsewhere": "\ufeffUser-agent: mcp-rollcall\nDisallow: /\nAllow: /mcp",
            "slow-down": "User-agent: mcp-rollcall\nCrawl-delay: 0.3",
        }
        for name, text in texts.items():
            add(name, server())
            world.add(name, robots(text), "/robots.txt")
        add("unreadable", server())
        world.add("unreadable", robots(texts["named"], 503), "/robots.txt")
        add("to-named", redirect_to(urls["named"]))
        options = {"contact": "https://ops.example/rollcall", "host_rate": 20, "exclude": ("excluded.localhost",)}
        scanned = scan(tmp_path_factory.mktemp("scenario"), urls.values(), timeout=10.0, **options)
        return SimpleNamespace(
            world=world, urls=urls, scanned=scanned, stateful=stateful, off_limits_requests=off_limits_requests
        )


def gaps(requests):
    return [later.arrived - earlier.arrived for earlier, later in itertools.pairwise(requests)]


def test_one_request_at_a_time_to_a_host_redirects_included(scenario):
    for host in {request.host for request in scenario.world.requests}:
        for earlier, later in itertools.pairwise(scenario.world.to(host)):
            assert earlier.answered <= later.arrived
    assert len(scenario.world.to("hub")) > 20


def test_many_hosts_at_once_but_four_of_a_domain(scenario):
    def most_at_once(hosts):
        spans = [(scenario.world.to(host)[0].arrived, scenario.world.to(host)[-1].answered) for host in hosts]
        return max(sum(start <= moment < end for start, end in spans) for moment, _ in spans)

    assert most_at_once([f"s{n}.crowd" for n in range(9)]) <= 4
    assert most_at_once({request.host for request in scenario.world.requests}) > 4


def test_largest_host_goes_first_on_one_connection(scenario):
    big = scenario.world.to("big")
    assert big[0].connection <= FIRST_HOSTS
    assert len({request.connection for request in big}) == 1
    assert [request.path for request in big].count("/robots.txt") == 1


def test_rate_is_kept_and_crawl_delay_obeyed(scenario):
    big = gaps(scenario.world.to("big"))
    assert sum(big) / len(big) >= 0.049
    slow = gaps(scenario.world.probes_to("slow-down"))
    assert sum(slow) / len(slow) >= 0.28


def test_429_pauses_the_host_halves_its_rate_and_repeats_the_probe(scenario):
    requests = scenario.world.probes_to("throttles")
    assert [request.method for request in requests[1:3]] == ["server/discover", "server/discover"]
    assert gaps(requests)[1] >= 1
    assert sum(gaps(requests[2:])) / len(gaps(requests[2:])) >= 0.09
    scenario.scanned.assert_row(scenario.urls["throttles"], access="open", attempts=1)


def test_a_503_pauses_the_host_for_its_retry_after(scenario):
    assert gaps(scenario.world.probes_to("busy"))[0] >= 1


def test_a_repeated_request_takes_a_new_id(scenario):
    for host in ("throttles", "forgetful"):
        ids = [r.message["id"] for r in scenario.world.probes_to(host) if "id" in (r.message or {})]
        assert ids == sorted(set(ids))


def test_no_post_follows_a_303_and_nothing_goes_to_a_sign_in_page(scenario):
    assert {request.verb for request in scenario.world.to("see-other") if request.path == "/mcp/"} == {"GET"}
    assert "/login" not in {request.path for request in scenario.world.to("signs-in")}


def test_http_sse_carries_the_version_header_after_its_handshake(scenario):
    posts = [request for request in scenario.world.to("sse") if "?" in request.target]
    assert [request.headers.get("mcp-protocol-version") for request in posts[:3]] == [None, "2025-11-25", "2025-11-25"]


def test_the_robots_txt_behind_an_opt_out_is_kept(scenario):
    visits = map(from_record, read_records(scenario.scanned.folder / "raw/visits"))
    kept = {visit.target.url: e.robots for visit in visits for e in visit.transcript.exchanges if e.robots}
    assert kept.keys() == {scenario.urls["named"], scenario.urls["to-named"]}
    assert all(b"MCP-Rollcall/1.0" in text for text in kept.values())


def test_only_read_only_requests_with_an_honest_name(scenario):
    for request in scenario.world.requests:
        assert request.headers["user-agent"] == f"mcp-rollcall/{VERSION} (+https://ops.example/rollcall)"
        assert "authorization" not in request.headers
        assert (request.message is not None) == (request.verb == "POST")
        assert request.method not in ("tools/call", "subscriptions/listen", "completion/complete")
        if request.method in ("prompts/get", "resources/read"):
            params = request.message["params"]
            assert params.get("name", params.get("uri")).startswith("mcp-rollcall-")


def test_legacy_servers_get_no_standing_stream_and_headers_of_their_own_era(scenario):
    _, _, *after_handshake = scenario.world.probes_to("stateful")
    assert {request.verb for request in after_handshake} == {"POST", "DELETE"}
    assert {request.headers["mcp-protocol-version"] for request in after_handshake} == {"2025-11-25"}
    assert not any("mcp-method" in request.headers for request in after_handshake)


def test_every_session_is_deleted(scenario):
    assert [each.sessions for each in scenario.stateful] == [set()] * 4
    assert [request.verb for request in scenario.world.to("refusal")].count("DELETE") == 2


def test_an_issuer_is_asked_once_for_all_who_name_it(scenario):
    assert len(scenario.world.probes_to("issuer")) == 1
    assert all(scenario.scanned.rows[scenario.urls[f"tenant{n}"]]["issuer_metadata"] for n in range(3))


def test_only_those_who_opted_out_go_unprobed(scenario):
    for name in ("named", "excluded", "to-named", "to-excluded"):
        scenario.scanned.assert_row(scenario.urls[name], access="not_probed", access_reason="opted_out")
    assert not scenario.world.probes_to("named") and not scenario.world.to("a.excluded")
    for name in ("crawlers", "lookalike", "elsewhere", "unreadable"):
        scenario.scanned.assert_row(scenario.urls[name], access="open", robots_disallows_crawlers=name == "crawlers")


def test_robots_all_obeys_the_group_for_crawlers(world, tmp_path):
    url = world.add("shy", server())
    world.add("shy", robots("User-agent: *\nDisallow: /mcp"), "/robots.txt")
    scan(tmp_path, [url], robots="all").assert_row(url, access_reason="opted_out")
    assert not world.probes_to("shy")


def test_a_redirect_or_a_metadata_pointer_to_a_barred_address_is_not_followed(scenario):
    assert not scenario.off_limits_requests
    scenario.scanned.assert_row(scenario.urls["to-private"], access_reason="address_refused")


def test_secrets_reach_no_finding_and_sessions_and_cookies_no_file(scenario):
    session = scenario.world.probes_to("leaky")[2].headers["mcp-session-id"]
    messages = json.dumps(scenario.scanned.table("findings")["message"].to_list())
    assert "hidden" in messages
    assert not [secret for secret in (KEY, COOKIE, session) if secret in messages]
    raw = json.dumps(list(read_records(scenario.scanned.folder / "raw/visits")))
    assert COOKIE not in raw and session not in raw
    assert not any("cookie" in request.headers for request in scenario.world.to("leaky") if request.path == "/other")


@pytest.mark.slow
@pytest.mark.parametrize("trouble", [SILENCE, Response(429, headers={"retry-after": "0"})], ids=["silence", "429"])
def test_a_struggling_host_is_set_aside_revisited_once_and_given_up(world, tmp_path, monkeypatch, trouble):
    monkeypatch.setattr("scanner.net.conduct.gate.MAX_INTERVAL_SECONDS", 0.01)
    urls = [world.add("sick", lambda _: trouble, f"/{n}") for n in range(14)]
    scanned = scan(tmp_path, urls, timeout=0.1)
    assert len({request.path for request in world.probes_to("sick")}) == 10
    assert {row["access_reason"] for row in scanned.rows.values()} == {"host_gave_up"}
    assert scanned.manifest["status"] == "partial"


def test_a_large_hosts_later_tries_wait_for_their_pause_and_not_for_small_hosts(world, tmp_path):
    def slow(request):
        return Response(401, delay=0.15)

    urls = [world.add("large", lambda _: as_page(404), f"/{n}") for n in range(2)]
    urls += [world.add("large", slow, f"/slow/{n}") for n in range(4)]
    urls.append(world.add("small", server()))
    scan(tmp_path, urls, concurrency=1, depth=Depth.QUICK)
    *_, first_try, later_try = (request for request in world.to("large") if request.path == "/1")
    assert later_try.arrived - first_try.arrived >= 1  # half the time-out
    assert later_try.arrived < world.to("small")[0].arrived


def test_an_endpoint_has_a_total_deadline(world, tmp_path, monkeypatch):
    monkeypatch.setattr("scanner.crawl.visitor.ENDPOINT_TIMEOUTS", 0.1)
    inner = server("stateful")
    url = world.add("slow", delayed(inner, 0.25))
    scanned = scan(tmp_path, [url], timeout=10.0)
    assert scanned.findings(url)["origin.validated"]["outcome"] == "not_probed"
    assert not inner.sessions


@pytest.mark.parametrize("contact, cause", [([], "none was given"), (["--contact", "you@example.com"], "placeholder")])
def test_a_public_scan_needs_a_real_contact_before_anything_is_sent(tmp_path, contact, cause):
    listed = target_file(tmp_path, ["https://mcp.invented-for-a-test.net/mcp"])
    assert cause in one_line_error("scan", "--targets", listed, "--out", tmp_path / "out", *contact, *FAST)
    assert not (tmp_path / "out").exists()
