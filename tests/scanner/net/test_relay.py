"""Which of a server's own requests are answered, and how."""

import json
import sys

import trio

from checks.observation.transcript import Depth, Request
from scanner.check.run import Check, run_check
from scanner.net.channels.relay import MAX_SERVER_REQUESTS, Relay

ASKS_FIRST = """
import json, sys

def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

for asked in map(json.loads, sys.stdin):
    if asked["method"] != "initialize":
        say(id=asked["id"], error={"code": -32601, "message": "No."})
        continue
    say(id="a", method="ping")
    assert json.loads(input())["result"] == {}
    say(id="b", method="roots/list")
    assert json.loads(input())["error"]["code"] == -32601
    say(id=asked["id"], result={"protocolVersion": "2025-06-18"})
"""


def test_a_stdio_server_that_asks_and_waits_is_answered():
    checked = run_check(Check([sys.executable, "-c", ASKS_FIRST], depth=Depth.QUICK))
    assert (checked.access, checked.protocol_version) == ("open", "2025-06-18")


def answered(ids, headers):
    script = [{"jsonrpc": "2.0", "id": id_, "method": "ping"} for id_ in ids]
    lines = iter([*script, {"jsonrpc": "2.0", "id": 1, "result": {}}])
    sent = []

    async def source():
        return json.dumps(next(lines)).encode()

    async def respond(message):
        sent.append(message["id"])

    trio.run(Relay(Request("x", {"id": 1, "method": "tools/list"}, headers), respond).listen, [source], 60)
    return sent


def test_our_answers_to_a_server_are_few_and_repeat_only_short_plain_ids():
    assert answered(range(99), {}) == [*range(MAX_SERVER_REQUESTS)]
    assert answered(["x" * 999, {"a": 1}, None, True, "fit"], {}) == ["fit"]


def test_no_response_is_sent_in_the_modern_era():
    assert answered([7], {"Mcp-Method": "tools/list"}) == []
