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
        self._user_agent = f"{NAME}/{scan.manifest['tool_version']}"
        if contact:
            self._user_agent += f" (+{contact})"
        self._shown: set[int] = set()

    @cached_property
    def seen(self) -> Observation:
        return Observation(self.visit.transcript)

    def index_of(self, exchange: Exchange) -> int:
        return next(index for index, each in enumerate(self.visit.transcript.exchanges) if each is exchange)

    def of_access(self) -> Iterator[str]:
        """The exchange that decided the endpoint's access."""
        if exchange := self.seen.answerer.exchange:
            yield from self.of_exchange(self.index_of(exchange))

    def of_harm(self) -> Iterator[str]:
        """The request after which a server gave only errors, and the last of those."""
        if harm := self.seen.harm:
            for exchange in (*harm.suspects, harm.last_error):
                yield from self.of_exchange(self.index_of(exchange))

    def of_exchange(self, index: int) -> Iterator[str]:
        """Lines with an exchange's request and reply, and a command that repeats it if that is safe."""
        exchange = self.visit.transcript.exchanges[index]
        clean = self.scrubber.clean
        if index in self._shown:
            yield f"See exchange {index} above."
            return
        self._shown.add(index)
        if exchange.fault is Fault.OPTED_OUT and not exchange.redirects:
            yield f"Exchange {index} ({exchange.probe}) was not sent:"
        else:
            yield f"Exchange {index} ({exchange.probe}) drew {exchange.summary}:"
            yield from self._request_and_reply(exchange)
        if exchange.fault:
            yield clean(f"  ! {exchange.fault}: {exchange.detail}".removesuffix(": "))
        for line in exchange.robots.decode(errors="replace").splitlines()[:MAX_ROBOTS_LINES]:
            yield clean(f"  robots.txt: {line}")
        if why := Scope().withheld(self.visit.transcript.exchanges).get(exchange.probe):
            yield f"Do not repeat it: {why}."
        elif exchange.fault not in (Fault.OPTED_OUT, Fault.ADDRESS_REFUSED):
            line = curl_line(exchange, self.visit.transcript, self._user_agent)
            if '"$SECRET' in line:
                yield "To repeat it, with each $SECRET set to what your URL has there:"
            else:
                yield "To repeat it:"
            yield f"  {line}"

    def _request_and_reply(self, exchange: Exchange) -> Iterator[str]:
        wire = shown_exchange(exchange, self.scrubber)["wire"]
        request = self.scrubber.clean(f"  > {exchange.verb} {exchange.url}")
        yield f"{request} (after a redirect)" if exchange.redirects else request
        yield from (f"  {line}" for line in wire if line.startswith(">"))
        if exchange.status:
            yield f"  < HTTP {exchange.status}"
        yield from (f"  {line}" for line in wire if line.startswith("<"))
