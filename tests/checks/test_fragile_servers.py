"""Servers that an ordinary probe would crash outlive our visit."""

import json
import time
import uuid
from dataclasses import replace

import httpx
import pytest

from checks.judging.rule import PRACTICE, rule
from checks.observation.transcript import Depth
from checks.plan.fragile import FRAGILE
from checks.plan.probes import ORDINARY, PROBES, Probe
from mcp_rollcall.demo.loopback import LoopbackServer, Response, as_page
from scanner.check.run import Check, run_check
from tests.recorded.replay import Replay, load
from tests.support.command import cli
from tests.support.handlers import error, on, reframed, server
from tests.support.real_servers import HELLO, running, still_serves
from tests.support.scanning import check, outcomes, scan

WIRINGS = ("stateful", "stateless")
LEGACY = {"access": "open", "era": "legacy", "readiness": "not_ready", "protocol_version": "2025-03-26"}


def facts(checked):
    return {name: getattr(checked, name) for name in LEGACY}


def proxy_to(url):
    """Passes each request on to a real server, so that a test can fail some on the way."""

    def handle(request):
        headers = {name: value for name, value in request.headers.items() if name not in ("host", "content-length")}
        content = json.dumps(request.message) if request.message else None
        reply = httpx.request(request.verb, url, headers=headers, content=content, trust_env=False, timeout=30)
        kept = {name: reply.headers[name] for name in ("content-type", "mcp-session-id") if name in reply.headers}
        return Response(reply.status_code, reply.content, kept)

    return handle


def with_the_sign(inner):
    """The answer to `initialize` of Python `mcp` 1.9."""

    def change(body):
        message = json.loads(body)
        if "protocolVersion" in message.get("result", {}):
            message["result"]["protocolVersion"] = "2025-03-26"
            message["result"]["capabilities"]["experimental"] = {}
        return Response(body=json.dumps(message).encode(), headers={"content-type": "application/json"})

    return reframed(change, inner)


@pytest.mark.needs_extra_software
@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_real_old_server_outlives_each_depth_and_dies_only_if_its_owner_allows_it(wiring, tmp_path):
    with running("python-1.9", wiring) as url:
        for depth in (Depth.QUICK, Depth.CENSUS):
            (tmp_path / depth).mkdir()
            scanned = scan(tmp_path / depth, [url], depth=depth, timeout=20.0)
            scanned.assert_row(url, **LEGACY, blockers=["modern.served"], failed_after=None)
            finding = scanned.findings(url)["discover.implemented"]
            assert finding["outcome"] == "not_probed" and "it can crash Python `mcp` before 1.10" in finding["message"]
            assert still_serves(url)
        scanned.assert_row(url, sdk_family="python-1", tool_count=1)

        checked = run_check(Check(url, timeout=20, call_tools="all"))
        assert facts(checked) == LEGACY and checked.error is None
        assert {"rpc.bad-request-errors", "logging.invalid-level"} <= outcomes(checked, "not_probed")
        assert "--allow-risky-probes sends them" in cli("check", url, "--timeout", 20, expect=1).stdout
        assert still_serves(url)

        waived = cli("check", url, "--depth", "census", "--allow-risky-probes", "--only", "health", "--json")
        risky = json.loads(waived.stdout)
        assert [each["outcome"] for each in risky["findings"] if each["rule"] == "health.survives"] == ["fail"]
        assert risky["withheld"] == {} and "discover" in [each["probe"] for each in risky["exchanges"]]
        assert not still_serves(url)


@pytest.mark.needs_extra_software
@pytest.mark.parametrize("wiring", WIRINGS)
def test_a_real_old_server_outlives_a_proxy_that_fails_now_and_then(wiring):
    troubles = [
        ("initialize", as_page(502), 1),
        ("initialize", as_page(502), 2),  # it never shows its sign, yet gives a session with its refusal of the list
        ("initialize", as_page(404), 1),
        ("initialize", as_page(200, "Your app is starting"), 1),
        ("initialize", lambda request: error(request, -32000, "Upstream is starting"), 1),
        ("notifications/initialized", as_page(502), 1),
        ("notifications/initialized", as_page(502), 2),  # a list before it would crash a stateful one
    ]
    with running("python-1.9", wiring) as url:
        for method, answer, times in troubles:
            handler = on("GET", as_page(405), on(method, answer, proxy_to(url), times))
            checked = check(handler, depth=Depth.CENSUS, timeout=20)
            assert still_serves(url), (method, answer, times)
            assert facts(checked) == LEGACY or (method, times) == ("initialize", 2)


