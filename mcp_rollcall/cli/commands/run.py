"""The `run` command."""

from pathlib import Path
from typing import Annotated

import typer

from checks.util.text import printable
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.publication import read_publication
from mcp_rollcall.cli.setting_flags import with_settings
from mcp_rollcall.cli.terminal import say, show_progress
from scanner.interrupts import Interrupted
from scanner.settings import Settings
from scanner.settings.file import SETTINGS_FILE


@with_settings(folder_argument="home")
def run(
    settings: Settings,
    settings_file: Path | None,
    home: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help=f"The folder for the scans and all that is published. It may hold {SETTINGS_FILE}."
        ),
    ],
    named: Annotated[
        bool, option(None, "Name the servers in the dataset, which is otherwise anonymous.", "--named")
    ] = False,
    lookup: Annotated[
        bool, option(None, "Add a page on which owners can find their server. Needs --named.", "--lookup")
    ] = False,
    revision: Annotated[str | None, option("DATE", "The protocol revision to count readiness for.")] = None,
    no_scan: Annotated[bool, option(None, "Do not scan: only regrade and publish what is there.", "--no-scan")] = False,
) -> None:
    """Scan, then renew the site and the dataset. Made for cron.

    It does the work of `scan`, `regrade`, `report` and `export` in one folder. DIR/public/ is then the one folder to
    upload; the scans are private. If it was stopped, the same command continues.

    Exit status: 0 published; 1 the scan is not fit to publish; 2 it could not run.
    """
    from mcp_rollcall.routines.run import run as run_routine

    publication = read_publication(settings_file, named=named, lookup=lookup, revision=revision)
    try:
        outcome = run_routine(home, settings, publication, show_progress, scan=not no_scan)
    except (Interrupted, KeyboardInterrupt):
        say("Stopped and saved. The same command continues.")
        raise
    print(printable(outcome.summary))
    raise typer.Exit(0 if outcome.is_published else 1)
