"""Control hosts: those that answered, asked the same again to learn whether our own side still works."""

import math
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import trio

from checks.access import http_hints
from checks.access.classify import wall_reason
from checks.access.network_path import kind_of
from checks.observation.transcript import Depth, Exchange
from checks.parse.url import Url, parse_url
from checks.plan.probes import INVENTED
from checks.plan.scope import Scope
from checks.plan.sequence import plan
from scanner.formats.listings import Target
from scanner.net.channels.http import HttpChannel
from scanner.net.conduct.guard import as_address
from scanner.net.network import Network
from scanner.net.transport.resolver import Lookup

MAX_CONTROLS = 64
MAX_IN_A_DOMAIN = 4
MIN_FAILING = 2  # one host alone may simply have gone down
MOST_ASKED = 3
WAIT_TIMEOUTS = 3  # for a host's gate too, which a Retry-After may have closed


def can_be_repeated(exchange: Exchange) -> bool:
    """Whether it is a visit's first request, and left nothing on the server that we could not remove."""
    leaves_a_session = exchange.session is not None and "delete" in Scope().withheld([exchange])
    return exchange.probe == "initialize" and not leaves_a_session


def is_refusal(reply: Exchange) -> bool:
    return wall_reason(reply) in ("bot_filter", "rate_limited")


@dataclass(eq=False, slots=True)
class _Control:
    target: Target
    url: Url
    kind: str  # of its first reply
    opens_session: bool
    asked_at: float = -math.inf


class ControlHosts:
    """The control hosts so far. It is false while there is none."""

    def __init__(self, network: Network) -> None:
        self.requests = 0
        self.answering: dict[str, Target] = {}  # by domain: the last endpoint that let us in and can be asked again
        self._network = network
        self._controls: dict[str, _Control] = {}  # by host
        self._in_domain: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._controls)

    def add(self, target: Target, opening: Exchange) -> None:
        """Consider an endpoint where an MCP server replied. `opening` is the visit's first exchange."""
        if not can_be_repeated(opening) or http_hints.is_unmeasured(opening):
            return
        if not is_refusal(opening):
            self.answering[target.domain] = target
        if target.host in self._controls or self._in_domain[target.domain] >= MAX_IN_A_DOMAIN:
            return
        url = parse_url(target.request_url or "")
        if url is None:
            return
        self._controls[target.host] = _Control(target, url, kind_of(opening), opening.session is not None)
        self._in_domain[target.domain] += 1
        if len(self._controls) > MAX_CONTROLS:
            # The first half stays: the hosts at the end of a scan may all be one provider's.
            removed = self._controls.pop(list(self._controls)[MAX_CONTROLS // 2])
            self._in_domain[removed.target.domain] -= 1

    async def still_answer(self, failing: Collection[str], scheme: str, *, most: int = MOST_ASKED) -> bool | None:
        """Whether a control host answers as it did. None if too few are known to tell. One is asked, then the rest."""
        chosen = self._choose(failing, scheme, most)
        as_before: list[bool] = []

        async def ask(control: _Control) -> None:
            control.asked_at = trio.current_time()
            reply = await self.ask_again(control.target)
            as_before.append(reply is not None and kind_of(reply) == control.kind)

        for group in (chosen[:1], chosen[1:]):
            async with trio.open_nursery() as nursery:
                for control in group:
                    nursery.start_soon(ask, control)
            if any(as_before):
                return True
        return False if len(chosen) >= MIN_FAILING else None

    async def ask_again(self, target: Target) -> Exchange | None:
        """Send a visit's first request alone, with a new lookup and on a new connection. None if that took too long."""
        url = parse_url(target.request_url or "")
        assert url, "it was visited"
        self.requests += 1
        self._network.resolver.forget(url.host)
        scope = Scope(Depth.QUICK)
        timeout = self._network.conduct.timeout
        with trio.move_on_after(WAIT_TIMEOUTS * timeout):
            async with HttpChannel(self._network, url, scope, timeout) as channel:
                return await channel.send_once(next(plan(str(url), scope)))
        return None

    async def can_look_up(self) -> bool:
        """Whether the resolver has an answer, of either kind, for a name that no cache can hold."""
        named = [control.url.host for control in self._controls.values() if as_address(control.url.host) is None]
        for host in named[-MOST_ASKED:]:
            name = f"{INVENTED}{secrets.token_hex(4)}.{host}"
            if await self._network.resolver.look_again(name) is not Lookup.FAILING:
                return True
        return not named

    def _choose(self, failing: Collection[str], scheme: str, most: int) -> list[_Control]:
        """The hosts to ask: in turn, of different domains, and with this scheme. A failing or busy one comes last."""
        candidates = [control for control in self._controls.values() if control.url.scheme == scheme]
        if len(candidates) < MIN_FAILING:
            candidates = list(self._controls.values())
        chosen: list[_Control] = []

        def rank(control: _Control) -> tuple[object, ...]:
            is_related = any(other.target.domain == control.target.domain for other in chosen)
            host = control.target.host
            is_busy = host in failing or self._network.hosts.is_in_use(host)
            return is_related, is_busy, control.asked_at, control.opens_session

        while candidates and len(chosen) < most:
            chosen.append(min(candidates, key=rank))
            candidates.remove(chosen[-1])
        return chosen