def test_each_record_rules_out_probes_that_exist_and_has_a_source():
    for stack in FRAGILE:
        assert stack.rules_out <= PROBES.keys() - ORDINARY
        assert stack.source and stack.sign.__doc__


def test_a_server_with_the_sign_gets_none_of_the_probes_that_it_rules_out():
    checked = check(with_the_sign(server("legacy", "deprecated.logging")))
    sent = [each["probe"] for each in checked.exchanges]
    assert sent[:2] == ["initialize", "modern-list"] and FRAGILE[0].rules_out.isdisjoint(sent)
    assert facts(checked) == LEGACY and checked.withheld.keys() == FRAGILE[0].rules_out


def greeting_with(**fields):
    """A legacy server whose answer to `initialize` has these fields, and comes after the lines in `before`."""
    before = fields.pop("before", "")

    def greet(request):
        said = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": HELLO["clientInfo"]}
        message = json.dumps({"result": said | fields, "jsonrpc": "2.0", "id": request.message["id"]})
        return Response(body=f"{before}data: {message}\n\n".encode(), headers={"content-type": "text/event-stream"})

    return on("initialize", greet)


@pytest.mark.parametrize(
    "fields, is_spared",
    [
        ({"before": f"event: message\nid: {uuid.uuid4()}_1798514168000_k3j9x2ab\n"}, True),
        ({"serverInfo": {"name": "mcp-typescript server on vercel", "version": "0.1.0"}}, True),
        ({"before": "id: 1\n"}, False),
    ],
)
def test_a_stack_that_malformed_json_ends_is_sent_none(fields, is_spared):
    checked = check(greeting_with(**fields), only=["rpc"])
    assert ("bad-json" not in [each["probe"] for each in checked.exchanges]) == is_spared


def test_the_sign_counts_over_http_sse_too_since_a_gateway_may_relay_it():
    with LoopbackServer(Replay(load("mcp19.sse"))) as listener:
        checked = run_check(Check(f"http://127.0.0.1:{listener.port}/sse", only=["rpc"]))
    assert "unknown-method" in checked.withheld and checked.blockers[0] == "discover.implemented"


def test_a_stream_that_must_not_close_at_once_is_kept_for_a_moment():
    lifetimes = []
    inner = server("sse", "deprecated.logging", version="2024-11-05")

    async def timed(stream):
        opened = time.monotonic()
        try:
            async for event in stream:
                yield event
        finally:
            lifetimes.append(time.monotonic() - opened)

    def handle(request):
        response = inner(request)
        return replace(response, stream=timed(response.stream)) if response.stream else response

    check(handle, depth=Depth.QUICK)
    assert min(lifetimes) >= 0.25


def test_an_own_rules_probe_is_withheld_too():
    @rule("acme.discover", PRACTICE, fix="None.", probes=[Probe("acme-discover", "server/discover")])
    def asks_again(seen):
        seen.need("acme-discover")

    checked = check(with_the_sign(server()), own_rules=[asks_again], only=["acme"])
    assert outcomes(checked, "not_probed") == {"acme.discover"}


def test_a_modern_server_that_bears_the_sign_by_chance_is_still_ready():
    checked = check(with_the_sign(server("dual")), depth=Depth.QUICK)
    assert (checked.era, checked.readiness, checked.withheld) == ("dual", "ready", {})


@pytest.mark.parametrize("refusal", [as_page(500), as_page(400), lambda request: error(request, -32600, "No.", 400)])
def test_a_modern_server_that_refuses_initialize_obscurely_is_still_ready(refusal):
    checked = check(on("initialize", refusal, server("modern")), depth=Depth.QUICK)
    assert (checked.era, checked.readiness) == ("modern", "ready")


def test_a_dual_server_that_goes_down_after_the_handshake_is_not_called_legacy():
    checked = check(on("*", server("dual"), lambda _: as_page(502), times=1), depth=Depth.QUICK)
    assert (checked.access, checked.era, checked.readiness) == ("open", None, "unknown")
