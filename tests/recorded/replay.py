"""A recorded stack, served again. Requests are matched by what they ask, whatever their order."""

import gzip
import json
import math
from itertools import count
from pathlib import Path

import trio

from checks.plan.probes import FOREIGN_HOST, FOREIGN_ORIGIN
from mcp_rollcall.demo.loopback import Response

FOLDER = Path(__file__).parent / "replies"
# The placeholders in a recording.
ID = "@id@"
SESSION = "@session@"
ORIGIN = "@origin@"
SESSION_HEADER = "mcp-session-id"
ENDED = "ended"


def save(stack, recording):
    text = json.dumps(recording, indent=1, sort_keys=True)
    (FOLDER / f"{stack}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def load(stack):
    return json.loads(gzip.decompress((FOLDER / f"{stack}.json.gz").read_bytes()))


def question(verb, headers, message, session):
    """What a request asks, without what differs from run to run. `session` says where its session came from."""
    asked = {}
    for name, value in headers.items():
        lower = name.lower()
        if lower == "origin":
            asked[name] = value if value in (FOREIGN_ORIGIN, "null") else "its own"
        elif lower == SESSION_HEADER:
            asked[name] = session or value
        elif lower.startswith("mcp-") or lower == "last-event-id" or value in (FOREIGN_HOST, "text/plain"):
            asked[name] = value.strip()
    return json.dumps([verb, asked, _without_our_names(message)], sort_keys=True)


def _without_our_names(value, is_message=True):
    """A message without our clientInfo, and with only the type of its id."""
    if not isinstance(value, dict):
        return value
    kept = {key: {} if key.endswith("clientInfo") else _without_our_names(value[key], False) for key in value}
    if is_message and "id" in value:
        kept["id"] = "1" if isinstance(value["id"], str) else 1
    return kept


class Replay:
    """A handler for LoopbackServer. `unrecorded` gathers the questions that it had no reply to."""

    def __init__(self, recording):
        self.unrecorded = []
        self._recording = recording
        self._numbers = count(1)
        self._sessions = {}  # id: the method that opened it, or ENDED
        self._streams = {}  # id: where its HTTP+SSE messages go

    def __call__(self, request):
        recording = self._recording
        relayed_in = next((session for session in self._streams if session in request.target), None)
        if relayed_in and self._sessions[relayed_in] == ENDED:
            return self._respond(recording["after_loss"], request, relayed_in)
        if not relayed_in and request.path != recording["path"]:
            moved = request.path + "/" == recording["path"]
            return Response(307, headers={"location": recording["path"]}) if moved else Response(404)
        session = relayed_in or request.headers.get(SESSION_HEADER)
        verb = "RELAY" if relayed_in else request.verb
        asked = question(verb, request.raw_headers, request.message, self._sessions.get(session))
        if (reply := recording["replies"].get(asked)) is None:
            self.unrecorded.append(asked)
            return Response(501)
        if reply["status"] is None:  # the server never answered; hanging up says as little, sooner
            return Response(raw=b"")
        if reply["opens"]:
            session = f"recorded-session-{next(self._numbers):04}"
            self._sessions[session] = request.method or request.verb
        response = self._respond(reply, request, session)
        if reply["ends"]:
            self._sessions[session] = ENDED
            if relayed_in and recording["after_loss"]["hangs_up"]:
                self._streams[session].close()
        return response

    def _respond(self, reply, request, session):
        def filled(text):
            text = text.replace(ID, json.dumps((request.message or {}).get("id")))
            return text.replace(SESSION, session or "").replace(ORIGIN, f"http://{request.headers['host']}")

        for message in reply["relayed"]:
            self._streams[session].send_nowait(f"event: message\ndata: {filled(message)}\n\n".encode())
        headers = {name: filled(value) for name, value in reply["headers"].items()}
        response = Response(reply["status"], filled(reply["body"]).encode(), headers)
        if reply["stays_open"]:
            sending, receiving = trio.open_memory_channel(math.inf)
            if reply["announces"]:
                self._streams[session] = sending
            response.stream = _events(receiving)
        return response


async def _events(receiving):
    async for event in receiving:
        yield event
