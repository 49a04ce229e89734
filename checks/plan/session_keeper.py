"""Keeps one probe from spoiling the next, by starting a session or a process that it ended again."""

from dataclasses import replace

from checks.access import openings
from checks.observation.answers import lost_its_session, was_answered
from checks.observation.transcript import Exchange, Fault, Request, Transport, Until
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.protocol import spec

MAX_RESTARTS = 12  # at full depth


class SessionKeeper:
    def __init__(self, dialogue: Dialogue, served_list: str | None) -> None:
        self.dialogue = dialogue
        self._liveness_methods = ["ping", *filter(None, [served_list])]  # not every server has ping
        self._restarts_left = MAX_RESTARTS if dialogue.is_full else 1

    def send(self, request: Request, *, repeat: bool = True) -> Steps[Exchange]:
        """The probe before may be what ended the session, so this one is tried once more in the new session."""
        if not self.dialogue.is_full:
            return (yield from self._send_sparingly(request))
        exchange = yield from self.dialogue.send(self._in_session(request))
        if (yield from self._restarted_after(exchange)) and repeat:
            exchange = yield from self.dialogue.send(self._in_session(request))
            yield from self._restarted_after(exchange)
        return exchange

    def _send_sparingly(self, request: Request) -> Steps[Exchange]:
        """A scan sends no pulse, so it starts again only when told that the session is gone. `ask` sees to a 404."""
        exchange = yield from self.dialogue.ask(self._in_session(request))
        if exchange.status != 404 and lost_its_session(exchange) and self._restarts_left:
            self._restarts_left = 0
            if (yield from self._restart()):
                exchange = yield from self.dialogue.send(self._in_session(request))
        return exchange

    def _in_session(self, request: Request) -> Request:
        if spec.SESSION_HEADER not in request.headers:
            return request
        return with_headers(request, {spec.SESSION_HEADER: self.dialogue.legacy_headers.get(spec.SESSION_HEADER)})

    def _restarted_after(self, exchange: Exchange) -> Steps[bool]:
        was_omitted = not exchange.requests and not exchange.fault
        if was_omitted or was_answered(exchange) or not self._restarts_left or (yield from self._is_alive(exchange)):
            return False
        restarted = yield from self._restart()
        self._restarts_left = self._restarts_left - 1 if restarted else 0
        return restarted

    def _is_alive(self, exchange: Exchange) -> Steps[bool]:
        dialogue = self.dialogue
        if not dialogue.is_http:
            return exchange.fault is not Fault.EXITED
        if dialogue.is_modern:
            return True
        for method in self._liveness_methods:
            if was_answered((yield from dialogue.send(dialogue.legacy("pulse", method)))):
                return True
        return False

    def _restart(self) -> Steps[bool]:
        dialogue = self.dialogue
        if dialogue.is_modern:
            return was_answered(
                (yield from dialogue.send(replace(dialogue.modern("pulse", "server/discover"), fresh=True)))
            )
        if dialogue.via is Transport.HTTP_SSE:
            stream = yield from dialogue.send(dialogue.stream_request("get", Until.ENDPOINT))
            if stream.message_url is None:
                return False
        if not openings.shows_handshake((yield from dialogue.initialize(fresh=not dialogue.is_http))):
            return False
        yield from dialogue.send(dialogue.legacy("initialized", "notifications/initialized"))
        return True
