"""The `audit` command."""

from pathlib import Path
from typing import Annotated

import typer

from checks.util.text import printable
from mcp_rollcall.cli.flags import option
from scanner.formats.scans import find_scans


def audit(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A scan folder. Of a folder of scans, the newest.")],
    each: Annotated[int, option("N", "How many endpoints to show of each kind of verdict.", min=1)] = 3,
    seed: Annotated[int, option("N", "The random seed. Another one draws other endpoints.")] = 0,
) -> None:
    """Show a sample of a scan's verdicts, for you to judge the scan.

    It draws a few endpoints for each kind of verdict, with the replies behind it, and lists the commonest replies that
    mcp-rollcall does not recognise. Read it before you publish a scan, or overrule its status with `mark`.

    It is about a whole scan, and contacts no server. `explain` is about one server that you name, and `verify` only
    looks for damaged files.
    """
    from mcp_rollcall.routines.audit import audit as audit_lines

    for line in audit_lines(find_scans([scan])[-1], each, seed):
        print(printable(line))
