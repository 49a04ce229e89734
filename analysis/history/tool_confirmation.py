"""Whether the next list of a server's tools agrees with a change."""

from collections import defaultdict
from collections.abc import Iterable

from analysis.history.state import State, ToolChange
from analysis.history.tool_lists import Compared
from checks.drift import Change

_SCHEMAS = (Change.BREAKING, Change.ADDITIVE, Change.UNCLASSIFIED)
_TEXTS = (Change.WORDING, Change.DIGITS_ONLY)
# The part of a tool that each class is about. A later change to another part leaves it confirmed.
_PARTS: dict[str, str] = {
    **dict.fromkeys((Change.ADDED, Change.REMOVED), "presence"),
    **dict.fromkeys(_SCHEMAS, "schemas"),
    **dict.fromkeys(_TEXTS, "texts"),
    Change.ANNOTATIONS: "annotations",
}


def record_changes(state: State, lists: Iterable[Compared]) -> None:
    """Add the changes in these lists, oldest first. Each list decides the earlier changes that it can."""
    waiting = defaultdict(list)
    for change in state.tool_changes:
        if change.confirmed is None and change.tool is not None:
            waiting[change.server_id].append(change)
    for later in lists:
        changed_parts = {(change.tool, _PARTS[change.change]) for change in later.changes}
        earlier = waiting[later.server_id]
        for change in earlier:
            if change.scan in later.against:
                change.confirmed = _agrees(change, later, changed_parts)
        waiting[later.server_id] = [change for change in earlier if change.confirmed is None] + later.changes
        state.tool_changes += later.changes


def _agrees(change: ToolChange, later: Compared, changed_parts: set[tuple[str | None, str]]) -> bool | None:
    """Whether the later list agrees, or None if it is a part of a list that lacks the tool."""
    if later.names is None:
        return True
    if change.tool not in later.names:
        return change.change == Change.REMOVED if later.is_whole else None
    if change.change in (Change.ADDED, Change.REMOVED):
        return change.change == Change.ADDED
    return (change.tool, _PARTS[change.change]) not in changed_parts
