"""The `regrade` command."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from checks.errors import RollcallError
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.scan_summary import say_what_crashed
from mcp_rollcall.cli.terminal import say
from scanner.formats.scans import find_folders
from scanner.grading.local import regrade_here
from scanner.grading.own_rules import usable_rule_files
from scanner.grading.regrade import Regraded, Results
from scanner.grading.stale import why_stale
from scanner.interrupts import Interrupted


def regrade(
    scans: flags.Scans,
    rules: flags.Rules = None,
    force: Annotated[bool, option(None, "Also regrade the scans that are up to date.", "--force")] = False,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Grade on this Dask cluster. Its workers must see the scans at the same path.")
    ] = None,
) -> None:
    """Apply today's rules to saved scans, without contacting any server.

    It rebuilds the tables from the recorded replies in raw/, and keeps the old tables in previous/. Run it after an
    upgrade. A scan that you name is always regraded; in a folder of scans, only those that are out of date.

    Exit status: 0 done; 2 a scan could not be regraded.
    """
    regrade_all = regrade_here if scheduler is None else _on_dask(scheduler)
    rule_files = usable_rule_files(rules or ())
    named = {path.resolve() for path in scans}
    folders = {folder.resolve(): folder for folder in find_folders(scans)}  # each once
    due = [folder for real, folder in folders.items() if force or real in named or why_stale(folder, rule_files)]
    failed = False
    try:
        with regrade_all(due, rule_files) as results:
            for folder in folders.values():
                if folder not in due:
                    print(f"{folder}: skipped, since it is up to date", flush=True)
                    continue
                result = next(results)
                if isinstance(result, RollcallError):
                    say(f"error: {result}")
                    failed = True
                else:
                    _print_changes(folder, result)
    except (Interrupted, KeyboardInterrupt):
        say("Stopped. Each scan has either its old tables or its new ones.")
        raise
    if not due:
        say("Nothing is stale. --force regrades them all the same.")
    raise typer.Exit(2 if failed else 0)


def _on_dask(address: str) -> Callable[[list[Path], list[Path]], AbstractContextManager[Results]]:
    if not address.strip():
        raise RollcallError("--scheduler is empty; give the address that `dask scheduler` prints")
    from scanner.grading.dask_client import regrade_on

    return partial(regrade_on, address)


def _print_changes(folder: Path, result: Regraded) -> None:
    changes = (
        f"the {table} table was restored" if count is None else f"{count} {table} changed"
        for table, count in result.changed.items()
    )
    print(f"{folder}: {', '.join(changes)}; the old tables are in {result.kept_in}", flush=True)
    say_what_crashed(result.summary)
