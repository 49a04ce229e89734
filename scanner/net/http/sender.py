"""One hop: a request and its reply on one connection, within the limits of the host and of its address."""

import trio

from checks.access import http_hints
from checks.limits import MAX_PAGE_BYTES
from checks.observation.transcript import Exchange, Fault, Until
from scanner.net.conduct.gate import Gate, retry_after
from scanner.net.conduct.hosts import Host
from scanner.net.failure import Failure
from scanner.net.http.identity import Identity
from scanner.net.http.messages import Incoming, Outgoing
from scanner.net.network import Network
from scanner.net.transport import dial
from scanner.net.transport.body import LINGER_SECONDS, Body
from scanner.net.transport.connection import Connection

_KEPT_BYTES_OF_OVERSIZE = 1_024


class Sender:
    """Sends the hops of one visit. Each goes to `incoming.url`, and its reply is written into `incoming`."""

    def __init__(self, network: Network, identity: Identity, timeout: float) -> None:
        self.dialled = 0.0  # when the connection of the last request was begun, on trio's clock
        self._network = network
        self._identity = identity
        self._timeout = timeout
        self._linger = LINGER_SECONDS

    async def send(self, out: Outgoing, incoming: Incoming, host: Host) -> None:
        """Make one hop, and repeat it for as long as the host's gate takes a 503 for a request to slow down."""
        while True:
            async with host.gate:
                await self._send_or_reconnect(out, incoming, host)
            if not incoming.is_worth_repeating:
                return
            incoming.forget_reply()
            incoming.is_worth_repeating = False
            incoming.had_drawn_503 = True
            out.renew_id()

    async def _send_or_reconnect(self, out: Outgoing, incoming: Incoming, host: Host) -> None:
        """Use the host's kept-alive connection if there is one, and a new one if that turns out to be stale."""
        connection = None if out.fresh else host.take_connection()
        if connection and connection.origin != incoming.url.origin:
            connection.close()
            connection = None
        if connection:
            # It may have been closed, perhaps with a 408. That says nothing about the server.
            try:
                await self._send_on(connection, out, incoming, host)
                if incoming.status != 408:
                    return
            except Failure as failure:
                if failure.fault is not Fault.RESET or connection.has_replied:
                    raise
            incoming.forget_reply()
            out.renew_id()
        await self._send_on(None, out, incoming, host)

    async def _send_on(self, connection: Connection | None, out: Outgoing, incoming: Incoming, host: Host) -> None:
        """Send the request on this connection, or on a new one. The time-out starts once it is our turn."""
        url = incoming.url
        if connection:
            self.dialled = connection.dialled
            incoming.peer = connection.peer
            permitted = []
            addresses = [connection.peer.address] if connection.peer and connection.peer.address else []
        else:
            self.dialled = trio.current_time()
            try:
                permitted = await self._network.permitted_addresses(url)
            finally:
                incoming.peer = self._network.resolver.peer(url.host)
            addresses = [str(address) for address in dial.dialling_order(permitted)]
        try:
            slots = await self._network.address_limit.acquire(url.host, addresses)
        except BaseException:
            if connection:
                connection.close()
            raise
        deadline = trio.move_on_at(trio.current_time() + max(0.0, self._timeout - incoming.seconds))
        transfer = self._network.link.begin(url.host, deadline)
        body = None
        try:
            with deadline:
                if connection is None:
                    connection = await self._network.connect(url, permitted, incoming.note_peer)
                    connection.dialled = self.dialled
                    incoming.peer = connection.peer
                body = await self._send_and_read_head(connection, out, incoming, host.gate)
                if await self._read_body(body, out, incoming):
                    incoming.held = body
                    connection = None
            if deadline.cancelled_caught:
                raise Failure(Fault.TIMEOUT, f"no whole reply in {self._timeout:g} s")
        except Failure as failure:
            if body and failure.fault is Fault.TOO_LARGE:
                del body.data[_KEPT_BYTES_OF_OVERSIZE:]
            raise
        finally:
            incoming.seconds += trio.current_time() - transfer.started - transfer.link_seconds
            self._network.link.end(url.host)
            self._network.address_limit.release(url.host, slots)
            if body:
                self._keep_body(body, out, incoming)
                _set_pace(incoming, host.gate)
            if body and connection:
                body.release()
            if connection:
                host.give_back(connection)

    async def _send_and_read_head(self, connection: Connection, out: Outgoing, incoming: Incoming, gate: Gate) -> Body:
        """Return the reply's body, which is still to be read."""
        url = incoming.url
        headers = self._identity.request_headers(url, out.headers, anonymous=out.anonymous)
        incoming.requests += 1
        gate.note_request()
        await connection.send(out.verb, url.target, headers, out.body)
        head = await connection.read_head()
        may_open_session = out.verb != "DELETE" and not out.is_document
        incoming.status = head.status
        incoming.headers = self._identity.note_reply(url, head, may_open_session=may_open_session)
        return Body(connection, head)

    async def _read_body(self, body: Body, out: Outgoing, incoming: Incoming) -> bool:
        """Read as far as the request asks. Return whether the body is a stream that has to stay open."""
        is_ok = incoming.status == 200
        may_go_on = is_ok and out.is_legacy and out.expects_answer and out.until is Until.ANSWER
        incoming.stream = body if may_go_on and body.is_events else None
        await body.read(out.until, expects_answer=out.expects_answer, may_be_asked=may_go_on, linger=self._linger)
        return body.is_asking or (is_ok and body.is_events and out.until in (Until.ENDPOINT, Until.HELD))

    def _keep_body(self, body: Body, out: Outgoing, incoming: Incoming) -> None:
        """Copy as much of the body as has arrived into `incoming`."""
        incoming.body = bytes(body.data[:MAX_PAGE_BYTES] if body.is_markup else body.data)
        incoming.multi_member = body.is_multi_member
        if body.connection.deviation:
            incoming.deviations.append(body.connection.deviation)
        incoming.left_open = body.left_open and out.expects_answer and out.until in (Until.ANSWER, Until.QUIET)
        if incoming.left_open and out.until is Until.ANSWER:
            incoming.seconds -= self._linger
            self._linger = 0.0  # once is proof enough


def _set_pace(incoming: Incoming, gate: Gate) -> None:
    """Slow down if the reply asks for it. The pause must be in place before the gate opens for anyone else."""
    if incoming.status in (403, 429, 503) or http_hints.may_throttle(incoming.body):
        reply = Exchange("", status=incoming.status, headers=incoming.headers, body=incoming.body)
        pause = retry_after(incoming.headers.get("retry-after"))
        incoming.throttled = http_hints.is_throttled(reply)
        if incoming.throttled:
            gate.throttle(pause)
            return
        if http_hints.asks_for_a_pause(reply):
            gate.pause(pause)
        if reply.status == 503 and reply.response is None and reply.signature is None:
            incoming.is_worth_repeating = gate.pause_for_503(pause)
    if incoming.status and incoming.status < 500:
        gate.note_served(had_drawn_503=incoming.had_drawn_503)
