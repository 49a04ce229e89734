"""The `verify` command."""

import typer

from checks.errors import RollcallError
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.terminal import say
from scanner.formats.scans import Scan, damage_in, find_folders, scans_in


def verify(scans: flags.Scans) -> None:
    """Look for damaged or missing files in saved scans.

    It compares each file with its checksum, as you would after a copy or before a backup. It says nothing about the
    verdicts: `audit` helps you judge those, and `check` tests a live server.

    Exit status: 0 no file is damaged; 2 one is damaged or missing.
    """
    failed = False
    for folder in find_folders(scans):
        try:
            scan = scans_in(folder)[0]
            damage = damage_in(scan)
        except RollcallError as error:
            damage = [str(error)]
        for line in damage:
            say(f"error: {line}")
        if damage:
            failed = True
        else:
            print(f"{folder}: {_describe_undamaged(scan)}")
    raise typer.Exit(2 if failed else 0)


def _describe_undamaged(scan: Scan) -> str:
    checked = [checksum for checksum in scan.checksums.values() if checksum]
    if checked:
        return f"{len(checked)} files are whole"
    if scan.status == "running" or scan.is_exported:
        return "it has no checksums"
    return "it has no checksums; a regrade adds them"
