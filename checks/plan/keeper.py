"""Keeps one probe from spoiling the next, by starting a session or a process that it ended again."""

from dataclasses import replace

from checks.access import hello
from checks.observation.answers import lost_its_session, was_answered
from checks.observation.transcript import Exchange, Fault, Request, Transport, Until
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.protocol import spec

MAX_RESTARTS = 12  # at full depth


class Keeper:
    def __init__(self, talk: Dialogue, served_list: str | None) -> None:
        self.talk = talk
        self._pulses = ["ping", *filter(None, [served_list])]  # not every server has ping
        self._restarts_left = MAX_RESTARTS if talk.is_full else 1

    def send(self, request: Request, *, repeat: bool = True) -> Steps[Exchange]:
        """The probe before may be what ended the session, so this one is tried once more in the new session."""
        if not self.talk.is_full:
            return (yield from self._send_sparingly(request))
        exchange = yield from self.talk.send(self._in_session(request))
        if (yield from self._restarted_after(exchange)) and repeat:
            exchange = yield from self.talk.send(self._in_session(request))
            yield from self._restarted_after(exchange)
        return exchange

    def _send_sparingly(self, request: Request) -> Steps[Exchange]:
        """A scan sends no pulse, so it starts again only when told that the session is gone. `ask` sees to a 404."""
        exchange = yield from self.talk.ask(self._in_session(request))
        if exchange.status != 404 and lost_its_session(exchange) and self._restarts_left:
            self._restarts_left = 0
            if (yield from self._restart()):
                exchange = yield from self.talk.send(self._in_session(request))
        return exchange

    def _in_session(self, request: Request) -> Request:
        if spec.SESSION_HEADER not in request.headers:
            return request
        return with_headers(request, {spec.SESSION_HEADER: self.talk.legacy_headers.get(spec.SESSION_HEADER)})

    def _restarted_after(self, exchange: Exchange) -> Steps[bool]:
        was_omitted = not exchange.requests and not exchange.fault
        if was_omitted or was_answered(exchange) or not self._restarts_left or (yield from self._is_alive(exchange)):
            return False
        restarted = yield from self._restart()
        self._restarts_left = self._restarts_left - 1 if restarted else 0
        return restarted

    def _is_alive(self, exchange: Exchange) -> Steps[bool]:
        talk = self.talk
        if not talk.is_http:
            return exchange.fault is not Fault.EXITED
        if talk.is_modern:
            return True
        for method in self._pulses:
            if was_answered((yield from talk.send(talk.legacy("pulse", method)))):
                return True
        return False

    def _restart(self) -> Steps[bool]:
        talk = self.talk
        if talk.is_modern:
            return was_answered((yield from talk.send(replace(talk.modern("pulse", "server/discover"), fresh=True))))
        if talk.via is Transport.HTTP_SSE:
            stream = yield from talk.send(talk.stream_request("get", Until.ENDPOINT))
            if stream.message_url is None:
                return False
        if not hello.shows_handshake((yield from talk.initialize(fresh=not talk.is_http))):
            return False
        yield from talk.send(talk.legacy("initialized", "notifications/initialized"))
        return True
