"""The explain command."""

from typing import Annotated

import typer

from checks.util.text import printable
from mcp_rollcall.cli import flags
from scanner.formats.scans import find_scans


def explain(
    who: Annotated[str, typer.Argument(metavar="WHO", help="A URL, a host, a registry name or an endpoint id.")],
    scans: flags.Scans,
    rule: Annotated[str | None, typer.Option(metavar="ID", help="Default: access and readiness.")] = None,
    client: Annotated[str | None, typer.Option(metavar="ID", help="Explain whether this client can use it.")] = None,
) -> None:
    """Show why an endpoint got its verdict: the request, the reply, the clause, the fix and a curl line."""
    from mcp_rollcall.routines.explain import explain as lines_about

    for line in lines_about(who, find_scans(scans), rule, client):
        print(printable(line))
