"""Probe one server and grade it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from checks.errors import RollcallError
from checks.judging.grade import grade
from checks.judging.rule import Rule
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Exchange, Transport
from checks.parse.url import Url, parse_url
from checks.plan.probes import PROBES
from checks.plan.scope import Scope, Trigger
from checks.protocol.revisions import REVISIONS
from scanner.check.result import CheckResult, Policy, build_result
from scanner.check.selection import select, with_catalogue
from scanner.interrupts import run_interruptibly
from scanner.net.channels.follow import ENDPOINT_TIMEOUTS, follow_plan
from scanner.net.channels.http import HttpChannel
from scanner.net.channels.stdio import StdioChannel
from scanner.net.conduct.guard import Guard
from scanner.net.failure import Outage
from scanner.net.network import Conduct, Network
from scanner.net.transport import dial
from scanner.net.transport.tls import tls_context
from scanner.secrets import MIN_SECRET_LENGTH, Scrubber, parse_headers, query_values, without_query
from scanner.settings import parse_networks

FULL_DEPTH_TIMEOUTS = 5 * ENDPOINT_TIMEOUTS


@dataclass(frozen=True)
class Check:
    """The server to check, and the options of `mcp-rollcall check`."""

    target: str | Sequence[str]  # a URL, or a command and its arguments
    depth: Depth = Depth.FULL
    timeout: float = 10.0
    token: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    origin: str | None = None
    insecure: bool = False
    ca_file: Path | None = None
    proxy: str | None = field(default=None, repr=False)
    allow_network: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: Path | None = None
    call_tools: str = "none"
    max_tools: int = 20
    triggers: Sequence[Trigger] = ()
    own_rules: Sequence[Rule] = ()
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    policy: Policy = field(default_factory=Policy)
    allow_risky_probes: bool = False

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else shlex.join(self.target)

    def scrubber(self) -> Scrubber:
        """A scrubber for every secret that the user gave."""
        values = [(self.token or "").strip(), *self.headers.values()]
        # "Bearer x" and "session=x; theme=dark" may be echoed in part.
        parts = [part for value in values for part in re.split(r"[\s;,=]+", value)[1:]]
        longer = [value for value in (*parts, *self.env.values()) if len(value) >= MIN_SECRET_LENGTH]
        last_words = [value.split()[-1] for value in values if value.strip()]
        return Scrubber([*values, *last_words, *longer, *query_values(self.name)])


def run_check(check: Check) -> CheckResult:
    """Probe the server, grade it, and return the result."""
    rules = with_catalogue(check.own_rules)
    selected = select(rules, check.only, check.skip)
    tests = {test for revision in REVISIONS.values() for test in revision.readiness_tests}
    scope = _scope(check, [rule for rule in rules if rule.id in selected or rule.id in tests])
    url = _url(check) if isinstance(check.target, str) else None

    async def visit() -> list[Exchange]:
        channel: HttpChannel | StdioChannel
        if url:
            channel = HttpChannel(Network(_conduct(check, url)), url, scope, check.timeout, _credentials(check))
        else:
            channel = StdioChannel(check.target, scope, check.timeout, check.env, check.cwd)
        seconds = check.timeout * (FULL_DEPTH_TIMEOUTS if check.depth is Depth.FULL else ENDPOINT_TIMEOUTS)
        async with channel:
            await follow_plan(channel, str(url or check.name), scope, seconds)
        return channel.exchanges

    try:
        exchanges = run_interruptibly(visit)
    except Outage as outage:
        raise RollcallError(str(outage)) from outage
    seen = Observation(scope.transcript(str(url or check.name), exchanges))
    return build_result(seen, grade(seen, rules), selected, check.policy, check.scrubber(), scope.has_credentials)


def _scope(check: Check, wanted: list[Rule]) -> Scope:
    """What the check may send. It leaves out each probe of full depth that no wanted rule needs."""
    if check.call_tools not in ("none", "safe", "all"):
        raise RollcallError(f"call_tools is none, safe or all, not {check.call_tools!r}")
    own_probes = {probe.name: probe for rule in wanted for probe in rule.own_probes}
    if check.depth is not Depth.FULL and (check.call_tools != "none" or check.triggers or own_probes):
        raise RollcallError("tool calls, triggers and the probes of your own rules need --depth full")
    is_url = isinstance(check.target, str)
    if is_url and (check.env or check.cwd):
        raise RollcallError("--env and --cwd are for a stdio command, not a URL")
    if not check.target:
        raise RollcallError("name a URL, or a command after --")
    used = {probe for rule in wanted for probe in rule.probes} | {"no-token", "pulse"}
    if check.policy.clients:
        used.add("string-id")  # some clients give their first request a string id
    return Scope(
        check.depth,
        Transport.STREAMABLE_HTTP if is_url else Transport.STDIO,
        allow_risky_probes=check.allow_risky_probes,
        has_credentials=is_url and bool(check.token or check.headers),
        own_origin=check.origin,
        call_tools=check.call_tools,
        max_tools=check.max_tools,
        triggers=tuple(check.triggers),
        own_probes=tuple(own_probes.values()),
        omitted=frozenset(name for name, (depth, _) in PROBES.items() if depth is Depth.FULL and name not in used),
    )


def _url(check: Check) -> Url:
    url = parse_url(check.name)
    if url is None:
        raise RollcallError(
            f"{without_query(check.name)} is no http(s) URL; for a stdio server, put -- before its command"
        )
    return url


def _credentials(check: Check) -> dict[str, str]:
    """The headers that --header, --token and --origin add."""
    headers = parse_headers((f"{name}: {value}" for name, value in check.headers.items()), "--header")
    if check.token:
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
        headers |= parse_headers([f"Authorization: Bearer {check.token.strip()}"], "--token")
    if check.origin:
        headers |= parse_headers([f"Origin: {check.origin}"], "--origin")
    return headers


def _conduct(check: Check, url: Url) -> Conduct:
    tls = tls_context(check.ca_file, verify=not check.insecure)
    guard = Guard(parse_networks(check.allow_network), trusted_origin=url.origin)
    rate = 0 if url.is_loopback else Conduct.host_rate
    return Conduct(
        guard=guard,
        timeout=check.timeout,
        host_rate=rate,
        robots=None,
        patience=check.timeout,
        tls=tls,
        proxy=dial.parse_proxy(check.proxy),
    )
