"""The result of a check, with every secret already scrubbed, and the exit code that it leads to."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from checks.access.classify import ADVICE, REASONS
from checks.clients import CLIENTS, judge_clients
from checks.clients.outcome import ClientOutcome
from checks.judging.grade import Finding, Outcome, Readiness, Verdict
from checks.judging.rule import Level, Rule
from checks.observation.facts import describe
from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.traits import traits_of, upgrade_advice
from checks.version import RULESET_VERSION, VERSION
from scanner.check.unfinished import why_unfinished
from scanner.secrets import Scrubber

SCHEMA_VERSION = 1
MAX_SHOWN_BODY = 4_000
_SERVER_FACTS = (
    *("access", "access_reason", "transport", "era", "protocol_version", "readiness", "sdk_family"),
    *("server_name", "server_version", "tool_count", "framework", "platform", "edge"),
)
_ADVICE = {
    "http_401": "give it --token or --header",
    "tls": "see --ca-file and --insecure",
    "address_refused": "see --allow-network",
    "timeout": "try a longer --timeout",
    **ADVICE,
}


@dataclass(frozen=True)
class Policy:
    """What makes a check fail, beyond a failed rule of level `must`."""

    strict: bool = False
    require_ready: bool = False
    clients: tuple[str, ...] = ()  # the ids of those that must work

    def fails_run(self, finding: Finding) -> bool:
        if finding.outcome is not Outcome.FAIL:
            return self.strict and finding.outcome is Outcome.INCONCLUSIVE
        if finding.level is Level.MUST:
            return True
        was_asked_for = finding.rule.startswith("client.")  # with --trigger
        return self.strict and (finding.level is Level.SHOULD or was_asked_for)


@dataclass(frozen=True)
class CheckFinding:
    """The outcome of one rule, with the rule's own texts."""

    rule: str
    level: str
    outcome: str
    count: int
    message: str | None
    exchange: int | None
    fails_run: bool
    meaning: str
    fix: str
    spec_url: str | None


@dataclass(frozen=True)
class CheckClient:
    """Whether one client can use the server, and if not, why."""

    client: str
    title: str
    version: str
    kind: str
    basis: str
    source: str
    outcome: str
    tools_lost: int | None
    fails_run: bool
    cause: str | None = None
    meaning: str | None = None
    message: str | None = None
    fix: str | None = None
    exchange: int | None = None


@dataclass(frozen=True)
class CheckResult:
    """All that a check found. `exit_code` is 0 for a pass, 1 for a failure, and 2 if there is no verdict.

    Its `findings` are `CheckFinding` objects. These and its `clients` have the fields of `check --json`, except for
    that output's three versions. `to_json()` gives the output itself.
    """

    target: str
    exit_code: int = 2
    error: str | None = None  # why the exit code is 2
    depth: str | None = None
    authenticated: bool = False
    access: str | None = None
    access_reason: str | None = None
    transport: str | None = None
    era: str | None = None
    protocol_version: str | None = None
    readiness: str = "unknown"
    blockers: list[str] = field(default_factory=list)
    sdk_family: str | None = None
    upgrade: str | None = None
    server_name: str | None = None
    server_version: str | None = None
    tool_count: int | None = None
    must_passed: int = 0
    must_failures: int = 0
    findings: list[CheckFinding] = field(default_factory=list)
    exchanges: list[dict[str, Any]] = field(default_factory=list, repr=False)
    framework: str | None = None
    platform: str | None = None
    edge: str | None = None
    withheld: dict[str, str] = field(default_factory=dict)  # probes that were not risked, each with why
    clients: list[CheckClient] = field(default_factory=list)

    def to_json(self) -> str:
        versions = {"schema_version": SCHEMA_VERSION, "tool_version": VERSION, "ruleset_version": RULESET_VERSION}
        brief = [{key: value for key, value in each.items() if key != "wire"} for each in self.exchanges]
        return json.dumps(versions | asdict(self) | {"exchanges": brief}, indent=2)


def build_result(
    seen: Observation,
    verdict: Verdict,
    selected: Mapping[str, Rule],
    policy: Policy,
    scrubber: Scrubber,
    authenticated: bool,
) -> CheckResult:
    """The result of a check, for the selected rules and under a policy."""
    clean = scrubber.clean
    findings = list(_findings(seen, verdict, selected, policy, scrubber))
    musts = [finding.outcome for finding in findings if finding.level == Level.MUST]
    clients = list(_clients(seen, policy, scrubber))
    failed = any(finding.fails_run for finding in findings) or any(client.fails_run for client in clients)
    if policy.require_ready and verdict.readiness is not Readiness.READY:
        failed = True
    error = _reason_for_no_verdict(seen, findings, failed)
    if not (error or failed) and seen.is_open:
        error = why_unfinished(seen, verdict, selected)
    traits = traits_of(seen)
    facts = describe(seen, verdict, clean, traits)
    exit_code = 1 if failed else 0
    return CheckResult(
        target=clean(seen.transcript.url),
        exit_code=2 if error else exit_code,
        error=clean(error) if error else None,
        depth=seen.transcript.depth.value,
        authenticated=authenticated,
        blockers=list(verdict.blockers),
        upgrade=upgrade_advice(seen, traits) if verdict.readiness is Readiness.NOT_READY else None,
        must_passed=musts.count(Outcome.PASS),
        must_failures=musts.count(Outcome.FAIL),
        findings=findings,
        clients=clients,
        withheld=dict(seen.transcript.withheld),
        exchanges=[shown_exchange(exchange, scrubber) for exchange in seen.transcript.exchanges],
        **{name: facts[name] for name in _SERVER_FACTS if name in facts},
    )


