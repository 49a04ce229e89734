"""Compare each server's tools with those that were last read from it. A part of a list proves no absence."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import zip_longest
from typing import Any, NamedTuple

from analysis.history.reading import Claim, EndpointRow, Reader
from analysis.history.state import Server, State, ToolChange, ToolList
from checks.drift import Change, Changes, ToolSnapshot, annotation_changes, changes, renamed_tools
from checks.parse.jsontext import as_object
from checks.tools.digests import tool_id
from checks.tools.outline import HINTS
from checks.util.text import storable
from scanner.formats.scans import Scan
from scanner.formats.tables.lists import PLAIN_TOOL_NAME

# In words, each reason that the view `unseen_tools` gives.
TOOLS_UNSEEN = {
    "gated": "the list needs credentials",
    "quick": "a quick scan reads a first page at most",
    "cut": "the list was cut short",
    "not_offered": "it declares no tools",
    "failed": "the list could not be read",
}


class _Tool(NamedTuple):
    scan: int
    definition_hash: str | None
    sizes: tuple[Any, ...]  # which no change of order alters
    hints: tuple[bool | None, ...]
    id: str | None


_Tools = dict[str, list[_Tool]]  # by name, which a server may repeat
_Pair = tuple[_Tool | None, _Tool | None]


class ListToCompare(NamedTuple):
    """A server's list of tools that may differ from its earlier ones, or may confirm a change."""

    server: Server
    before: list[ToolList]
    now: ToolList


class Compared(NamedTuple):
    """A server's list of tools, set against what was known of them."""

    server_id: str
    against: list[int]  # the scans of the lists that it was set against
    is_whole: bool
    names: Collection[str] | None  # None if the list is the same as the last
    changes: list[ToolChange]


def note_tools(
    state: State, scans: Sequence[Scan], reader: Reader, rows: Iterable[tuple[EndpointRow, Server, Claim | None]]
) -> list[ListToCompare]:
    """Note where each server's tools were read in the state's next scan, and return the lists to compare."""
    index = state.scans
    to_compare = []
    for row, server, claim in rows:
        if row.access == "open" and row.tool_count is not None:
            is_whole = row.catalogue_hash is not None or row.lists_truncated is False
            versions = row.server_version, claim.version if claim else None
            before = server.tool_lists
            now = ToolList(index, row.endpoint_id, is_whole, row.catalogue_hash, versions)
            server.tool_lists = [now] if is_whole else [*(each for each in before if each.is_whole), now]
            may_differ = bool(before) and _may_differ(before, now)
            if may_differ or server.tools_unconfirmed:
                to_compare.append(ListToCompare(server, before, now))
            server.tools_unconfirmed = may_differ
    scan = scans[index]
    if scan.is_exported and index > 0 and scans[index - 1].folder == scan.folder and reader.has(scan, "tool_changes"):
        # An export lacks the texts to compare, so its own changes are taken.
        columns = "endpoint_id, tool, change, version_changed, position, NULL AS detail, tool_id, confirmed"
        for endpoint, *values in reader.rows(scan, "tool_changes", columns):
            state.tool_changes.append(ToolChange(index, state.holders[endpoint], endpoint, *values))
        return []
    return to_compare


def _may_differ(before: list[ToolList], now: ToolList) -> bool:
    return now.hash is None or now.hash != before[-1].hash


def compare_lists(wanted: Sequence[ListToCompare], scans: Sequence[Scan], reader: Reader) -> list[Compared]:
    """Read the tools of these lists, and find the changes in each."""
    differing = [each for each in wanted if _may_differ(each.before, each.now)]
    lists = _read_lists([each for _, before, now in differing for each in (*before, now)], scans, reader)
    pairs = {(server.id, now.scan): _differing_tools(before, now, lists, scans) for server, before, now in differing}
    texts = _read_texts([tool for changed in pairs.values() for tool in _needing_texts(changed)], scans, reader)
    classify = cache(partial(_classify, texts=texts))  # one edit often reaches all the endpoints of a host
    compared = []
    for server, before, now in wanted:
        version_changed = _version_changed(before[-1], now)
        its_pairs = pairs.get((server.id, now.scan), [])
        renames = _renames(its_pairs, texts)
        rows: list[ToolChange] = []
        for name, (old, new) in its_pairs:
            id_ = next(tool.id for tool in (new, old) if tool)
            for change, differences in classify(old, new).items():
                row = ToolChange(
                    scan=now.scan,
                    server_id=server.id,
                    endpoint_id=now.endpoint_id,
                    tool=name,
                    change=change.value,
                    version_changed=version_changed,
                    position=len(rows),
                    detail=storable(renames.get(name, differences)) or None,
                    tool_id=id_,
                )
                rows.append(row)
        names = lists[now.scan, now.endpoint_id].keys() if _may_differ(before, now) else None
        compared.append(Compared(server.id, [each.scan for each in before], now.is_whole, names, rows))
    return compared


def _version_changed(before: ToolList, now: ToolList) -> bool | None:
    """Whether the server's or its entry's version differs, or None if neither is known both times."""
    known = [(old, new) for old, new in zip(before.versions, now.versions, strict=True) if old and new]
    return any(old != new for old, new in known) if known else None


