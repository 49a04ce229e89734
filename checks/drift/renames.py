"""Which removed items came back under another name."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TypeVar

Item = TypeVar("Item")
MatchKey = Callable[[str, Item], Hashable]  # from a name and its item: equal for two that match, or None


def find_renames(
    gone: Mapping[str, Item], new: Mapping[str, Item], match_keys: Iterable[MatchKey[Item]]
) -> dict[str, str]:
    """The new name for each old one. Each key in turn pairs a removed and a new item that alone share its value."""
    found: dict[str, str] = {}
    for match_key in match_keys:
        if len(found) in (len(gone), len(new)):
            break
        were = _grouped(gone, match_key, set(found))
        are = _grouped(new, match_key, set(found.values()))
        for key, names in were.items():
            if key is not None and len(names) == len(are[key]) == 1:
                found[names[0]] = are[key][0]
    return found


def letters_of(name: str, _: object) -> Hashable:
    """A key under which `page_size` and `pageSize` match."""
    return re.sub(r"[-_. ]", "", name).lower()


def _grouped(items: Mapping[str, Item], match_key: MatchKey[Item], paired: set[str]) -> dict[Hashable, list[str]]:
    groups = defaultdict(list)
    for name, item in items.items():
        if name not in paired:
            groups[match_key(name, item)].append(name)
    return groups
