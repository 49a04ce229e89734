"""The regrade command."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from checks.errors import RollcallError
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.scanning import say_what_crashed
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
    force: Annotated[bool, typer.Option("--force", help="Also the scans that are up to date.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Grade on this Dask cluster, whose workers share the folder.")
    ] = None,
) -> None:
    """Rebuild the tables from raw/ with today's rules, and keep the old ones. No server is contacted.

    A scan that is named is always regraded. In a folder of scans, only the stale ones are.
    """
    regrade_all = regrade_here if scheduler is None else _on_dask(scheduler)
    rule_files, named = usable_rule_files(rules or ()), {path.resolve() for path in scans}
    folders = {folder.resolve(): folder for folder in find_folders(scans)}  # each once
    due = [folder for real, folder in folders.items() if force or real in named or why_stale(folder, rule_files)]
    failed = False
    try:
        with regrade_all(due, rule_files) as results:
            for folder in folders.values():
                if folder not in due:
                    print(f"{folder}: skipped, since it is up to date", flush=True)
                elif isinstance(result := next(results), RollcallError):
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
    from scanner.grading.cluster import regrade_on

    return partial(regrade_on, address)


def _print_changes(folder: Path, result: Regraded) -> None:
    changes = (
        f"the {table} table was restored" if count is None else f"{count} {table} changed"
        for table, count in result.changed.items()
    )
    print(f"{folder}: {', '.join(changes)}; the old tables are in {result.kept_in}", flush=True)
    say_what_crashed(result.summary)