def _differing_tools(
    before: list[ToolList], now: ToolList, lists: dict[tuple[int, str], _Tools], scans: Sequence[Scan]
) -> list[tuple[str, _Pair]]:
    """The name of each tool that differs, with the tool as it was and as it is."""
    old: _Tools = {}
    for each in before:
        old |= lists[each.scan, each.endpoint_id]
    has_all_names = not any(scans[each.scan].is_exported for each in (*before, now))
    return [
        (name, pair)
        for name, pair in _paired(old, lists[now.scan, now.endpoint_id], before[0].is_whole, now.is_whole)
        if has_all_names or re.fullmatch(PLAIN_TOOL_NAME, name)
    ]


def _needing_texts(pairs: list[tuple[str, _Pair]]) -> list[_Tool]:
    """The tools that were edited, and those that may have been renamed."""
    may_be_renamed = any(old is None for _, (old, _) in pairs) and any(new is None for _, (_, new) in pairs)
    return [tool for _, pair in pairs if may_be_renamed or all(pair) for tool in pair if tool]


def _renames(pairs: list[tuple[str, _Pair]], texts: dict[str | None, ToolSnapshot]) -> dict[str, str]:
    """The detail for each removed and each added tool that seem to be one."""
    gone = {name: texts.get(old.definition_hash, ToolSnapshot()) for name, (old, new) in pairs if old and not new}
    added = {name: texts.get(new.definition_hash, ToolSnapshot()) for name, (old, new) in pairs if new and not old}
    details = {}
    for old_name, new_name in renamed_tools(gone, added).items():
        details[old_name] = f"apparently renamed to {new_name}"
        details[new_name] = f"apparently renamed from {old_name}"
    return details


def _unmatched(ours: list[_Tool], theirs: list[_Tool]) -> list[_Tool]:
    """Those of our tools that equal none of theirs: by hash, or by sizes and hints where a scan has no hashes."""
    hashes = {tool.definition_hash for tool in theirs}
    if None not in hashes and all(tool.definition_hash for tool in ours):
        unmatched = [tool for tool in ours if tool.definition_hash not in hashes]
    else:
        outlines = {(tool.sizes, tool.hints) for tool in theirs}
        unmatched = [tool for tool in ours if (tool.sizes, tool.hints) not in outlines]
    return sorted(unmatched, key=repr)


def _paired(old: _Tools, new: _Tools, was_whole: bool, is_whole: bool) -> Iterator[tuple[str, _Pair]]:
    """The edited, added and removed tools of two lists. Only a whole list shows that a tool is absent."""
    for name in sorted(old.keys() | new.keys()):
        if name in old and name in new:
            pairs = zip_longest(_unmatched(old[name], new[name]), _unmatched(new[name], old[name]))
            yield from ((name, (one or old[name][0], other or new[name][0])) for one, other in pairs)
        elif name in new and was_whole:
            yield name, (None, new[name][0])
        elif name in old and is_whole:
            yield name, (old[name][0], None)


def _classify(old: _Tool | None, new: _Tool | None, texts: dict[str | None, ToolSnapshot]) -> Changes:
    """The kinds of change between two versions of a tool. Without both texts, only hints and sizes can be compared."""
    if old is None or new is None:
        return {Change.ADDED if new else Change.REMOVED: ""}
    if old.definition_hash in texts and new.definition_hash in texts:
        return changes(texts[old.definition_hash], texts[new.definition_hash])
    found = annotation_changes(dict(zip(HINTS, old.hints, strict=True)), dict(zip(HINTS, new.hints, strict=True)))
    if any(a != b for a, b in zip(old.sizes, new.sizes, strict=True) if None not in (a, b)):
        found[Change.UNCLASSIFIED] = "its text is not in both scans' tables"
    return found


def _read_lists(wanted: Sequence[ToolList], scans: Sequence[Scan], reader: Reader) -> dict[tuple[int, str], _Tools]:
    """The tools of these lists, by scan and endpoint."""
    sizes = ("description_length", "schema_bytes", "has_output_schema")
    hints = ("read_only_hint", "destructive_hint", "idempotent_hint", "open_world_hint")
    columns = ", ".join(("endpoint_id", "name", "definition_hash", "tool_id", *sizes, *hints))
    lists: dict[tuple[int, str], _Tools] = defaultdict(dict)
    for index in {each.scan for each in wanted}:
        endpoints = {each.endpoint_id for each in wanted if each.scan == index}
        for endpoint, name, hash_, id_, *rest in reader.rows(scans[index], "tools", columns, endpoint_id=endpoints):
            if name is not None:
                id_ = id_ or tool_id(name)  # older scans have no id
                tool = _Tool(index, hash_, tuple(rest[: len(sizes)]), tuple(rest[len(sizes) :]), id_)
                lists[index, endpoint].setdefault(name, []).append(tool)
    return lists


def _read_texts(tools: Sequence[_Tool], scans: Sequence[Scan], reader: Reader) -> dict[str | None, ToolSnapshot]:
    """The definitions of these tools, by hash, as far as their scans have them."""
    columns = "definition_hash, title, description, input_schema, output_schema, annotations"
    texts: dict[str | None, ToolSnapshot] = {}
    for index in {tool.scan for tool in tools}:
        hashes = {tool.definition_hash for tool in tools if tool.scan == index and tool.definition_hash}
        if not hashes:
            continue
        rows = reader.rows(scans[index], "tool_texts", columns, definition_hash=hashes)
        for hash_, title, description, *parts in rows:
            objects = (as_object(json.loads(part)) if part else None for part in parts)
            texts[hash_] = ToolSnapshot(title, description, *objects)
    return texts
