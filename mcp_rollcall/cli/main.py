"""The mcp-rollcall command."""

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
from mcp_rollcall.cli.terminal import LogLines, say
from scanner.interrupts import Interrupted
from scanner.secrets import without_query

CRASHED = 3  # Python's own 1 would read as a partial scan, or as a failed check

# Each command's module, in the order of the help.
_MODULES = {"scan": "scanning", "targets": "scanning", "regrade": "regrading", "verify": "scanning"}
_MODULES |= dict.fromkeys(("audit", "mark"), "trusting") | dict.fromkeys(("report", "query", "diff"), "analysing")
_MODULES |= {"explain": "explaining", "history": "history"} | dict.fromkeys(("run", "export", "forget"), "publishing")
_MODULES |= {"check": "checking", "rules": "catalogue", "demo": "demo"}


def app_for(first_argument: str = "") -> typer.Typer:
    """With just that command, if it is one: loading them all takes longer than many a command does."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for name in [first_argument] if first_argument in _MODULES else _MODULES:
        module = import_module(f"mcp_rollcall.cli.{_MODULES[name]}")
        if name == "demo":
            app.add_typer(module.app, name=name)
        else:
            app.command(cls=getattr(module, f"{name.title()}Command", None))(getattr(module, name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(NAME, VERSION)
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A polite census of remote MCP servers, and of their move to the 2026-07-28 protocol."""


def _interrupt(number: int, _: object) -> None:
    raise Interrupted(number)


def run(app: typer.Typer) -> None:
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
