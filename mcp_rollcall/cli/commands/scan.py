"""The `scan` command."""

from pathlib import Path
from typing import Annotated

import typer

from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.scan_summary import say_summary
from mcp_rollcall.cli.setting_flags import with_settings
from mcp_rollcall.cli.terminal import say, show_progress
from scanner.formats.manifest import timestamp
from scanner.interrupts import Interrupted
from scanner.scan.run import run_scan
from scanner.settings import Settings


@with_settings()
def scan(
    settings: Settings,
    out: Annotated[
        Path | None,
        option("DIR", "The scan folder. An unfinished scan there is continued. Default: data/scans/<UTC time>."),
    ] = None,
) -> None:
    """Probe every endpoint in a registry or a list, and save the scan.

    It only reads, and calls no tool. The scan folder gets each request and reply, and Parquet tables of the verdicts.
    After Ctrl-C, the same command with the same --out continues.

    Exit status: 0 the scan is complete; 1 it is partial or suspect; 2 it could not run; 3 a bug in mcp-rollcall.
    """
    out = out or Path("data/scans") / timestamp()
    try:
        manifest = run_scan(settings, out, show_progress)
    except (Interrupted, KeyboardInterrupt):
        say(f"Stopped and saved. To continue, run the same command with --out {out}")
        raise
    say_summary(manifest)
    if manifest.get("stopped"):
        say(f"To go on with those that were not probed, run the same command with --out {out}")
    if manifest["status"] != "complete":
        say(f"`mcp-rollcall audit {out}` shows the evidence, and `mcp-rollcall mark` overrules this.")
    print(out)
    raise typer.Exit(0 if manifest["status"] == "complete" else 1)
