"""The `history` command."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from analysis.db.selection import usable_scans
from checks.clients.model_apis import MODEL_APIS
from checks.util.text import printable
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.terminal import print_table, say
from scanner.formats.tables.history import CLIENT_EVENT

MAX_SERVERS = 10
_CONFIRMATION_NOTES = {True: "", False: "not confirmed", None: "awaits the next scan"}
_MODEL_API_EVENTS = {CLIENT_EVENT + api.id for api in MODEL_APIS}
_VERSION_NOTES = {True: "new version", False: "same version", None: ""}


class _Row(NamedTuple):
    time: str  # in ISO form
    event: str
    what: str
    note: str = ""


def history(
    who: flags.Who,
    scans: flags.Scans,
    as_json: flags.AsJson = False,
    allow_partial: flags.AllowPartial = False,
) -> None:
    """Show one server's timeline over many scans.

    It lists each change to its access, readiness, version and tools, and follows it when its URL changes.
    """
    from analysis.db.dataset import Dataset
    from analysis.history.timeline import addresses_in, timelines
    from mcp_rollcall.routines.who import Directory

    found, notes = usable_scans(scans, allow_partial=allow_partial)
    say(*notes)
    dataset = Dataset(found)
    result = timelines(dataset, Directory(addresses_in(dataset), "server_id").require(who))
    if as_json:
        print(json.dumps(result, indent=2))
        return
    if result["synthetic"]:
        print("Synthetic data: these servers were invented.\n")
    for place, server in enumerate(result["servers"][:MAX_SERVERS]):
        if place:
            print()
        _print_server(server)
    count = len(result["servers"])
    if count > MAX_SERVERS:
        say(f"These are the first {MAX_SERVERS} of {count} servers; give a URL or a registry name, or --json for all.")


def _print_server(server: dict[str, Any]) -> None:
    addresses = {
        each["endpoint_id"]: each["url"] or f"{each['host']} ({each['endpoint_id']})" for each in server["endpoints"]
    }
    scan_count = sum(each["scans"] for each in server["endpoints"])
    print(printable(f"{server['name'] or 'No entry'}: {addresses[server['last']['endpoint_id']]}"))
    print(printable(f"Server {server['server_id']}, in {scan_count} of the scans of the series {server['series']}"))
    print()
    rows = [_Row(server["first_seen"], "first seen", _describe_state(server["first"]))]
    rows += _event_rows(server, addresses)
    rows += _tool_rows(server)
    if scan_count > 1:
        rows.append(_Row(server["last_seen"], "last seen", _describe_state(server["last"])))
    rows.sort(key=lambda row: row.time)
    shown = [row._replace(time=row.time[:16].replace("T", " ")) for row in rows]
    print_table(("scan (UTC)", "event", "what", "note"), shown)


def _event_rows(server: dict[str, Any], addresses: dict[str, str]) -> Iterator[_Row]:
    for event in server["events"]:
        values = [addresses.get(value, value) for value in (event["before"], event["after"]) if value]
        notes = [_CONFIRMATION_NOTES[event["confirmed"]]]
        if event["method_changed"]:
            notes.append("our method changed")
        if event["event"] in _MODEL_API_EVENTS:
            notes.append("by documented limits, not run")
        yield _Row(event["started_at"], event["event"], " -> ".join(values), ", ".join(filter(None, notes)))


def _tool_rows(server: dict[str, Any]) -> Iterator[_Row]:
    from analysis.history.tool_lists import TOOLS_UNSEEN

    for change in server["tool_changes"]:
        what = change["tool"] or "(a malformed name)"
        if change["detail"]:
            what += f": {change['detail']}"
        notes = [_VERSION_NOTES[change["version_changed"]], _CONFIRMATION_NOTES[change["confirmed"]]]
        yield _Row(change["started_at"], f"tool {change['change']}", what, ", ".join(filter(None, notes)))
    for gap in server["tools_unseen"]:
        span = f"in {gap['scans']} scans, until {gap['until'][:10]}" if gap["scans"] > 1 else ""
        yield _Row(gap["since"], "tools not seen", TOOLS_UNSEEN[gap["reason"]], span)


def _describe_state(row: dict[str, Any]) -> str:
    if row["access"] != "open":
        return f"{row['access']} ({row['access_reason']})"
    tools = None if row["tool_count"] is None else f"tools: {row['tool_count']}"
    return ", ".join(filter(None, ("open", row["readiness"], row["protocol_version"], row["sdk_family"], tools)))
