"""The `explain` command."""

from typing import Annotated

from checks.util.text import printable
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.flags import option
from scanner.formats.scans import find_scans


def explain(
    who: flags.Who,
    scans: flags.Scans,
    rule: Annotated[str | None, option("ID", "Explain this rule's finding. Default: access and readiness.")] = None,
    client: Annotated[str | None, option("ID", "Explain whether this client can use the server.")] = None,
) -> None:
    """Show why one server got its verdict in a saved scan.

    It prints the recorded request and reply, the clause of the specification, the fix, and a curl command that repeats
    the request.

    It contacts no server: `check` tests the server as it is now. `audit` shows a sample of the whole scan instead.
    """
    from mcp_rollcall.routines.explain import explain as explanation_lines

    for line in explanation_lines(who, find_scans(scans), rule, client):
        print(printable(line))
