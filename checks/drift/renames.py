"""Which of the things that are gone came back under another name."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Thing = TypeVar("Thing")
Likeness = Callable[[str, Thing], Hashable]  # from a name and its thing: equal for two that are alike, or None


def renames(
    gone: Mapping[str, Thing], new: Mapping[str, Thing], likenesses: Iterable[Likeness[Thing]]
) -> dict[str, str]:
    """The new name for each old one. Each likeness in turn pairs those that it finds alike and like no other."""
    found: dict[str, str] = {}
    for likeness in likenesses:
        if len(found) in (len(gone), len(new)):
            break
        were, are = _grouped(gone, likeness, set(found)), _grouped(new, likeness, set(found.values()))
        for key, names in were.items():
            if key is not None and len(names) == len(are[key]) == 1:
                found[names[0]] = are[key][0]
    return found


def letters_of(name: str, _: object) -> Hashable:
    """The likeness of `page_size` and `pageSize`."""
    return re.sub(r"[-_. ]", "", name).lower()


def _grouped(things: Mapping[str, Thing], likeness: Likeness[Thing], paired: set[str]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for name, thing in things.items():
        if name not in paired:
            groups[likeness(name, thing)].append(name)
    return groups
