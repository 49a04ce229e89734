"""Take those who asked to be forgotten out of what is kept: by `forget` from past scans, and by each later scan."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from checks.parse.jsontext import Json
from checks.parse.url import parse_url
from checks.plan.probes import METADATA_PROBES
from scanner.formats.listings import Entry, ListedRemote
from scanner.formats.visits import Visit, from_record, to_record
from scanner.optout.exclusions import FORGET, as_exclusions
from scanner.optout.selector import Selector, SelectorKind
from scanner.sources.entries import UnknownShape, read_remote
from scanner.sources.target_files import URL_COLUMNS, entries_in, is_page
from scanner.sources.text_files import read_rows

STAND_IN = "forgotten.invalid"
# A name may follow an escape in JSON or in a URL. It ends where no longer name goes on.
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[0-9a-f]{2})|(?<=\\u[0-9a-f]{4}))"
_END = r"(?![\w-]|\.\w)"
_SLASH = r"(?:\\*/|%2f)"
_LISTS_OF_REMOTES = ("remotes", "urls", "endpoints", "targets")


def _pattern(selector: Selector) -> str | None:
    """A regular expression for the text that names what the selector covers. Ids and networks have none."""
    name = re.escape(selector.value).replace("/", _SLASH)
    if selector.kind in (SelectorKind.ID, SelectorKind.NETWORK):
        return None
    if selector.kind is SelectorKind.PATH:  # on any port
        name = name.replace(_SLASH, rf"(?::\d+)?{_SLASH}", 1)
    if selector.kind in (SelectorKind.DOMAIN, SelectorKind.NAMESPACE):
        return _START + name + _END
    whole = rf"(?<!\.){_START}{name}{_END}"  # not under a subdomain
    if selector.kind is SelectorKind.URL:  # a port or a longer path makes another endpoint
        scheme = "" if "/" in selector.value else "(?:(?<=/)|(?<=%2f))"  # without it, this would be the whole host
        return rf"""{scheme}{whole}(?![~+@]|(?:{_SLASH}|:)[^\s"'?#\\])"""
    if selector.kind is SelectorKind.HOST:
        return whole
    return whole + "(?![~+@])"


class Redactor:
    """Removes from a record whoever the `forget:` lines name. It is false if there are none."""

    def __init__(self, exclusions: Iterable[str]) -> None:
        self._covered = as_exclusions(line for line in exclusions if line.startswith(FORGET))
        longest_first = sorted(self._covered.selectors, key=lambda each: (-len(each.value), each.kind.value))
        patterns = {each: pattern for each in longest_first if (pattern := _pattern(each))}
        # A text without any of these cannot match, which is quicker to find out.
        self._starts = {each.value.partition("/")[0] for each in patterns}
        self._names = re.compile("|".join(patterns.values()) or "(?!)", re.I)

    def __bool__(self) -> bool:
        return bool(self._covered.selectors)

    def mentions(self, text: str) -> bool:
        """Whether a text names one of the forgotten."""
        plain = text.lower()
        return any(start in plain for start in self._starts) and self._names.search(text) is not None

    def covers_url(self, text: str) -> bool:
        if url := parse_url(text):
            return self._covered.covers_url(url) or self.mentions(str(url))
        return self.mentions(text)

    def covers(self, entry: Entry) -> bool:
        """Whether an entry is theirs: by its name, or because all of its remotes are."""
        is_theirs = bool(entry.remotes) and all(self.covers_url(remote.url) for remote in entry.remotes)
        return is_theirs or self._covered.covers_entry(entry.name)

    def text(self, value: Any) -> Any:
        """A copy of any JSON value in which each forgotten name, in keys too, is replaced by STAND_IN."""
        if isinstance(value, str):
            return self._names.sub(STAND_IN, value)
        if isinstance(value, dict):
            return {self.text(key): self.text(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.text(item) for item in value]
        return value

    def page(self, page: Any) -> Any:
        """A registry's page without their entries, remotes and names."""
        return self.text(self._without_their_entries(page)) if self else page

    def source_file(self, path: Path, saved: bytes) -> bytes:
        """A target file as JSON that gives the same entries, without theirs."""
        return json.dumps(self.page([row.value for row in read_rows(path, URL_COLUMNS, saved)])).encode()

    def listing(self, listing: ListedRemote) -> ListedRemote | None:
        """A listed remote without their names, or None if it is theirs."""
        if self._covered.covers_entry(listing.name) or self.covers_url(listing.url):
            return None
        return replace(listing, name=self.text(listing.name), version=self.text(listing.version))

    def record(self, visit: Visit) -> Json:
        """A visit's record without their names. If the endpoint redirects to them, its replies are dropped too."""
        if not self:
            return to_record(visit)
        if any(e.probe not in METADATA_PROBES and self.covers_url(e.url) for e in visit.transcript.exchanges):
            visit = replace(visit, transcript=replace(visit.transcript, exchanges=(), skipped="opted_out"))
        record = to_record(visit)
        binary = {key: base64.b64decode(body["base64"]) for key, body in record["bodies"].items() if "base64" in body}
        texts = {key: body.decode("latin-1") for key, body in binary.items()}
        if not self.mentions(json.dumps([record, texts])):
            return record
        for key, text in self.text(texts).items():
            record["bodies"][key] = {"base64": base64.b64encode(text.encode("latin-1")).decode()}
        return to_record(from_record(self.text(record)))

    def _without_their_entries(self, value: Any) -> Any:
        """A page, a list or an entry without them; None for an entry that is theirs alone."""
        if isinstance(value, list):
            return [kept for item in value if (kept := self._without_their_entries(item)) is not None]
        if is_page(value):
            return value | {"servers": self._without_their_entries(value["servers"] or [])}
        try:
            entries = list(entries_in(value))
        except (UnknownShape, RollcallError):  # a registry's malformed entry
            return None if self.mentions(json.dumps(value)) else value
        if entries and all(map(self.covers, entries)):
            return None
        return self._without_their_remotes(value)

    def _without_their_remotes(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, item in value.items():
            if key.lower() in _LISTS_OF_REMOTES and isinstance(item, list):
                kept[key] = [remote for remote in item if not self.covers_url(read_remote(remote).url)]
            else:
                kept[key] = self._without_their_remotes(item)
        return kept
