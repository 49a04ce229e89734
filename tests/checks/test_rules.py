"""Each flaw of the demo server fails its rule, and exactly the rules that follow from it."""

from contextlib import aclosing
from dataclasses import replace

import pytest
import trio

from checks.judging.catalogue import CATALOGUE
from checks.judging.grade import grade
from checks.judging.rule import MUST
from checks.judging.rule import rule as define_rule
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Transcript
from checks.plan.probes import ANY, PROBES
from checks.plan.scope import Trigger
from mcp_rollcall.demo.flaws import FLAWS, flawed_server
from mcp_rollcall.demo.wall import DEMO_TOKEN
from scanner.check.run import Check, run_check
from tests.support.handlers import stdio_command
from tests.support.scanning import check, outcomes

EVERYTHING = {"call_tools": "all", "triggers": [Trigger("sampling", "summarise"), Trigger("elicitation", "confirm")]}
NOT_READY = {"discover.implemented", "modern.served"}
BASELINE = {"legacy": NOT_READY, "stateful": NOT_READY, "stdio": NOT_READY, "sse": NOT_READY | {"deprecated.http-sse"}}
# What else a flaw breaks by its nature.
CONSEQUENCES = {
    "origin.validated": {"origin.sensible"},
    "auth.challenge": {"auth.scope-hint"},
    "modern.served": {"list.declared-works", "resources.not-found", "prompts.unknown", "rpc.standard-codes"}
    | {"client.sampling", "client.elicitation"},
    "http.unknown-method-404": {"http.removed-methods-404"},
    "rpc.bad-request-errors": {"rpc.standard-codes"},
    "rpc.reserved-codes": {"resources.not-found"},
    "rpc.legacy-codes": {"resources.not-found"},
    "rpc.own-codes": {"resources.not-found"},
    "header.name-validated": {"header.invalid-characters"},
    "logging.invalid-level": {"deprecated.logging"},
    "stdio-hang": {"rpc.bad-request-errors"},
    "stdio-crash": {"rpc.bad-request-errors", "health.survives"},
}
RULES = {rule.id: rule for rule in CATALOGUE}


def checked(kind, *flaws, **options):
    if kind == "stdio":
        return run_check(Check(stdio_command("legacy", *flaws), timeout=3, **options))
    return check(flawed_server(kind, flaws), **options)


def marks_of(flaw):
    is_slow = FLAWS[flaw].server_kind == "stdio" or flaw.startswith("health.")
    return [pytest.mark.slow] if is_slow else []


@pytest.mark.parametrize("flaw", [pytest.param(flaw, marks=marks_of(flaw)) for flaw in FLAWS])
def test_flaw_fails_exactly_its_rules(flaw):
    kind = FLAWS[flaw].server_kind
    result = checked(kind, flaw, **EVERYTHING)
    expected = ({flaw} & RULES.keys()) | CONSEQUENCES.get(flaw, set())
    if flaw not in ("sse.endpoint-event", "stdio.stale-cancel"):  # one cannot be reached at all, the other is modern
        expected |= BASELINE.get(kind, set())
    assert outcomes(result) == expected, "narrow the flaw or the rule, or list the other rule in CONSEQUENCES"
    assert not outcomes(result, "error")
    assert all(f.message and f.exchange is not None for f in result.findings if f.outcome == "fail")


# These flaws show only to a probe of full depth, although a census feeds their rules in other ways.
FULL_ONLY = {"meta.client-capabilities", "legacy.version-negotiation", "legacy.get-stream", "legacy.not-found-code"}
FULL_ONLY |= {"http.notification-202", "health.responsive"}


@pytest.mark.slow
@pytest.mark.parametrize("flaw", [r.id for r in CATALOGUE if r.depth is not Depth.FULL and r.id not in FULL_ONLY])
def test_a_check_at_census_depth_finds_the_flaw_too(flaw):
    assert flaw in outcomes(checked(FLAWS[flaw].server_kind, flaw, depth=Depth.CENSUS))


