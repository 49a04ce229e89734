"""Choose the version of a release. Different contents never share a version, and one content keeps its own."""

import re
from collections.abc import Collection
from itertools import count


def next_version(day: str, wanted: str | None, replaces: str | None, taken: Collection[str]) -> str:
    """The wanted version, or else the newest scan's date. If that has been used, it gets `-r2`, `-r3` and so on."""
    name = wanted or _as_version(day)
    last_name, last_number = split_version(replaces or "")
    numbers = count(last_number + 1 if last_name == name else 1)
    versions = (name if number == 1 else f"{name}-r{number}" for number in numbers)
    return next(version for version in versions if version not in taken and version != replaces)


def interim_version(day: str, content_hash: str) -> str:
    """The version of a dataset between two releases. No list of these is kept, so a hash tells them apart."""
    return f"{_as_version(day)}-interim-{content_hash[:8]}"


def split_version(version: str) -> tuple[str, int]:
    """A version's name and its number: `2026.9.1` and 2 for `2026.9.1-r2`."""
    if numbered := re.fullmatch(r"(.+)-r(\d+)", version):
        return numbered[1], int(numbered[2])
    return version, 1


def _as_version(day: str) -> str:
    return ".".join(str(int(part)) for part in day.split("-"))
