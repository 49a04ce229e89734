"""Compare each server's tools with those that were last read from it. A part of a list proves no absence."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from analysis.history.reading import Claim, Reader, Seen
from analysis.history.state import Server, State, ToolChange, ToolList
from checks.drift import Change, Changes, Definition, annotation_changes, changes
from checks.facts import stored_text
from checks.parse.jsontext import as_object
from scanner.formats.scans import Scan
from scanner.formats.tables.lists import PLAIN_TOOL_NAME

_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


class _Tool(NamedTuple):
    scan: int
    definition_hash: str | None
    sizes: tuple[Any, ...]  # which no change of order alters
    hints: tuple[bool | None, ...]


_Tools = dict[str, list[_Tool]]  # by name, which a server may repeat
_Pair = tuple[_Tool | None, _Tool | None]
Changed = tuple[Server, list[ToolList], ToolList]  # its earlier lists, and the one that may differ


def note_tools(
    state: State, scans: Sequence[Scan], reader: Reader, rows: Iterable[tuple[Seen, Server, Claim | None]]
) -> list[Changed]:
    place, changed = state.scans, []
    for row, server, claim in rows:
        if row.access == "open" and row.tool_count is not None:
            is_whole = row.catalogue_hash is not None or row.lists_truncated is False
            versions = row.server_version, claim.version if claim else None
            now, before = ToolList(place, row.endpoint_id, is_whole, row.catalogue_hash, versions), server.tool_lists
            server.tool_lists = [now] if is_whole else [*(each for each in before if each.is_whole), now]
            if before and (now.hash is None or now.hash != before[-1].hash):
                changed.append((server, before, now))
    scan = scans[place]
    if scan.is_exported and place and scans[place - 1].folder == scan.folder and reader.has(scan, "tool_changes"):
        columns = "endpoint_id, tool, change, version_changed, position"  # an export lacks the texts to tell them again
        for endpoint, tool, change, is_new, position in reader.rows(scan, "tool_changes", columns):
            exported = ToolChange(place, state.holders[endpoint], endpoint, tool, change, is_new, position, None)
            state.tool_changes.append(exported)
        return []
    return changed


def tool_changes(changed: Sequence[Changed], scans: Sequence[Scan], reader: Reader) -> list[ToolChange]:
    return list(_changes(changed, scans, reader))


def _changes(changed: Sequence[Changed], scans: Sequence[Scan], reader: Reader) -> Iterator[ToolChange]:
    lists = _read_lists([each for _, before, now in changed for each in (*before, now)], scans, reader)
    pairs = {}
    for server, before, now in changed:
        old: _Tools = {}
        for each in before:
            old |= lists[each.scan, each.endpoint_id]
        has_all_names = not any(scans[each.scan].is_exported for each in (*before, now))
        pairs[server.id, now.scan] = [
            (name, pair)
            for name, pair in _paired(old, lists[now.scan, now.endpoint_id], before[0].is_whole, now.is_whole)
            if has_all_names or re.fullmatch(PLAIN_TOOL_NAME, name)
        ]
    edited = [tool for found in pairs.values() for _, (old_, new) in found if old_ and new for tool in (old_, new)]
    texts, known = _read_texts(edited, scans, reader), dict[tuple[object, ...], Changes]()
    for server, before, now in changed:
        versions = [a != b for a, b in zip(before[-1].versions, now.versions, strict=True) if a and b]
        found = []
        for name, pair in pairs[server.id, now.scan]:
            if pair not in known:  # one edit often reaches all the endpoints of a host
                known[pair] = _classes(*pair, texts)
            found += [(name, *each) for each in known[pair].items()]
        for position, (name, change, detail) in enumerate(found):
            is_new = any(versions) if versions else None
            yield ToolChange(
                now.scan, server.id, now.endpoint_id, name, change.value, is_new, position, stored_text(detail or None)
            )


def _paired(old: _Tools, new: _Tools, was_whole: bool, is_whole: bool) -> Iterator[tuple[str, _Pair]]:
    def unmatched(ours: list[_Tool], theirs: list[_Tool]) -> list[_Tool]:
        hashes, traits = {tool.definition_hash for tool in theirs}, {tool[2:] for tool in theirs}
        by_hash = None not in hashes and all(tool.definition_hash for tool in ours)
        left = [t for t in ours if (t.definition_hash not in hashes if by_hash else t[2:] not in traits)]
        return sorted(left, key=repr)

    for name in sorted(old.keys() | new.keys()):
        if name in old and name in new:
            pairs = zip_longest(unmatched(old[name], new[name]), unmatched(new[name], old[name]))
            yield from ((name, (one or old[name][0], other or new[name][0])) for one, other in pairs)
        elif name in new and was_whole:
            yield name, (None, new[name][0])
        elif name in old and is_whole:
            yield name, (old[name][0], None)


def _classes(old: _Tool | None, new: _Tool | None, texts: dict[str | None, Definition]) -> Changes:
    if old is None or new is None:
        return {Change.ADDED if new else Change.REMOVED: ""}
    if old.definition_hash in texts and new.definition_hash in texts:
        return changes(texts[old.definition_hash], texts[new.definition_hash])
    found = annotation_changes(dict(zip(_HINTS, old.hints, strict=True)), dict(zip(_HINTS, new.hints, strict=True)))
    if any(a != b for a, b in zip(old.sizes, new.sizes, strict=True) if None not in (a, b)):
        found[Change.UNCLASSIFIED] = "its text is not in both scans' tables"
    return found


def _read_lists(wanted: Sequence[ToolList], scans: Sequence[Scan], reader: Reader) -> dict[tuple[int, str], _Tools]:
    columns = "endpoint_id, name, definition_hash, description_length, schema_bytes, has_output_schema, "
    columns += "read_only_hint, destructive_hint, idempotent_hint, open_world_hint"
    lists: dict[tuple[int, str], _Tools] = defaultdict(dict)
    for place in {each.scan for each in wanted}:
        endpoints = {each.endpoint_id for each in wanted if each.scan == place}
        for row in reader.rows(scans[place], "tools", columns, endpoint_id=endpoints):
            if row[1] is not None:
                lists[place, row[0]].setdefault(row[1], []).append(_Tool(place, row[2], row[3:6], row[6:]))
    return lists


def _read_texts(tools: Sequence[_Tool], scans: Sequence[Scan], reader: Reader) -> dict[str | None, Definition]:
    columns = "definition_hash, title, description, input_schema, output_schema, annotations"
    texts: dict[str | None, Definition] = {}
    for place in {tool.scan for tool in tools}:
        if hashes := {tool.definition_hash for tool in tools if tool.scan == place and tool.definition_hash}:
            for id_, title, description, *parts in reader.rows(
                scans[place], "tool_texts", columns, definition_hash=hashes
            ):
                texts[id_] = Definition(title, description, *(as_object(json.loads(p)) if p else None for p in parts))
    return texts
