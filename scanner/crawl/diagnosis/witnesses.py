"""Hosts that answered, asked the same again to learn whether our own side still works."""

import math
import secrets
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import trio

from checks.access import http_hints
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

MAX_WITNESSES, MAX_IN_A_DOMAIN = 64, 4
MIN_FAILING, MOST_ASKED = 2, 3  # one host alone may simply have gone down
WAIT_TIMEOUTS = 3  # for a host's gate too, which a Retry-After may have closed


def can_be_repeated(exchange: Exchange) -> bool:
    """Whether it is a visit's first request, and left nothing on the server that we could not remove."""
    leaves_a_session = exchange.session is not None and "delete" in Scope().withheld([exchange])
    return exchange.probe == "initialize" and not leaves_a_session


@dataclass(eq=False, slots=True)
class _Witness:
    target: Target
    url: Url
    kind: str
    opens_session: bool
    asked_at: float = -math.inf


class Witnesses:
    def __init__(self, network: Network) -> None:
        self.asked = 0
        self._network = network
        self._known: dict[str, _Witness] = {}
        self._in_domain: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, target: Target, opening: Exchange) -> None:
        """Call it for an endpoint that spoke in its own voice."""
        if target.host in self._known or self._in_domain[target.domain] >= MAX_IN_A_DOMAIN:
            return
        url = parse_url(target.request_url or "")
        if url is None or not can_be_repeated(opening) or http_hints.is_unmeasured(opening):
            return
        self._known[target.host] = _Witness(target, url, kind_of(opening), opening.session is not None)
        self._in_domain[target.domain] += 1
        if len(self._known) > MAX_WITNESSES:
            # The first half stays: the hosts at the end of a scan may all be one provider's.
            self._in_domain[self._known.pop(list(self._known)[MAX_WITNESSES // 2]).target.domain] -= 1

    async def vouch(self, accused: Collection[str], scheme: str, *, most: int = MOST_ASKED) -> bool | None:
        """Whether one of them answers as it did. None if too few are known to tell."""
        chosen, answers = self._choose(accused, scheme, most), []

        async def ask(witness: _Witness) -> None:
            witness.asked_at = trio.current_time()
            reply = await self.repeat(witness.target)
            answers.append(reply is not None and kind_of(reply) == witness.kind)

        for group in (chosen[:1], chosen[1:]):
            async with trio.open_nursery() as nursery:
                for witness in group:
                    nursery.start_soon(ask, witness)
            if any(answers):
                return True
        return False if len(chosen) >= MIN_FAILING else None

    async def repeat(self, target: Target) -> Exchange | None:
        """A visit's first request alone, with a new lookup and on a new connection."""
        url, timeout = parse_url(target.request_url or ""), self._network.conduct.timeout
        assert url, "it was visited"
        self.asked += 1
        self._network.resolver.forget(url.host)
        scope = Scope(Depth.QUICK)
        with trio.move_on_after(WAIT_TIMEOUTS * timeout):
            async with HttpChannel(self._network, url, scope, timeout) as channel:
                return await channel.send_once(next(plan(str(url), scope)))
        return None

    async def can_look_up(self) -> bool:
        """Whether the resolver has an answer, of either kind, for a name that no cache can hold."""
        named = [witness.url.host for witness in self._known.values() if as_address(witness.url.host) is None]
        for host in named[-MOST_ASKED:]:
            name = f"{INVENTED}{secrets.token_hex(4)}.{host}"
            if await self._network.resolver.look_again(name) is not Lookup.FAILING:
                return True
        return not named

    def _choose(self, accused: Collection[str], scheme: str, most: int) -> list[_Witness]:
        """In turn, of different domains, and with TLS if that is in question. A host that is being visited is last."""
        alike = [witness for witness in self._known.values() if witness.url.scheme == scheme]
        left, chosen = alike if len(alike) >= MIN_FAILING else list(self._known.values()), list[_Witness]()

        def rank(witness: _Witness) -> tuple[object, ...]:
            is_related = any(other.target.domain == witness.target.domain for other in chosen)
            host = witness.target.host
            is_busy = host in accused or self._network.hosts.is_in_use(host)
            return is_related, is_busy, witness.asked_at, witness.opens_session

        while left and len(chosen) < most:
            chosen.append(min(left, key=rank))
            left.remove(chosen[-1])
        return chosen
