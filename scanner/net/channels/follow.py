"""Send a plan's requests through a channel, and feed it the replies."""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from checks.access import http_hints
from checks.limits import MAX_VISIT_BYTES
from checks.observation.transcript import Exchange, Request, reply_bytes
from checks.plan.scope import Scope
from checks.plan.sequence import plan

ENDPOINT_TIMEOUTS = 12  # an endpoint's total deadline, in exchange time-outs


class Channel(Protocol):
    """Carries requests to one server, and records each exchange."""

    exchanges: list[Exchange]

    async def send(self, request: Request) -> Exchange: ...


async def follow_plan(
    channel: Channel, url: str, scope: Scope, seconds: float, should_stop: Callable[[], bool] = lambda: False
) -> None:
    """Send the plan's requests. If the server keeps throttling or uses up its time or bytes, the rest is not sent."""
    steps = plan(url, scope)
    bytes_left = MAX_VISIT_BYTES
    with suppress(StopIteration):
        request = next(steps)
        while not should_stop():
            exchange = await channel.send(request)
            seconds -= exchange.elapsed_ms / 1000
            bytes_left -= reply_bytes(exchange)
            if seconds <= 0 or bytes_left <= 0 or http_hints.is_throttled(exchange):
                return
            request = steps.send(exchange)
