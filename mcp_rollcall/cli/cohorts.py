"""Read the lists of `report --cohort`, and print which of their members need the handshake."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.figures.cohorts import Cohort, HandshakeNeed, members_by_handshake
from analysis.history.timeline import addresses_in
from checks.errors import RollcallError
from checks.util.text import printable, quote
from mcp_rollcall.routines.who import Directory
from scanner.formats.scans import Scan
from scanner.optout.selector import readings
from scanner.secrets import without_query
from scanner.sources.entries import UnknownShape
from scanner.sources.target_files import URL_COLUMNS, entries_in
from scanner.sources.text_files import column_name, line_error, read_rows

_NAME_COLUMNS = ("registry_name", "entry_name", "entry", "entries", "server_name", "name", "names", "server")
_HEADINGS = {
    HandshakeNeed.NEEDED: "Need the handshake",
    HandshakeNeed.UNKNOWN: "Cannot be told, since they need credentials or gave no clear answer",
    HandshakeNeed.UNMATCHED: "Not in the scan",
}


def print_members(cohort: Cohort, view: View) -> None:
    """Name the members that keep a list from dropping the handshake. The site gives only their number."""
    members = members_by_handshake(Dataset(view.scans), view, cohort)
    for answer, heading in _HEADINGS.items():
        if members[answer]:
            print(f"{heading}:")
            for member in members[answer]:
                print(f"  {printable(without_query(member))}")


def read_cohorts(arguments: Sequence[str], scans: Sequence[Scan]) -> list[Cohort]:
    """Each list, with the servers that any scan has under each member. So a URL finds a server that has moved."""
    cohorts: dict[str, list[str]] = {}
    for argument in arguments:
        name, _, file = (part.strip() for part in argument.partition("="))
        if not name or not file:
            raise RollcallError(f"--cohort takes NAME=FILE, such as ours=servers.csv, not {argument}")
        if name in cohorts:
            raise RollcallError(f"--cohort has the name {name} twice")
        cohorts[name] = _members(Path(file).expanduser())
    directory = Directory(addresses_in(Dataset(scans)) if cohorts else [], "server_id")
    return [Cohort(name, {member: directory.find(member) for member in members}) for name, members in cohorts.items()]


def _members(path: Path) -> list[str]:
    """The URLs and names in a file, each once, however it is spelled."""
    members: list[str] = []
    for row in read_rows(path, (*URL_COLUMNS, *_NAME_COLUMNS)):
        try:
            members += _named_in(row.value)
        except UnknownShape as error:
            raise line_error(path, row.line, without_query(str(error))) from None
    if not members:
        raise RollcallError(f"{path} lists no URL or registry name")
    by_meaning = {tuple(map(frozenset, readings(text))) or text: text for text in members}
    return list(by_meaning.values())


def _named_in(value: Any) -> Iterator[str]:
    """The URLs or names in a row. Beside a URL, a name may be anybody's label, so the URL alone counts."""
    if isinstance(value, list):
        for item in value:
            yield from _named_in(item)
        return
    cells = {column_name(key): cell for key, cell in value.items() if cell} if isinstance(value, dict) else {}
    names = [cells[column] for column in _NAME_COLUMNS if isinstance(cells.get(column), str)]
    if names and not cells.keys() & {*URL_COLUMNS, "remotes"}:
        name = next((name for name in names if "/" in name), names[0]).strip()
        if not any(char.isalnum() for char in name):
            raise UnknownShape(f"{quote(name, 80)} is no URL or registry name; start a comment with #")
        yield name
        return
    for entry in entries_in(value):
        yield from [remote.url for remote in entry.remotes] or filter(None, [entry.name])