@pytest.mark.parametrize("kind", ["modern", "dual", "legacy", "stateful", "sse", "stdio", "wall"])
def test_flawless_server_breaks_nothing(kind):
    result = checked(kind, token=DEMO_TOKEN if kind == "wall" else None, **EVERYTHING)
    assert outcomes(result) == BASELINE.get(kind, set())
    assert outcomes(result, level="readiness") == outcomes(result)
    assert not outcomes(result, "inconclusive") | outcomes(result, "error") | outcomes(result, "not_probed")
    assert result.exit_code == 0


@pytest.mark.parametrize("era", ["modern", "dual"])
def test_modern_stdio_server_is_ready(era):
    result = run_check(Check(stdio_command(era), **EVERYTHING))
    assert (result.era, result.readiness, result.transport, outcomes(result)) == (era, "ready", "stdio", set())
    assert {"client.sampling", "client.elicitation", "listen.acknowledged"} <= outcomes(result, "pass")


def test_the_demo_answers_a_call_although_the_stream_before_it_ends_late():
    inner = flawed_server("legacy")

    async def ending_late(stream):
        async with aclosing(stream):
            yield await anext(stream)
            with trio.CancelScope(shield=True):
                await trio.sleep(0.1)

    def handle(request):
        response = inner(request)
        return replace(response, stream=ending_late(response.stream), delay=0.3) if response.stream else response

    assert outcomes(check(handle, only=["client"], **EVERYTHING), "pass") == {"client.sampling", "client.elicitation"}


def test_every_probe_but_the_named_exceptions_is_sent_and_read_by_a_rule():
    servers = [
        ("modern", "logging.invalid-level", "session.ignored", "list.served-is-declared"),
        ("modern",),
        ("stateful",),
        ("stdio",),
    ]
    results = [checked(*each, **EVERYTHING) for each in servers] + [checked("wall", token=DEMO_TOKEN)]
    tools_only = flawed_server("legacy")
    tools_only.methods.offers = ("tools",)
    sent = {exchange["probe"] for result in [*results, check(tools_only)] for exchange in result.exchanges}
    read = {probe for rule in CATALOGUE for probe in rule.probes}
    assert sent == PROBES.keys() - {"modern-list", "recheck"}  # which only a server in trouble gets
    assert read - {ANY} == PROBES.keys() - {"delete", "recheck"}  # which are sent out of courtesy


def test_levels_follow_the_revision():
    invalid = flawed_server("legacy", ["tools.schemas-valid", "origin.status-403"])
    invalid.methods.version = "2025-03-26"
    levels = {finding.rule: finding.level for finding in check(invalid).findings}
    assert levels["tools.schemas-valid"] == "practice"
    assert levels["discover.implemented"] == "readiness"
    assert not levels.keys() & {"origin.status-403", "legacy.version-header", "cache.ttl"}


def test_oauth_rules_are_violations_only_once_the_revision_is_known():
    behind_the_wall = checked("wall", "auth.pkce")
    inside = checked("wall", "auth.pkce", token=DEMO_TOKEN)
    assert (outcomes(behind_the_wall, level="readiness"), behind_the_wall.exit_code) == ({"auth.pkce"}, 2)
    assert (outcomes(inside, level="must"), inside.exit_code) == ({"auth.pkce"}, 1)


def test_every_rule_has_its_own_id_a_meaning_a_fix_and_a_link():
    assert len(RULES) == len(CATALOGUE)
    for rule in CATALOGUE:
        assert rule.meaning.endswith(".") and rule.fix.endswith(".")
        assert rule.url.startswith("https://modelcontextprotocol.io/specification/") or rule.id == "health.responsive"


def test_a_bug_in_a_rule_costs_that_finding_alone():
    crashes = define_rule("acme.crashes", MUST, fix="", unclaimed=MUST)(lambda seen: 1 / 0)
    works = define_rule("acme.works", MUST, fix="", unclaimed=MUST)(lambda seen: [])
    verdict = grade(Observation(Transcript("http://a.net/", Depth.CENSUS)), [crashes, works])
    assert [finding.outcome for finding in verdict.findings] == ["error", "pass"]
