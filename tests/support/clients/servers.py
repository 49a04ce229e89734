"""The servers on which our outcomes are compared with the real clients': the demo's flaws, and seeded variations."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from checks.observation.transcript import Depth
from mcp_rollcall.demo import content
from mcp_rollcall.demo.flaws import FLAWS, flawed_server
from mcp_rollcall.demo.methods import Methods
from mcp_rollcall.demo.server import Server
from tests.support.clients import contents, oddities
from tests.support.handlers import stdio_command

KINDS = ("legacy", "stateful", "sse", "dual", "modern")
OPENING = ("initialize", "server/discover", "tools/list")
# By cursor: the tools of a page, and its nextCursor.
PAGES = {
    "two pages": {None: (slice(2), "b"), "b": (slice(2, 4), None)},
    "an empty last page": {None: (slice(4), "b"), "b": (slice(0), None)},
    "an empty cursor": {None: (slice(4), ""), "": (slice(4), "")},
    "a ring of pages": {None: (slice(2), "b"), "b": (slice(2, 4), "a"), "a": (slice(2), "b")},
    "a cursor that it refuses": {None: (slice(2), "b")},
}
LOOKS_FRAGILE = [
    ("initialize", ("protocolVersion",), "2025-03-26"),
    ("initialize", ("capabilities", "experimental"), {}),
]
# Each kind of change to the results, how often it is drawn, and the servers that it matters on.
CONTENTS = (
    (contents.handshake, 5, KINDS[:4]),
    (contents.version, 1, KINDS[:3]),
    (contents.discover, 3, KINDS[3:]),
    (contents.page, 3, KINDS),
    (contents.tool, 7, KINDS),
    (contents.output_schema, 5, KINDS[:1]),
    (contents.output_pattern, 3, KINDS[:1]),
    (contents.header_annotation, 2, KINDS[3:]),
)


@dataclass(frozen=True)
class Case:
    name: str  # says all that is odd about it
    make: Callable | None = None  # a new handler, so that no client meets another's state
    command: list[str] | None = None  # or a stdio server
    depth: Depth = Depth.CENSUS

    @property
    def is_slow(self):
        return self.depth is Depth.FULL or any(word in self.name for word in ("silence", "open", "1 MiB", "503"))


@dataclass
class VariedMethods(Methods):
    edits: tuple = ()
    pages: str | None = None

    def answer(self, message, **options):
        params = dict(message.get("params") or {})
        method = message.get("method")
        is_paged = self.pages and method == "tools/list" and params.get("cursor") in PAGES[self.pages]
        cursor = params.pop("cursor", None) if is_paged else None
        answer = super().answer(message | {"params": params}, **options)
        for reply in answer.messages:
            if "result" in reply and is_paged:
                part, following = PAGES[self.pages][cursor]
                reply["result"] |= {"tools": content.tools()[part]}
                if following is not None:
                    reply["result"]["nextCursor"] = following
            if "result" in reply:
                reply["result"] = contents.apply(self.edits, method, reply["result"])
        return answer


def varied(kind, edits=(), pages=None, framing=None, reply=None, wrapper=None):
    """The demo's server with edits from contents.py, a key of PAGES, and changes by their names in oddities.py."""

    def make():
        handler = Server(kind, VariedMethods(offers=("tools",), edits=edits, pages=pages))
        if framing:
            handler = oddities.reframed(handler, *framing)
        if reply:
            handler = oddities.replying(handler, *reply)
        return oddities.WRAPPERS[wrapper](handler) if wrapper else handler

    oddness = [json.dumps(part) for part in (*edits, pages, framing, reply, wrapper) if part]
    return Case(" ".join([kind, *oddness]), make)


def demo_flaws():
    """At full depth, as `check` visits them. A wall is not open, and `list.same-set` has no one list."""
    for flaw, (kind, _) in FLAWS.items():
        if kind == "stdio":
            yield Case(flaw, command=stdio_command("legacy", flaw), depth=Depth.FULL)
        elif kind != "wall" and flaw != "list.same-set":
            yield Case(flaw, partial(flawed_server, kind, [flaw]), depth=Depth.FULL)
    for kind in ("legacy", "modern"):
        yield Case(f"{kind} on stdio", command=stdio_command(kind), depth=Depth.FULL)
    yield Case("a bad header on stdio", command=stdio_command("modern", "tools.header-annotation"), depth=Depth.FULL)


def each_oddity():
    yield from map(varied, KINDS)
    for frame in oddities.FRAMES:
        yield varied("legacy", framing=(OPENING, None, frame))
    for message in oddities.MESSAGES:
        yield varied("legacy", framing=(OPENING, message, "JSON"))
        yield varied("stateful", framing=(["tools/list"], message, "events"))
    for method, replies in oddities.REPLIES.items():
        for reply in replies:
            yield varied("legacy", reply=(method, reply))
    for wrapper in oddities.WRAPPERS:
        yield varied("sse", wrapper=wrapper)
        if wrapper.startswith(("redirect", "older")):
            yield varied("stateful", wrapper=wrapper)
    for pages in PAGES:
        yield varied("legacy", pages=pages)
    yield varied("legacy", LOOKS_FRAGILE)
    yield varied("sse", reply=("notifications/initialized", "page 404"))
    yield varied("dual", [("tools/list", ("tools", 1, "name"), "lookup")])
    yield varied("dual", [("tools/list", ("tools", 1, "outputSchema"), {"type": "array"})])


def variation(rng):
    """A server with one or two random changes."""
    ((change, _, kinds),) = rng.choices(CONTENTS, [weight for _, weight, _ in CONTENTS])
    kind = rng.choice(kinds)
    edits = change(rng)
    more = {}
    if rng.random() < 0.15:
        edits += rng.choice([other for other, _, fitting in CONTENTS if kind in fitting])(rng)
    if rng.random() < 0.25:
        if rng.random() >= 0.3:
            kind = rng.choice(KINDS)
            edits = []
        more = _oddness(rng, kind)
    return varied(kind, edits, **more)


def _oddness(rng, kind):
    draw = rng.random()
    if draw < 0.1:
        return {"pages": rng.choice(list(PAGES))}
    if draw < 0.2 or kind == "sse":
        return {"wrapper": rng.choice(list(oddities.WRAPPERS))}
    if draw < 0.4:
        # On a dual-era server we send no legacy notification, and ask for no legacy list.
        method = "server/discover" if kind == "dual" else rng.choice(list(oddities.REPLIES))
        return {"reply": (method, rng.choice(list(oddities.REPLIES[method])))}
    methods = rng.choice([OPENING, OPENING, *([method] for method in OPENING)])
    message = rng.choice([None, rng.choice(list(oddities.MESSAGES))])
    return {"framing": (methods, message, rng.choice(["JSON", "events", *[rng.choice(list(oddities.FRAMES))] * 2]))}


def variations(count, seed):
    rng = random.Random(seed)
    cases = {}
    while len(cases) < count:
        case = variation(rng)
        cases[case.name] = case
    return list(cases.values())


def recorded_cases():
    cases = [*demo_flaws(), *each_oddity(), *variations(250, seed=1)]
    return list({case.name: case for case in cases}.values())
