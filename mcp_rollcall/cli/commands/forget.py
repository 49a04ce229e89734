"""The `forget` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from checks.util.text import printable
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.terminal import say
from scanner.optout.exclusions import STANDING_FILE

if TYPE_CHECKING:
    from mcp_rollcall.routines.forget import ErasureReport


MAX_NAMES_SHOWN = 10


def forget(
    whom: Annotated[
        list[str],
        typer.Argument(metavar="WHO...", help="A URL, host, domain, network, registry name, namespace or endpoint id."),
    ],
    folder: Annotated[Path, option("SCANS", "The folder of scans, such as data/scans.", "--in")],
    yes: Annotated[bool, option(None, "Really erase. Without it, nothing is changed.", "--yes")] = False,
) -> None:
    """Erase an operator from every scan, and keep them out of later ones.

    Use it when an operator asks for their data to be deleted. It says what it would erase until you add --yes, which
    cannot be undone.

    Exit status: 0 done; 2 a scan may still hold them.
    """
    from mcp_rollcall.routines.forget import forget as erase

    result = erase(whom, folder, for_real=yes)
    for line in _describe(result, folder, yes):
        print(printable(line))
    for problem in result.problems:
        say(f"error: a scan may still hold them: {problem}")
    raise typer.Exit(2 if result.problems else 0)


def _describe(result: "ErasureReport", folder: Path, is_done: bool) -> Iterator[str]:
    """The lines that say what was erased, or would be, and what is left for the user to do."""
    affected = [erased for erased in result.by_scan.values() if erased]
    entries = {name for each in affected for name in each.entries}
    endpoints = {endpoint_id for each in affected for endpoint_id in each.endpoints}
    publishers = sorted({publisher for each in affected for publisher in each.publishers})
    shown = publishers[:MAX_NAMES_SHOWN]
    if len(publishers) > MAX_NAMES_SHOWN:
        shown.append("...")
    names = f" ({', '.join(shown)})" if shown else ""
    yield (
        f"{'Erased' if is_done else 'Would erase'} {len(endpoints)} endpoints and {len(entries)} entries "
        f"of {len(publishers)} publishers{names} from {len(affected)} of {len(result.by_scan)} scans."
    )
    if affected:
        yield "Those scans are regraded and lose previous/. Where other records name them, a stand-in takes its place."
    yield f"{folder / STANDING_FILE} {'has' if is_done else 'would get'}: {', '.join(result.lines)}"
    for path in result.published:
        yield f"Still names them: {path}"
    if result.taken_down:
        yield f"Those releases, their archives and the lookup's data are no longer in {result.taken_down}."
    if result.published:
        yield "Publish again to replace the current dataset and site. Earlier releases are yours to withdraw."
    if not is_done:
        yield "Nothing was changed. Add --yes to erase."
