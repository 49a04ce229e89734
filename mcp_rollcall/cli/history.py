"""The history command."""

import json
from typing import Annotated, Any

import typer

from analysis.db.selection import usable_scans
from checks.clients.model_apis import MODEL_APIS
from checks.util.text import printable
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.terminal import print_table, say
from scanner.formats.tables.history import CLIENT_EVENT

MAX_SERVERS = 10
_AGREEMENT = {True: "", False: "not confirmed", None: "awaits the next scan"}
_DOCUMENTED = {CLIENT_EVENT + api.id for api in MODEL_APIS}
_VERSION = {True: "new version", False: "same version", None: ""}


def history(
    who: Annotated[str, typer.Argument(metavar="WHO", help="A URL, a host, a registry name or an endpoint id.")],
    scans: flags.Scans,
    as_json: flags.AsJson = False,
    allow_partial: flags.AllowPartial = False,
) -> None:
    """Show a server's timeline, across its URLs and with the changes to its tools."""
    from analysis.db.dataset import Dataset
    from analysis.history.timeline import addresses_in, timelines
    from mcp_rollcall.routines.who import Directory

    found, notes = usable_scans(scans, allow_partial=allow_partial)
    for note in notes:
        say(note)
    dataset = Dataset(found)
    result = timelines(dataset, Directory(addresses_in(dataset), "server_id").demand(who))
    if as_json:
        print(json.dumps(result, indent=2))
        return
    if result["synthetic"]:
        print("Synthetic data: these servers were invented.\n")
    for place, server in enumerate(result["servers"][:MAX_SERVERS]):
        if place:
            print()
        _print_server(server)
    if (count := len(result["servers"])) > MAX_SERVERS:
        say(f"These are the first {MAX_SERVERS} of {count} servers; give a URL or a registry name, or --json for all.")


def _print_server(server: dict[str, Any]) -> None:
    from analysis.history.tool_lists import TOOLS_UNSEEN

    places = {
        each["endpoint_id"]: each["url"] or f"{each['host']} ({each['endpoint_id']})" for each in server["endpoints"]
    }
    print(printable(f"{server['name'] or 'No entry'}: {places[server['last']['endpoint_id']]}"))
    scans = sum(each["scans"] for each in server["endpoints"])
    print(
        printable(f"Server {server['server_id']}, in {scans} of the scans of the series {server['series']}"), end="\n\n"
    )
    rows = [(server["first_seen"], "first seen", _state(server["first"]), "")]
    for event in server["events"]:
        values = [places.get(value, value) for value in (event["before"], event["after"]) if value]
        notes = [_AGREEMENT[event["confirmed"]], "our method changed" if event["method_changed"] else ""]
        if event["event"] in _DOCUMENTED:
            notes.append("by documented limits, not run")
        rows.append((event["started_at"], event["event"], " -> ".join(values), ", ".join(filter(None, notes))))
    for change in server["tool_changes"]:
        what = ": ".join(filter(None, (change["tool"] or "(a malformed name)", change["detail"])))
        notes = [_VERSION[change["version_changed"]], _AGREEMENT[change["confirmed"]]]
        rows.append((change["started_at"], f"tool {change['change']}", what, ", ".join(filter(None, notes))))
    for gap in server["tools_unseen"]:
        span = f"in {gap['scans']} scans, until {gap['until'][:10]}" if gap["scans"] > 1 else ""
        rows.append((gap["since"], "tools not seen", TOOLS_UNSEEN[gap["reason"]], span))
    if scans > 1:
        rows.append((server["last_seen"], "last seen", _state(server["last"]), ""))
    rows.sort(key=lambda row: row[0])
    print_table(("scan (UTC)", "event", "what", "note"), [(row[0][:16].replace("T", " "), *row[1:]) for row in rows])


def _state(row: dict[str, Any]) -> str:
    if row["access"] != "open":
        return f"{row['access']} ({row['access_reason']})"
    tools = None if row["tool_count"] is None else f"tools: {row['tool_count']}"
    return ", ".join(filter(None, ("open", row["readiness"], row["protocol_version"], row["sdk_family"], tools)))
