"""What a rule is, and the decorator that makes one."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Exchange, Transport
from checks.plan.probes import ANY, PROBES, Probe
from checks.protocol.clauses import clause_url
from checks.protocol.revisions import HEADLINE, NEWEST, R2024_11, R2025_03, REVISIONS


class Level(StrEnum):
    """How strongly a rule is demanded.

    - `must`: required by the specification's text, its schema or an RFC that it builds on.
    - `should`: recommended there.
    - `practice`: good practice that the specification does not demand.
    - `readiness`: a 2026-07-28 rule on a server that does not claim that revision. Failing it is no violation.
    """

    MUST = "must"
    SHOULD = "should"
    PRACTICE = "practice"
    READINESS = "readiness"


MUST = Level.MUST
SHOULD = Level.SHOULD
PRACTICE = Level.PRACTICE
READINESS = Level.READINESS

STREAMABLE = (Transport.STREAMABLE_HTTP,)
HTTP = (Transport.STREAMABLE_HTTP, Transport.HTTP_SSE)


@dataclass(frozen=True)
class Problem:
    """A breach, with the exchange that shows it. One is enough to fail the rule."""

    exchange: Exchange | None
    message: str


@dataclass(frozen=True)
class Doubt:
    """A reason why the rule cannot be said to pass. It is inconclusive unless there is also a Problem."""

    exchange: Exchange | None
    message: str


Notes = Iterable[Problem | Doubt]
Test = Callable[[Observation], Notes]
Condition = Callable[[Observation], object]


@dataclass(frozen=True)
class Rule:
    """A requirement on a server: when it applies, at which level, and the function that tests it."""

    id: str
    level: Level
    meaning: str
    fix: str
    url: str
    since: str
    until: str | None  # None while it is in force
    levels: Mapping[str, Level]  # by revision; one that is missing is out of scope
    unclaimed: Level | None  # the level for a server whose revision is not known
    transports: Collection[Transport] | None
    probes: tuple[str, ...]
    own_probes: tuple[Probe, ...]
    depth: Depth  # the shallowest that can feed it
    when: Condition | None
    test: Test
    public: bool  # whether an export may hold its findings
    clause: str = ""

    @property
    def group(self) -> str:
        return self.id.partition(".")[0]

    def level_for(self, revision: str | None) -> Level | None:
        """The level for a server of that revision, or None if the rule is out of scope for it."""
        return self.levels.get(self._governing(revision)) if revision else self.unclaimed

    def url_for(self, revision: str | None) -> str:
        """The clause in the text that a server of that revision is judged by, or is asked to be ready for."""
        level = self.level_for(revision)
        if level is Level.READINESS:
            return clause_url(self.clause, max(HEADLINE, self.since))
        return clause_url(self.clause, self._governing(revision)) if revision and level else self.url

    def _governing(self, revision: str) -> str:
        """The revision whose text applies.

        A server on Streamable HTTP owes its rules, whatever version it agreed on.
        """
        return max(revision, R2025_03) if self.transports == STREAMABLE else revision


def rule(
    id: str,
    level: Level,
    *,
    fix: str,
    spec: str = "",
    since: str = R2024_11,
    until: str | None = None,
    earlier: Level | None = None,
    unclaimed: Level | None = None,
    transports: Collection[Transport] | None = None,
    probes: Sequence[str | Probe] = (ANY,),
    when: Condition | None = None,
    public: bool = False,
) -> Callable[[Test], Rule]:
    """Make a rule of a function of an `Observation`. The function's docstring is the rule's meaning.

    It yields a `Problem` for each breach, or a `Doubt` if it cannot tell. If it yields nothing, the rule passes.

    - `id` is `group.name`, in lower case, and `level` is `MUST`, `SHOULD` or `PRACTICE`.
    - `fix` says what to change, and `spec` may be a URL.
    - `since` and `until` are the revisions that it covers, such as `"2026-07-28"`. Without `until`, it also covers
      those to come.
    - `when` is a function of the observation. If it is false, the rule does not apply.
    - `probes` has the names of the built-in probes that it reads, and any `Probe` of your own.

    The other arguments are for built-in rules. `earlier` is the level before `since`, and `unclaimed` that on an
    endpoint of no known revision. `transports` narrows the rule to those, and `public` lets an export have its
    findings.
    """
    if not re.fullmatch(r"[a-z0-9-]+\.[a-z0-9.-]+", id):
        raise ValueError(f"a rule id looks like group.short-name, not {id!r}")
    if since not in REVISIONS or (until or NEWEST) not in REVISIONS:
        raise ValueError(f"{id}: since and until must be among {', '.join(REVISIONS)}")
    own = tuple(probe for probe in probes if isinstance(probe, Probe))
    names = tuple(probe.name if isinstance(probe, Probe) else probe for probe in probes)
    if unknown := [name for name in probes if isinstance(name, str) and name != ANY and name not in PROBES]:
        raise ValueError(f"{id}: there is no probe named {unknown[0]!r}")
    last = until or NEWEST
    levels = {}
    for revision in REVISIONS:
        if revision < since and earlier:
            levels[revision] = earlier
        elif since <= revision <= last:
            levels[revision] = Level(level)

    def make(test: Test) -> Rule:
        return Rule(
            id=id,
            level=Level(level),
            meaning=" ".join((test.__doc__ or id).split()),
            fix=fix,
            url=clause_url(spec, NEWEST if level is READINESS else last),
            since=since,
            until=until,
            levels=levels,
            unclaimed=unclaimed,
            transports=transports,
            probes=names,
            own_probes=own,
            depth=_shallowest_depth(names),
            when=when,
            test=test,
            public=public,
            clause=spec,
        )

    return make


def _shallowest_depth(probes: Sequence[str]) -> Depth:
    """The shallowest depth that sends one of these probes. A rule's own probe is sent only at full depth."""
    if not probes or ANY in probes:
        return Depth.QUICK
    depths = {PROBES[name].depth if name in PROBES else Depth.FULL for name in probes}
    return next(depth for depth in Depth if depth in depths)


def rules_in(namespace: Mapping[str, object]) -> list[Rule]:
    return [value for value in namespace.values() if isinstance(value, Rule)]
