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
_SERVER_FACTS = ("access", "access_reason", "transport", "era", "protocol_version", "readiness", "sdk_family")
_MORE_FACTS = ("server_name", "server_version", "tool_count", "framework", "platform", "edge")


@dataclass(frozen=True)
class Policy:
    strict: bool = False
    require_ready: bool = False
    clients: tuple[str, ...] = ()  # the ids of those that must work

    def objects_to(self, finding: Finding) -> bool:
        if finding.outcome is not Outcome.FAIL:
            return self.strict and finding.outcome is Outcome.INCONCLUSIVE
        was_asked_for = finding.rule.startswith("client.")  # with --trigger
        return finding.level is Level.MUST or (self.strict and (finding.level is Level.SHOULD or was_asked_for))


@dataclass(frozen=True)
class CheckFinding:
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


def result_of(
    seen: Observation,
    verdict: Verdict,
    selected: Mapping[str, Rule],
    policy: Policy,
    scrubber: Scrubber,
    authenticated: bool,
) -> CheckResult:
    clean = scrubber.clean
    findings = [
        CheckFinding(
            rule.id, each.level.value, each.outcome.value, each.occurrences, each.message and clean(each.message),
            each.exchange, policy.objects_to(each), rule.meaning, rule.fix, rule.url_for(seen.revision) or None,
        )
        for each in verdict.findings
        if (rule := selected.get(each.rule))
    ]  # fmt: skip
    musts = [finding.outcome for finding in findings if finding.level == Level.MUST]
    clients = list(_clients(seen, policy, scrubber))
    failed = any(finding.fails_run for finding in findings) or any(client.fails_run for client in clients)
    failed |= policy.require_ready and verdict.readiness is not Readiness.READY
    error = _reason_for_no_verdict(seen, findings, failed)
    if not (error or failed) and seen.is_open:
        error = why_unfinished(seen, verdict, selected)
    traits = traits_of(seen)
    facts = describe(seen, verdict, clean, traits)
    return CheckResult(
        target=clean(seen.transcript.url),
        exit_code=2 if error else int(failed),
        error=error and clean(error),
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
        **{name: facts[name] for name in (*_SERVER_FACTS, *_MORE_FACTS) if name in facts},
    )


def _clients(seen: Observation, policy: Policy, scrubber: Scrubber) -> Iterator[CheckClient]:
    for id_, (outcome, obstacle, tools_lost, _) in judge_clients(seen).items():
        client, fails_run = CLIENTS[id_], id_ in policy.clients and outcome is not ClientOutcome.WORKS
        about = (id_, client.title, client.version, client.kind, client.basis, client.source)
        shown = CheckClient(*about, outcome.value, tools_lost, fails_run)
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
    if not seen.is_open:
        detail = next(
            (e.detail for e in reversed(seen.transcript.exchanges) if e.fault == seen.reason and e.detail), ""
        )
        detail = detail or (seen.answerer.signature.name if seen.answerer.signature else "")
        mends = {"http_401": "give it --token or --header", "tls": "see --ca-file and --insecure"}
        mends |= {"address_refused": "see --allow-network", "timeout": "try a longer --timeout"}
        mends |= ADVICE
        mend = f"; {mends[seen.reason]}" if seen.reason in mends else ""
        return f"the server {REASONS[seen.reason][1]}" + (f" ({detail})" if detail else "") + mend
    if not seen.is_ahead and not any(finding.outcome in (Outcome.PASS, Outcome.FAIL) for finding in findings):
        return "no selected rule could be decided on this server"
    crashed = next((finding for finding in findings if finding.outcome == Outcome.ERROR), None)
    return f"the rule {crashed.rule} crashed: {crashed.message}" if crashed and not failed else None


def shown_exchange(exchange: Exchange, scrubber: Scrubber) -> dict[str, Any]:
    def text(raw: bytes) -> list[str]:
        whole = scrubber.text(raw.decode(errors="replace"))  # before it is cut, or half a secret would stay
        cut = whole[:MAX_SHOWN_BODY] + (" ..." if len(whole) > MAX_SHOWN_BODY else "")
        return [line for line in cut.split("\n") if line.strip()]

    sent = [f"{name}: {value}" for name, value in exchange.sent_headers.items()]
    sent += [json.dumps(exchange.sent)] if exchange.sent else []
    received = [f"{name}: {value}" for name, value in exchange.headers.items()]
    received += [line for raw in (exchange.body, *exchange.relayed) for line in text(raw)]
    wire = [f"> {line}" for line in sent] + [f"< {line.rstrip()}" for line in received]
    return {
        "probe": exchange.probe,
        "request": scrubber.clean(f"{exchange.verb} {exchange.method or exchange.url}".strip()),
        "status": exchange.status,
        "reply": exchange.summary,
        "elapsed_ms": exchange.elapsed_ms,
        "wire": [scrubber.clean(line) for line in wire],
    }
