"""What a visit may send, and which probes a server is spared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from checks.access import openings
from checks.observation.transcript import Depth, Exchange, Transcript, Transport
from checks.parse.jsontext import Json
from checks.plan.fragile import FRAGILE
from checks.plan.probes import PROBES, Probe


@dataclass(frozen=True)
class Trigger:
    """A tool that its owner says will ask the client for something."""

    kind: str  # sampling or elicitation
    tool: str
    arguments: Json = field(default_factory=dict)
    answer: Any = None  # the text to sample, or the form's content


@dataclass(frozen=True)
class Scope:
    """What a visit may do. Everything after `allow_risky_probes` takes effect at full depth only."""

    depth: Depth = Depth.CENSUS
    via: Transport = Transport.STREAMABLE_HTTP
    earlier_reason: str | None = None  # of a first attempt; a later one leaves early if nothing has changed
    halted: Mapping[str, str] = field(default_factory=dict)  # probes that servers have failed after, each with why
    watches_delete: bool = False  # one more request shows whether the server outlived DELETE
    allow_risky_probes: bool = False  # the server's owner wants even those that can crash it
    has_credentials: bool = False
    own_origin: str | None = None
    call_tools: str = "none"  # none, safe or all
    max_tools: int = 20
    triggers: tuple[Trigger, ...] = ()
    own_probes: tuple[Probe, ...] = ()
    omitted: frozenset[str] = frozenset()  # probes that no selected rule reads

    def withheld(self, exchanges: Sequence[Exchange]) -> dict[str, str]:
        """The probes that must not be sent to the server that gave these replies, each with why."""
        if self.allow_risky_probes:
            return {}
        reasons = dict(self.halted)
        if "discover" in reasons and any(map(openings.looks_modern, exchanges)):
            del reasons["discover"]  # to a modern server, it is an ordinary request
        for stack in FRAGILE:
            if stack.sign(exchanges):
                untried = [probe.name for probe in self.own_probes]
                reasons |= dict.fromkeys(sorted([*stack.rules_out, *untried]), f"it can crash {stack.name}")
        return reasons

    def transcript(self, url: str, exchanges: Sequence[Exchange]) -> Transcript:
        """The record of a finished visit, with the probes that were due at this depth and were withheld."""
        sent = {exchange.probe for exchange in exchanges}
        depths = list(Depth)
        deeper = depths[depths.index(self.depth) + 1 :]
        withheld = {
            probe: why
            for probe, why in self.withheld(exchanges).items()
            if probe not in sent and not (probe in PROBES and PROBES[probe].depth in deeper)
        }
        return Transcript(url, self.depth, tuple(exchanges), withheld=withheld)
