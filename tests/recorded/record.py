"""Record the stacks again: `python -m tests.recorded.record FOLDER [NAME...]`. FOLDER keeps their packages."""

import json
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import httpx

from checks.observation.transcript import Depth, Transport
from checks.parse.url import parse_url
from mcp_rollcall.demo.loopback import LoopbackServer
from scanner.check import run
from tests.recorded import replay
from tests.recorded.replay import ENDED, ID, ORIGIN, SESSION, SESSION_HEADER, Replay, question
from tests.recorded.stacks import STACKS, install, is_isolated, running

LONGEST_TEXT = 100
LONGEST_LIST = 3
LISTS = ("tools", "prompts", "resources", "resourceTemplates", "icons")
UNKEPT_HEADERS = ("date", "content-length", "transfer-encoding", "connection", "keep-alive", "set-cookie")
STAND_IN = re.compile(r"hidden-[0-9a-f]{16}")
LOSES_SESSIONS = ("supergateway.sse",)
FACTS = ("access", "transport", "era", "protocol_version", "readiness", "sdk_family", "upgrade", "exit_code")


def visit(url, depth):
    """The verdicts of a check, and its exchanges."""
    with mock.patch.object(run, "result_of", wraps=run.result_of) as result_of:
        result = run.run_check(run.Check(url, depth=depth, timeout=8))
    verdicts = {fact: getattr(result, fact) for fact in FACTS}
    verdicts |= {each.rule: each.outcome for each in result.findings if each.level == "must" and each.outcome == "fail"}
    return verdicts, result_of.call_args.args[0].transcript.exchanges


def shortened(value, key=None):
    """Keeps the order of keys, which is a sign, and little of anybody's prose."""
    if isinstance(value, dict):
        return {name: shortened(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [shortened(item) for item in (value[:LONGEST_LIST] if key in LISTS else value)]
    return value[:LONGEST_TEXT] if isinstance(value, str) else value


def portable(text, exchange, folder):
    """A text from a reply, shortened, and with placeholders for what differs from run to run."""

    def trim(found):
        message = json.loads(found[0])
        if "result" not in message or shortened(message) == message:
            return found[0]
        return json.dumps(shortened(message), separators=(",", ":"))

    text = re.sub(r"(?m)(?:^|(?<=^data: ))\{.*\"result\".*\}(?=\r?$)", trim, text)
    text = re.sub(rf'((?:"id|subscriptionId)": ?){json.dumps(exchange.request_id)}(?!\d)', rf"\1{ID}", text)
    text = STAND_IN.sub(SESSION, text).replace(parse_url(exchange.url).origin, ORIGIN)
    return text.replace(str(folder), "/srv")


def replies_in(exchanges, folder):
    sessions = {}
    for each in exchanges:
        if each.probe in ("prm", "as") or not each.requests:
            continue
        sent = next((value for name, value in each.sent_headers.items() if name.lower() == SESSION_HEADER), None)
        verb = "RELAY" if each.via is Transport.HTTP_SSE and each.verb != "GET" else each.verb
        asked = question(verb, each.sent_headers, None if each.probe == "bad-json" else each.sent, sessions.get(sent))
        announces = each.reply.announced is not None
        opens = announces or (verb != "RELAY" and each.session is not None and each.session not in sessions)
        if opens:
            sessions[each.session] = each.method or each.verb
        ends = each.verb == "DELETE" and each.accepted and sent in sessions
        if ends:
            sessions[sent] = ENDED
        headers = {name: value for name, value in each.headers.items() if name not in UNKEPT_HEADERS}
        unanswered = each.media_type == "text/event-stream" and each.status == 200 and each.response is None
        yield (
            asked,
            {
                "status": each.status,
                "headers": {name: portable(value, each, folder) for name, value in headers.items()},
                "body": portable(each.body.decode(), each, folder),
                "relayed": [portable(message.decode(), each, folder) for message in each.relayed],
                "opens": opens,
                "ends": ends,
                "announces": announces,
                "stays_open": each.left_open or unanswered,
            },
        )


def after_loss(url):
    """What an HTTP+SSE session answers once a mislabelled body has ended it. No visit shows that."""
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with httpx.Client(timeout=1, trust_env=False) as client, client.stream("GET", url) as stream:
        lines = stream.iter_lines()
        target = httpx.URL(url).join(next(line for line in lines if line.startswith("data:"))[5:].strip())
        client.post(target, headers={"Content-Type": "text/plain"}, content=json.dumps(ping))
        after = client.post(target, json=ping)
        assert after.is_error, "the session survived"
        body = after.text.replace(target.query.decode().rpartition("=")[2], SESSION)
        reply = {"status": after.status_code, "headers": {"content-type": after.headers["content-type"]}, "body": body}
        return reply | {"relayed": [], "stays_open": False, "hangs_up": _ends(lines)}


def _ends(lines):
    try:
        list(lines)
    except httpx.TransportError as error:
        return not isinstance(error, httpx.ReadTimeout)
    return True


def record(folder, stack):
    """Record one stack and save it. If its replay gives other verdicts, return how they differ instead."""
    with running(folder, stack) as url:
        visits = {depth: visit(url, depth) for depth in Depth}
        path = parse_url(visits[Depth.CENSUS][1][0].url).path
        recording = {"path": path, "replies": {}}
        for _, exchanges in visits.values():
            for asked, reply in replies_in(exchanges, folder):
                recording["replies"].setdefault(asked, reply)
        if stack in LOSES_SESSIONS:
            recording["after_loss"] = after_loss(url)
    handler = Replay(recording)
    with LoopbackServer(handler) as listener:
        for depth, (live, _) in visits.items():
            again, _ = visit(f"http://127.0.0.1:{listener.port}{STACKS[stack][1]}", depth)
            if again != live or handler.unrecorded:
                return f"at {depth} depth the replay differs: {again.items() ^ live.items()} {handler.unrecorded}"
    replay.save(stack, recording)
    return None


def main(folder, *names):
    folder = Path(folder).resolve()
    stacks = [stack for stack in STACKS if not names or {stack, stack.partition(".")[0]} & set(names)]
    if not stacks:
        raise SystemExit(f"the stacks are: {' '.join(STACKS)}")
    for packages in sorted({stack.partition(".")[0] for stack in stacks}):
        if not (folder / packages).exists():
            install(folder, packages)
    if not is_isolated():
        return subprocess.call(["unshare", "-rn", sys.executable, "-m", __spec__.name, folder, *stacks])
    exit_code = 0
    for stack in stacks:
        problem = record(folder, stack)
        print(stack, problem or "recorded", flush=True)
        if problem:
            exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
