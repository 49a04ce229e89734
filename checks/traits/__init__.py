"""What an endpoint is built and hosted on. A wrong name is worse than none, and no name is a server's text."""

from collections.abc import Iterable

from checks.observation.observe import Observation
from checks.observation.transcript import Exchange
from checks.traits.clues import Clues
from checks.traits.compiled import COMPILED
from checks.traits.hosting import HOSTING
from checks.traits.javascript import JAVASCRIPT
from checks.traits.python import PYTHON
from checks.traits.trait import Definition, Kind, Trait

__all__ = ["DEFINITIONS", "LABELS", "Kind", "Trait", "named", "traits_of", "upgrade_advice"]

DEFINITIONS = {each.name: each for each in (*PYTHON, *JAVASCRIPT, *COMPILED, *HOSTING)}
LABELS = {name: each.label for name, each in DEFINITIONS.items()}
_OF_KIND = {kind: [each for each in DEFINITIONS.values() if each.kind is kind] for kind in Kind}
_OF_HOSTING = (Kind.PLATFORM, Kind.EDGE)


def traits_of(seen: Observation) -> list[Trait]:
    """Every trait that shows, once each, even where two of a kind disagree."""
    clues, traits = Clues(seen), list[Trait]()
    cues = clues.cues
    for kind in _OF_KIND if seen.is_open else _OF_HOSTING:
        names = {trait.name for trait in traits}
        possible = [
            each
            for each in _OF_KIND[kind]
            if not (each.cues and each.cues.isdisjoint(cues)) and not (each.needs and names.isdisjoint(each.needs))
        ]
        for name, exchange in _evidence(possible, clues).items():
            traits.append(Trait(kind.value, name, exchange))
    return traits


def _evidence(rivals: list[Definition], clues: Clues) -> dict[str, Exchange | None]:
    """The first exchange that shows each."""
    signed, hinted = {}, {}
    for each in rivals:
        for exchange in each.sign(clues):
            signed[each.name] = exchange
            break
    for each in rivals:
        if not signed or (each.name not in signed and signed.keys() <= set(each.outranks)):
            for exchange in each.hint(clues):
                hinted[each.name] = exchange
                break
    return signed | hinted


def named(traits: Iterable[Trait]) -> dict[str, str]:
    """The one name of each kind. A kind whose signs are missing or disagree is left out."""
    if not (found := [DEFINITIONS[trait.name] for trait in traits]):
        return {}
    outranked = {name for each in found for name in each.outranks}
    standing = [each for each in found if each.name not in outranked]
    kinds = [each.kind for each in standing]
    return {each.kind.value: each.name for each in standing if kinds.count(each.kind) == 1}


def upgrade_advice(seen: Observation, traits: Iterable[Trait]) -> str | None:
    """What would make a server ready, for the caller to show if it is not. A framework decides for its SDK."""
    names, is_recent = named(traits), seen.is_modern or seen.discover is not None
    for each in (DEFINITIONS[names[kind]] for kind in (Kind.FRAMEWORK, Kind.SDK) if kind in names):
        if steps := [step for step in (None if is_recent else each.upgrade, each.setting) if step]:
            return " ".join(steps)
    return None
