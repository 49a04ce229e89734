"""The commands with which a person judges a scan: audit and mark."""

from pathlib import Path
from typing import Annotated

import typer

from checks.errors import RollcallError
from checks.util.text import printable
from mcp_rollcall.routines.mark import mark as mark_folder
from scanner.formats.scans import find_scans

OneScan = Annotated[Path, typer.Argument(metavar="SCAN", help="A scan folder.")]


def audit(
    scan: OneScan,
    each: Annotated[int, typer.Option(min=1, metavar="N", help="How many verdicts to draw for each reason.")] = 3,
    seed: Annotated[int, typer.Option(metavar="S", help="The draw's seed.")] = 0,
) -> None:
    """Show random verdicts of each reason with their evidence, and the replies that no signature knows.

    Of a folder of scans, it takes the newest.
    """
    from mcp_rollcall.routines.audit import audit as lines_about

    for line in lines_about(find_scans([scan])[-1], each, seed):
        print(printable(line))


def mark(
    scan: OneScan,
    why: Annotated[str, typer.Option(metavar="TEXT", help="Your reason. It is kept in scan.json, and not published.")],
    void: Annotated[bool, typer.Option("--void", help="It is wrong: nothing may use it.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="It is right: treat it as complete.")] = False,
) -> None:
    """Overrule a scan's status, either way."""
    if void == accept:
        raise RollcallError("give either --void or --accept")
    manifest = mark_folder(scan, "void" if void else "accept", why)
    now = "void" if void else "accepted as complete"
    print(f"{scan} was {manifest['marks'][-1]['status_before']}, and is now {now}.")
