"""The mcp-rollcall command."""

import io
import logging
import os
import signal
import sys
import traceback
from typing import Annotated

import typer

from checks.errors import RollcallError
from checks.version import NAME, VERSION
from mcp_rollcall.cli import (
    analysing,
    catalogue,
    checking,
    demo,
    explaining,
    history,
    publishing,
    regrading,
    scanning,
    trusting,
)
from mcp_rollcall.cli.terminal import LogLines, say
from scanner.interrupts import Interrupted
from scanner.secrets import without_query

CRASHED = 3  # Python's own 1 would read as a partial scan, or as a failed check

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_PARSERS = {"check": checking.CheckCommand, "report": analysing.ReportCommand}
for command in (
    *(scanning.scan, scanning.targets, regrading.regrade, scanning.verify, trusting.audit, trusting.mark),
    *(analysing.report, analysing.query, analysing.diff, explaining.explain, history.history),
    *(publishing.run, publishing.export, publishing.forget),
    *(checking.check, catalogue.rules),
):
    app.command(cls=_PARSERS.get(command.__name__))(command)
app.add_typer(demo.app, name="demo")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(NAME, VERSION)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A polite census of remote MCP servers, and of their move to the 2026-07-28 protocol."""


def _interrupt(number: int, _: object) -> None:
    raise Interrupted(number)


def run() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for logger in map(logging.getLogger, ("scanner", "analysis", "mcp_rollcall")):
        logger.addHandler(LogLines())
        logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _interrupt)
    try:
        app(prog_name=NAME)
    except Interrupted as stop:
        sys.exit(stop.exit_code)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (RollcallError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        say(f"error: {cause}")
        sys.exit(2)
    except Exception:
        for line in traceback.format_exc().splitlines():
            say(without_query(line))
        say(f"error: this is a bug in {NAME}; what was saved is safe. Please report it with the lines above")
        sys.exit(CRASHED)
