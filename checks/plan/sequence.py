"""The course of a visit: the opening, the probes of the server's era, the wall's metadata, and a last check."""

from dataclasses import replace

from checks.access import http_hints
from checks.observation import harm
from checks.observation.transcript import Depth, Request, Transport, Until
from checks.plan.authorization import examine_wall
from checks.plan.dialogue import Dialogue, Steps
from checks.plan.legacy import examine_legacy
from checks.plan.modern import examine_modern
from checks.plan.opening import open_endpoint, open_process, try_http_sse
from checks.plan.scope import Scope
from checks.protocol import spec

RECHECKS = 2


def plan(url: str, scope: Scope) -> Steps[None]:
    """Every request of one visit, in order."""
    dialogue = Dialogue(url, scope)
    if dialogue.is_http:
        yield from open_endpoint(dialogue)
    else:
        yield from open_process(dialogue)
    seen = dialogue.observe()
    if seen.is_modern:
        yield from examine_modern(dialogue, seen)
    elif seen.handshake and scope.depth is not Depth.QUICK:
        dialogue.is_modern = False
        yield from examine_legacy(dialogue, seen)
        if _served_nothing(dialogue):
            yield from _start_again_over_http_sse(dialogue)
    if scope.depth is not Depth.QUICK:
        yield from examine_wall(dialogue)
    if seen.is_open:
        yield from _recheck(dialogue)


def _served_nothing(dialogue: Dialogue) -> bool:
    """Whether a POST passed `initialize` and gave no session, and every request after it was plainly refused."""
    if dialogue.via is not Transport.STREAMABLE_HTTP or spec.SESSION_HEADER in dialogue.legacy_headers:
        return False
    asked = [e for e in dialogue.exchanges if e.probe in ("tools", "prompts", "resources", "ping", "origin")]
    return bool(asked) and not any(
        e.result is not None or http_hints.is_unmeasured(e) or http_hints.wants_credentials(e) for e in asked
    )


def _start_again_over_http_sse(dialogue: Dialogue) -> Steps[None]:
    yield from try_http_sse(dialogue)
    seen = dialogue.observe()
    if seen.transport is Transport.HTTP_SSE:
        yield from examine_legacy(dialogue, seen)
    else:
        dialogue.via = Transport.STREAMABLE_HTTP


def _recheck(dialogue: Dialogue) -> Steps[None]:
    """If the visit ended in errors, repeat its opening, to learn whether the server would serve a newcomer."""
    is_in_session = spec.SESSION_HEADER in dialogue.legacy_headers and not dialogue.has_sent("delete")
    is_watched = dialogue.scope.watches_delete and not dialogue.is_modern
    if is_in_session and (is_watched or _ends_in_errors(dialogue)):
        deleted = yield from dialogue.send(Request("delete", verb="DELETE", headers=dialogue.legacy_headers))
        if deleted.requests and not _ends_in_errors(dialogue):
            yield from dialogue.send(dialogue.legacy("recheck", "ping"))  # which opens no further session
    for _ in range(RECHECKS):
        if not _ends_in_errors(dialogue):
            return
        if dialogue.via is Transport.HTTP_SSE:
            request = dialogue.stream_request("recheck", Until.ENDPOINT)
        elif dialogue.observe().discover:
            request = dialogue.modern("recheck", "server/discover")
        else:
            request = dialogue.initialize_request("recheck")
        exchange = yield from dialogue.send(replace(request, fresh=True))
        if not harm.is_error(exchange):
            return


def _ends_in_errors(dialogue: Dialogue) -> bool:
    return any(map(harm.is_error, harm.since_last_answer(dialogue.exchanges)))
