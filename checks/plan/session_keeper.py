"""Restarting a session or a process that a probe ended, so that one probe does not spoil the next."""

from dataclasses import replace

from checks.access import openings
from checks.observation.answers import lost_its_session, was_answered
from checks.observation.transcript import Exchange, Fault, Request, Transport, Until
from checks.plan.dialogue import Dialogue, Steps, with_headers
from checks.protocol import spec

MAX_RESTARTS = 12  # at full depth


class SessionKeeper:
    """Sends probes through a dialogue, and starts a new session when one of them has ended the old."""

    def __init__(self, dialogue: Dialogue, served_list: str | None) -> None:
        self.dialogue = dialogue
        self._liveness_methods = ["ping"]
        if served_list:  # not every server has ping
            self._liveness_methods.append(served_list)
        self._restarts_left = MAX_RESTARTS if dialogue.is_full else 1

    def send(self, request: Request, *, repeat: bool = True) -> Steps[Exchange]:
        """Send a probe. If the session has ended, send it once more in a new one: the probe before may be to blame."""
        if not self.dialogue.is_full:
            return (yield from self._send_sparingly(request))
        exchange = yield from self.dialogue.send(self._in_session(request))
        if (yield from self._restarted_after(exchange)) and repeat:
            exchange = yield from self.dialogue.send(self._in_session(request))
            yield from self._restarted_after(exchange)
        return exchange

    def _send_sparingly(self, request: Request) -> Steps[Exchange]:
        """Send a probe as a scan does: with no `pulse`, and with a restart only when told that the session is gone."""
        exchange = yield from self.dialogue.send_valid(self._in_session(request))
        if exchange.status != 404 and lost_its_session(exchange) and self._restarts_left:  # `send_valid` handles a 404
            self._restarts_left = 0
            if (yield from self._restart()):
                exchange = yield from self.dialogue.send(self._in_session(request))
        return exchange

    def _in_session(self, request: Request) -> Request:
        """The request with the current session's id, if it had one."""
        if spec.SESSION_HEADER not in request.headers:
            return request
        return with_headers(request, {spec.SESSION_HEADER: self.dialogue.legacy_headers.get(spec.SESSION_HEADER)})

    def _restarted_after(self, exchange: Exchange) -> Steps[bool]:
        """Restart if the session or the process did not survive this exchange, and return whether we did."""
        was_omitted = not exchange.requests and not exchange.fault
        if was_omitted or was_answered(exchange) or not self._restarts_left:
            return False
        if (yield from self._is_alive(exchange)):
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
            pulse = yield from dialogue.send(dialogue.legacy("pulse", method))
            if was_answered(pulse):
                return True
        return False

    def _restart(self) -> Steps[bool]:
        """Start a new session or process, and return whether that worked."""
        dialogue = self.dialogue
        if dialogue.is_modern:
            pulse = yield from dialogue.send(replace(dialogue.modern("pulse", "server/discover"), fresh=True))
            return was_answered(pulse)
        if dialogue.via is Transport.HTTP_SSE:
            stream = yield from dialogue.send(dialogue.stream_request("get", Until.ENDPOINT))
            if stream.message_url is None:
                return False
        handshake = yield from dialogue.initialize(fresh=not dialogue.is_http)
        if not openings.shows_handshake(handshake):
            return False
        yield from dialogue.send(dialogue.legacy("initialized", "notifications/initialized"))
        return True
