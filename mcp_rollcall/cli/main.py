"""Assembles the commands into `mcp-rollcall`, and turns errors and signals into exit codes."""

import io
import logging
import os
import signal
import sys
import traceback
from importlib import import_module
from typing import Annotated

import typer

from checks.errors import RollcallError
from checks.version import NAME, VERSION
from mcp_rollcall.cli.help import Command, Group
from mcp_rollcall.cli.terminal import LogHandler, say
from scanner.interrupts import Interrupted
from scanner.secrets import without_query

CRASHED = 3  # Python's own 1 would read as a partial scan, or as a failed check

COMMANDS_BY_JOB = {
    "Test one server, or try the demo": ("check", "rules", "demo"),
    "Scan many servers": ("targets", "scan"),
    "Look after saved scans": ("audit", "mark", "verify", "regrade"),
    "Read the results": ("report", "query", "diff", "history", "explain"),
    "Publish": ("run", "export", "forget"),
}
_JOB_OF = {name: job for job, names in COMMANDS_BY_JOB.items() for name in names}
_EPILOG = """\
Four commands sound alike. `check` tests a live server. `explain` shows why one server got its verdict in a saved scan.
`audit` shows a sample of a scan's verdicts, for you to judge the scan. `verify` only looks for damaged files.

`mcp-rollcall COMMAND --help` describes a command.
"""


def app_for(first_argument: str = "") -> typer.Typer:
    """The app with only the named command, or with all if none is named. Loading all can take longer than a command."""
    app = typer.Typer(
        cls=Group,
        epilog=_EPILOG,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_top_level)
    for name in [first_argument] if first_argument in _JOB_OF else _JOB_OF:
        module = import_module(f"mcp_rollcall.cli.commands.{name}")
        if name == "demo":  # the only one with a subcommand
            app.add_typer(module.app, name=name, rich_help_panel=_JOB_OF[name])
        else:
            command_class = getattr(module, f"{name.title()}Command", Command)  # a few parse their arguments specially
            app.command(cls=command_class, rich_help_panel=_JOB_OF[name])(getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(NAME, VERSION)
        raise typer.Exit


def _top_level(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Take a census of remote MCP servers: which answer, which are ready for the 2026-07-28 protocol, and what changes.

    New here? `mcp-rollcall demo` shows it all offline, on synthetic servers.
    """


def _raise_interrupted(number: int, _: object) -> None:
    raise Interrupted(number)


def run(app: typer.Typer) -> None:
    """Run the command line. An expected error takes one line and exits 2; a bug prints its traceback and exits 3."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for logger in map(logging.getLogger, ("scanner", "analysis", "mcp_rollcall")):
        logger.addHandler(LogHandler())
        logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _raise_interrupted)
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
