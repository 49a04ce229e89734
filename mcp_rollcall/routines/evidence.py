"""What was asked and answered, as text that is fit to mail."""

from collections.abc import Iterator
from functools import cached_property

from checks.observation.observe import Observation
from checks.observation.transcript import Exchange, Fault
from checks.plan.scope import Scope
from checks.version import NAME
from mcp_rollcall.routines.curl import curl_line
from scanner.check.result import shown_exchange
from scanner.formats.scans import Scan
from scanner.formats.visits import Visit
from scanner.secrets import Scrubber, query_values

MAX_ROBOTS_LINES = 40


class Evidence:
    """One endpoint's record in one scan. Each exchange is shown in full once."""

    def __init__(self, scan: Scan, visit: Visit) -> None:
        self.visit = visit
        self.scrubber = Scrubber(query_values(self.visit.target.url))
        contact = scan.manifest["options"].get("contact")
        self._user_agent = f"{NAME}/{scan.manifest['tool_version']}" + f" (+{contact})" * bool(contact)
        self._shown: set[int] = set()

    @cached_property
    def seen(self) -> Observation:
        return Observation(self.visit.transcript)

    def place(self, exchange: Exchange) -> int:
        return next(place for place, each in enumerate(self.visit.transcript.exchanges) if each is exchange)

    def of_access(self) -> Iterator[str]:
        if exchange := self.seen.answerer.exchange:
            yield from self.of_exchange(self.place(exchange))

    def of_harm(self) -> Iterator[str]:
        """The request after which a server gave only errors, and the last of those."""
        if harm := self.seen.harm:
            for exchange in (*harm.suspects, harm.last_error):
                yield from self.of_exchange(self.place(exchange))

    def of_exchange(self, place: int) -> Iterator[str]:
        exchange, clean = self.visit.transcript.exchanges[place], self.scrubber.clean
        if place in self._shown:
            yield f"See exchange {place} above."
            return
        self._shown.add(place)
        wire = shown_exchange(exchange, self.scrubber)["wire"]
        yield f"Exchange {place} ({exchange.probe}) drew {exchange.summary}:"
        yield clean(f"  > {exchange.verb} {exchange.url}") + " (after a redirect)" * bool(exchange.redirects)
        yield from (f"  {line}" for line in wire if line.startswith(">"))
        if exchange.status:
            yield f"  < HTTP {exchange.status}"
        yield from (f"  {line}" for line in wire if line.startswith("<"))
        if exchange.fault:
            yield clean(f"  ! {exchange.fault}: {exchange.detail}".removesuffix(": "))
        for line in exchange.robots.decode(errors="replace").splitlines()[:MAX_ROBOTS_LINES]:
            yield clean(f"  robots.txt: {line}")
        if why := Scope().withheld(self.visit.transcript.exchanges).get(exchange.probe):
            yield f"Do not repeat it: {why}."
        elif exchange.fault not in (Fault.OPTED_OUT, Fault.ADDRESS_REFUSED):
            line = curl_line(exchange, self.visit.transcript, self._user_agent)
            yield "To repeat it" + ", with each $SECRET set to what your URL has there" * ('"$SECRET' in line) + ":"
            yield f"  {line}"
