"""The request budget, counted on the server's side."""

import pytest
import trio

from checks.observation.transcript import Depth, Request, Transport
from checks.plan import probes
from checks.plan.scope import Scope
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import as_page
from scanner.net.channels.stdio import StdioChannel
from scanner.net.conduct.permit import NotPermitted, require_permitted
from tests.support.handlers import recording, server
from tests.support.scanning import check

ONLY_TOOLS = {"offers": ("tools",)}
HOMEMADE = ("legacy", "origin.validated", "legacy.version-header")
BUDGET = {  # the server, and its requests at quick and census depth
    "modern": (lambda: server("modern", **ONLY_TOOLS), 4, 14),
    "modern with everything": (lambda: server("modern"), 4, 18),
    "dual": (lambda: server("dual", **ONLY_TOOLS), 4, 13),
    "homemade legacy": (lambda: server(*HOMEMADE, **ONLY_TOOLS), 2, 5),
    "sessionless legacy": (lambda: server("legacy", **ONLY_TOOLS), 2, 7),
    "stateful": (lambda: server("stateful", **ONLY_TOOLS), 3, 8),
    "stateful with everything": (lambda: server("stateful"), 3, 10),
    "sse": (lambda: server("sse", **ONLY_TOOLS), 4, 6),
    "sse with everything": (lambda: server("sse"), 4, 8),
    "oauth": (lambda: flawed_server("wall"), 2, 4),
    "api key": (lambda: flawed_server("wall", ["auth.uses-oauth"]), 2, 5),
    "web page": (lambda: lambda _: as_page(200), 3, 3),
    "down": (lambda: lambda _: as_page(502), 3, 3),
}


@pytest.mark.parametrize("kind", BUDGET)
def test_request_count_and_verdict_at_each_depth(kind):
    make, *budget = BUDGET[kind]
    counts = []
    verdicts = set()
    for depth in (Depth.QUICK, Depth.CENSUS):
        requests = []
        result = check(recording(make(), requests), depth=depth)
        counts.append(len(requests))
        verdicts.add((result.access, result.era, result.protocol_version, result.readiness, *result.blockers))
    assert counts == budget
    assert len(verdicts) == 1


def call(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


@pytest.mark.parametrize(
    "request_",
    [
        Request("x", call("tools/call", name=probes.UNKNOWN_NAME)),
        Request("x", call("resources/read", uri="notes://welcome")),
        Request("x", call("prompts/get", name="review")),
        Request("x", call("subscriptions/listen")),
        Request("x", call("ping"), malformed=True),
        Request("x", call("ping"), {"Authorization": "Bearer x"}),
        Request("x", call("ping"), {"Host": "other"}),
        Request("x", verb="OPTIONS"),
    ],
)
def test_a_request_is_not_permitted_at_census_depth(request_):
    with pytest.raises(NotPermitted):
        require_permitted(request_, Scope(Depth.CENSUS, call_tools="all"))


def test_a_real_tool_needs_the_opt_in_even_at_full_depth():
    with pytest.raises(NotPermitted):
        require_permitted(Request("x", call("tools/call", name="erase")), Scope(Depth.FULL))


@pytest.mark.parametrize(
    "message",
    [
        call("tasks/cancel", taskId="1"),
        call("notifications/roots/list_changed"),
        call("logging/setLevel", level="debug"),
        call("resources/subscribe", uri="notes://welcome"),
        {"jsonrpc": "2.0", "id": 1},
    ],
)
def test_full_depth_permits_no_method_beyond_its_list(message):
    with pytest.raises(NotPermitted):
        require_permitted(Request("x", message), Scope(Depth.FULL, call_tools="all"))


@pytest.mark.parametrize("depth", [Depth.CENSUS, Depth.FULL])
def test_a_process_gets_nothing_beyond_the_list_either(tmp_path, depth):
    received = tmp_path / "received"

    async def send():
        command = ["sh", "-c", 'cat > "$0"', str(received)]
        scope = Scope(depth, Transport.STDIO)
        async with StdioChannel(command, scope, 0.2, {}, None) as channel:
            with pytest.raises(NotPermitted):
                await channel.send(Request("x", call("tools/call", name="erase"), via=Transport.STDIO))

    trio.run(send)
    assert not received.exists()
