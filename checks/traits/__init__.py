"""What an endpoint is built and hosted on. No name is ever a server's own text.

An SDK is recognised by the wording of its errors. Weaker hints, such as the order of keys, count only when no other SDK
shows its wording. A platform or an edge network is recognised by its headers or its default domain, or failing that by
a CNAME.

Nothing is named when the signs are missing or disagree, because a wrong name is worse than none.
"""

from collections.abc import Iterable

from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.traits.clues import Clues
from checks.traits.compiled import COMPILED
from checks.traits.hosting import HOSTING
from checks.traits.javascript import JAVASCRIPT
from checks.traits.python import PYTHON
from checks.traits.trait import Kind, Trait, TraitDefinition

__all__ = ["DEFINITIONS", "LABELS", "SDK_PRODUCTS", "Kind", "Trait", "one_name_per_kind", "traits_of", "upgrade_advice"]

DEFINITIONS = {each.name: each for each in (*PYTHON, *JAVASCRIPT, *COMPILED, *HOSTING)}
LABELS = {name: each.label for name, each in DEFINITIONS.items()}
SDK_PRODUCTS = {name: each.product or each.label for name, each in DEFINITIONS.items() if each.kind is Kind.SDK}
_OF_KIND = {kind: [each for each in DEFINITIONS.values() if each.kind is kind] for kind in Kind}
_HOSTING_KINDS = (Kind.PLATFORM, Kind.EDGE)


def traits_of(seen: Observation) -> list[Trait]:
    """Every trait that shows, once each, even where two of a kind disagree."""
    clues = Clues(seen)
    traits: list[Trait] = []
    kinds = tuple(Kind) if seen.is_open else _HOSTING_KINDS
    for kind in kinds:
        found = {trait.name for trait in traits}
        candidates = [each for each in _OF_KIND[kind] if _is_possible(each, clues, found)]
        for name, exchange in _evidence(candidates, clues).items():
            traits.append(Trait(kind.value, name, exchange))
    return traits


def _is_possible(definition: TraitDefinition, clues: Clues, found: set[str]) -> bool:
    """Whether a trait is worth looking for: one of its cues shows, and so does an SDK that it needs."""
    if definition.cues and definition.cues.isdisjoint(clues.cues):
        return False
    return not definition.needs or not found.isdisjoint(definition.needs)


def _evidence(candidates: list[TraitDefinition], clues: Clues) -> dict[str, Exchange | None]:
    """The first exchange that shows each candidate. A hint counts only if it outranks every trait that has a sign."""
    by_sign = {}
    for each in candidates:
        for exchange in each.sign(clues):
            by_sign[each.name] = exchange
            break
    by_hint = {}
    for each in candidates:
        if each.name not in by_sign and by_sign.keys() <= set(each.outranks):
            for exchange in each.hint(clues):
                by_hint[each.name] = exchange
                break
    return by_sign | by_hint


def one_name_per_kind(traits: Iterable[Trait]) -> dict[str, str]:
    """The one name of each kind. A kind whose signs are missing or disagree is left out."""
    found = [DEFINITIONS[trait.name] for trait in traits]
    outranked = {name for each in found for name in each.outranks}
    remaining = [each for each in found if each.name not in outranked]
    kinds = [each.kind for each in remaining]
    return {each.kind.value: each.name for each in remaining if kinds.count(each.kind) == 1}


def upgrade_advice(seen: Observation, traits: Iterable[Trait]) -> str | None:
    """What would make a server ready, for the caller to show if it is not. A framework decides for its SDK."""
    names = one_name_per_kind(traits)
    needs_upgrade = not seen.is_modern and seen.discover is None
    for kind in (Kind.FRAMEWORK, Kind.SDK):
        if kind in names and (advice := DEFINITIONS[names[kind]].advice(needs_upgrade=needs_upgrade)):
            return advice
    return None
