"""Wait for an answer on a channel that all requests share: a held stream, or standard output."""

import math
from collections.abc import Awaitable, Callable, Sequence

import trio

from checks.limits import MAX_BODY_BYTES, MAX_STREAM_MESSAGES
from checks.observation.transcript import Fault, Request, Until, is_late
from checks.parse.jsontext import Json
from checks.parse.rpc import is_response, parse_relayed
from checks.protocol.spec import METHOD_NOT_FOUND
from scanner.net.failure import Failure

QUIET_SECONDS = 0.3
MAX_SERVER_REQUESTS = 8  # during one of ours
MAX_ID_LENGTH = 256


class Relay:
    """Collects what arrives for one request, and answers what the server asks meanwhile."""

    def __init__(self, request: Request, respond: Callable[[Json], Awaitable[object]]) -> None:
        self.messages: list[bytes] = []
        self.failure: Failure | None = None
        self._request = request
        self._respond = respond
        self._id = (request.message or {}).get("id")
        self._quiet = trio.CancelScope()
        self._answered_requests = 0

    async def listen(self, sources: Sequence[Callable[[], Awaitable[bytes]]], timeout: float) -> None:
        """Collect messages until the answer comes, or the first source fails. The others may end without harm."""
        if self._id is None and self._request.until is not Until.QUIET:
            return
        with trio.move_on_after(timeout) as deadline, self._quiet:
            if self._id is None:
                self._quiet.relative_deadline = QUIET_SECONDS
            async with trio.open_nursery() as nursery:
                for source in sources:
                    nursery.start_soon(self._drain, source, source is sources[0])
        if deadline.cancelled_caught:
            self.failure = Failure(Fault.TIMEOUT, f"no answer in {timeout:g} s")

    async def _drain(self, source: Callable[[], Awaitable[bytes]], is_main: bool) -> None:
        try:
            while not await self._take(await source()):
                pass
        except Failure as failure:
            if not is_main:
                return
            self.failure = failure
        self._quiet.cancel()

    async def _take(self, raw: bytes) -> bool:
        """Keep a message, and answer it if it is a request. Return whether the wait is over."""
        if len(self.messages) >= MAX_STREAM_MESSAGES or len(raw) + sum(map(len, self.messages)) > MAX_BODY_BYTES:
            raise Failure(Fault.TOO_LARGE, "too much came before the answer")
        self.messages.append(raw)
        reply = parse_relayed([raw])
        for message in reply.messages:
            if is_response(message):
                if not is_late(message, self._id):
                    return True
            elif "id" in message:
                await self._answer(message)
            elif self._request.until is Until.QUIET and self._quiet.deadline == math.inf:
                self._quiet.relative_deadline = QUIET_SECONDS
        return reply.unreadable is not None

    async def _answer(self, asked: Json) -> None:
        """Respond to a legacy server's request, which it may wait for. A modern one may not ask, and gets nothing."""
        id_ = asked["id"]
        is_usable_id = type(id_) is int or (isinstance(id_, str) and len(id_) <= MAX_ID_LENGTH)
        if self._request.is_modern or not is_usable_id or self._answered_requests >= MAX_SERVER_REQUESTS:
            return
        self._answered_requests += 1
        result = {"ping": {}, **self._request.answers}.get(str(asked["method"]))
        response: Json = {"jsonrpc": "2.0", "id": id_}
        if result is None:
            response["error"] = {"code": METHOD_NOT_FOUND, "message": "Method not found"}
        else:
            response["result"] = result
        await self._respond(response)