def _findings(
    seen: Observation, verdict: Verdict, selected: Mapping[str, Rule], policy: Policy, scrubber: Scrubber
) -> Iterator[CheckFinding]:
    for finding in verdict.findings:
        if rule := selected.get(finding.rule):
            yield CheckFinding(
                rule=rule.id,
                level=finding.level.value,
                outcome=finding.outcome.value,
                count=finding.occurrences,
                message=scrubber.clean(finding.message) if finding.message else finding.message,
                exchange=finding.exchange,
                fails_run=policy.fails_run(finding),
                meaning=rule.meaning,
                fix=rule.fix,
                spec_url=rule.url_for(seen.revision) or None,
            )


def _clients(seen: Observation, policy: Policy, scrubber: Scrubber) -> Iterator[CheckClient]:
    for id_, (outcome, obstacle, tools_lost, _) in judge_clients(seen).items():
        client = CLIENTS[id_]
        fails_run = id_ in policy.clients and outcome is not ClientOutcome.WORKS
        shown = CheckClient(
            client=id_,
            title=client.title,
            version=client.version,
            kind=client.kind,
            basis=client.basis,
            source=client.source,
            outcome=outcome.value,
            tools_lost=tools_lost,
            fails_run=fails_run,
        )
        if obstacle:
            shown = replace(
                shown,
                source=obstacle.source or client.source,
                cause=obstacle.cause.id,
                meaning=obstacle.cause.meaning,
                message=scrubber.clean(obstacle.detail) or None,
                fix=obstacle.cause.fix,
                exchange=seen.places.get(id(obstacle.exchange)),
            )
        yield shown


def _reason_for_no_verdict(seen: Observation, findings: list[CheckFinding], failed: bool) -> str | None:
    """Why the check can neither pass nor fail, or None if it can."""
    if not seen.is_open:
        return _why_not_open(seen)
    if not seen.is_ahead and not any(finding.outcome in (Outcome.PASS, Outcome.FAIL) for finding in findings):
        return "no selected rule could be decided on this server"
    crashed = next((finding for finding in findings if finding.outcome == Outcome.ERROR), None)
    if crashed and not failed:
        return f"the rule {crashed.rule} crashed: {crashed.message}"
    return None


def _why_not_open(seen: Observation) -> str:
    """Why the server could not be checked, with any detail and what to try."""
    message = f"the server {REASONS[seen.reason].meaning}"
    details = [each.detail for each in seen.transcript.exchanges if each.fault == seen.reason and each.detail]
    if details:
        message += f" ({details[-1]})"
    elif seen.answerer.signature:
        message += f" ({seen.answerer.signature.name})"
    if seen.reason in _ADVICE:
        message += f"; {_ADVICE[seen.reason]}"
    return message


def shown_exchange(exchange: Exchange, scrubber: Scrubber) -> dict[str, Any]:
    """An exchange as it is shown to the user, without secrets and with long bodies cut."""

    def body_lines(raw: bytes) -> list[str]:
        text = scrubber.text(raw.decode(errors="replace"))  # before it is cut, or half a secret would stay
        if len(text) > MAX_SHOWN_BODY:
            text = text[:MAX_SHOWN_BODY] + " ..."
        return [line for line in text.split("\n") if line.strip()]

    sent = [f"{name}: {value}" for name, value in exchange.sent_headers.items()]
    if exchange.sent:
        sent.append(json.dumps(exchange.sent))
    received = [f"{name}: {value}" for name, value in exchange.headers.items()]
    received += [line for raw in (exchange.body, *exchange.relayed) for line in body_lines(raw)]
    wire = [f"> {line}" for line in sent] + [f"< {line.rstrip()}" for line in received]
    return {
        "probe": exchange.probe,
        "request": scrubber.clean(f"{exchange.verb} {exchange.method or exchange.url}".strip()),
        "status": exchange.status,
        "reply": exchange.summary,
        "elapsed_ms": exchange.elapsed_ms,
        "wire": [scrubber.clean(line) for line in wire],
    }
