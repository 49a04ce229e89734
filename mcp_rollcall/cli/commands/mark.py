"""The `mark` command."""

from pathlib import Path
from typing import Annotated

import typer

from checks.errors import RollcallError
from mcp_rollcall.cli.flags import option
from mcp_rollcall.routines.mark import mark as mark_folder


def mark(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A scan folder.")],
    why: Annotated[str, option("TEXT", "Your reason. It is kept in scan.json, and is not published.")],
    void: Annotated[bool, option(None, "The scan is wrong: keep it out of reports and exports.", "--void")] = False,
    accept: Annotated[bool, option(None, "The scan is right: treat it as complete.", "--accept")] = False,
) -> None:
    """Overrule a scan's status: accept it, or declare it void.

    Use it when `audit` shows that a suspect scan is right, or that a complete one is wrong. Give either --accept or
    --void.
    """
    if void == accept:
        raise RollcallError("give either --void or --accept")
    manifest = mark_folder(scan, "void" if void else "accept", why)
    now = "void" if void else "accepted as complete"
    print(f"{scan} was {manifest['marks'][-1]['status_before']}, and is now {now}.")
