"""The flags that make a scan's settings, declared once for every command that takes them."""

import functools
import inspect
import os
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from mcp_rollcall.cli import flags
from scanner.settings import Settings, make_settings
from scanner.settings.file import SETTINGS_FILE

HEADERS_VARIABLE = "MCP_ROLLCALL_REGISTRY_HEADERS"


class ScanDepth(StrEnum):
    QUICK = "quick"
    CENSUS = "census"


class RobotsPolicy(StrEnum):
    NAMED = "named"
    ALL = "all"


def _flag(kind: Any, metavar: str | None, help: str, heading: str | None = None, **more: Any) -> Any:
    return Annotated[kind, flags.option(metavar, help, heading=heading, **more)]


_WHAT = "What to scan"
_POLITENESS = "Politeness"
_LABELS = "Labels, which are published"

# Each field of `Settings`, as an annotation that Typer turns into a flag.
FLAGS: dict[str, Any] = {
    "registry": _flag(str | None, "URL", "The registry that lists the servers. Default: the official one.", _WHAT),
    "targets": _flag(
        Path | None,
        "FILE",
        "Take the servers from a file instead: a list of URLs, a registry dump or a client's configuration.",
        _WHAT,
    ),
    "registry_header": _flag(
        list[str] | None,
        "'NAME: VALUE'",
        f"A header with credentials for the registry. Repeatable. Also read from the lines of {HEADERS_VARIABLE}.",
        _WHAT,
    ),
    "sample": _flag(int | None, "N", "Take a random sample of N endpoints.", _WHAT),
    "per_host": _flag(
        int | None, "N", "Take at most N endpoints of each host, as a trial that is kept apart from other scans.", _WHAT
    ),
    "seed": _flag(int, "N", "The random seed of --sample and --per-host.", _WHAT),
    "depth": _flag(
        ScanDepth,
        None,
        "How much to ask each server. quick settles only access, version and readiness; census adds the other "
        "read-only probes.",
        _WHAT,
    ),
    "contact": _flag(
        str | None,
        "ADDRESS",
        "Your mail address or URL, which operators see in the User-Agent. Needed to contact public hosts.",
        _POLITENESS,
        envvar="MCP_ROLLCALL_CONTACT",
    ),
    "exclude": _flag(
        list[Path] | None,
        "FILE",
        "Do not contact the domains, URLs, networks or registry names in this file. Repeatable.",
        _POLITENESS,
    ),
    "robots": _flag(
        RobotsPolicy,
        None,
        "Which rules of a robots.txt to obey: those that name mcp-rollcall, or also those for every crawler.",
        _POLITENESS,
    ),
    "host_rate": _flag(float, "N", "Send one host at most N requests a second; 0 means no limit.", _POLITENESS),
    "concurrency": _flag(int, "N", "Visit at most N hosts at once.", _POLITENESS),
    "address_concurrency": _flag(int, "N", "Send one IP address at most N requests at once.", _POLITENESS),
    "brake": _flag(
        bool, None, "Stop early if many hosts start to block the scan, or most give the same reply.", _POLITENESS
    ),
    "timeout": flags.Timeout,
    "patience": _flag(
        float, "SECONDS", "How long to wait for your network, or the registry, to come back.", flags.NETWORK
    ),
    "allow_network": flags.AllowNetwork,
    "ca_file": flags.CaFile,
    "proxy": flags.Proxy,
    "series": _flag(str | None, "NAME", "The series that this scan joins. Trends are drawn within a series.", _LABELS),
    "vantage": _flag(str | None, "LABEL", "Where the scan runs from, such as eu-west.", _LABELS),
    "deadline": _flag(float | None, "SECONDS", "Stop probing this long after the start. The scan can be continued."),
    "rules": flags.Rules,
}
_SETTINGS_FLAG = _flag(Path | None, "FILE", "Read the scan's options from this TOML file. Flags override it.")

CommandFunction = Callable[..., None]


def with_settings(
    *, omit: Collection[str] = (), folder_argument: str | None = None
) -> Callable[[CommandFunction], CommandFunction]:
    """Add the flags to a command, and pass it the `Settings` that they make as its first parameter.

    `folder_argument` names an argument whose folder may hold the settings file. Such a command also gets the path of
    the file, or None, as its second parameter.
    """
    names = [name for name in FLAGS if name not in omit]

    def decorate(command: CommandFunction) -> CommandFunction:
        @functools.wraps(command)
        def run(context: typer.Context, settings: Path | None, **arguments: Any) -> None:
            given = _given_flags(context, {name: arguments.pop(name) for name in names})
            file = settings
            if folder_argument is None:
                command(make_settings(given, file), **arguments)
                return
            if file is None and (arguments[folder_argument] / SETTINGS_FILE).is_file():
                file = arguments[folder_argument] / SETTINGS_FILE
            command(make_settings(given, file), file, **arguments)

        # Typer reads a command's flags from its signature.
        passed_by_us = 2 if folder_argument else 1
        parameters = list(inspect.signature(command).parameters.values())[passed_by_us:]
        parameters += [_keyword(name, FLAGS[name], _default(name)) for name in names]
        parameters += [_keyword("settings", _SETTINGS_FLAG, None), _keyword("context", typer.Context)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _keyword(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)


def _default(name: str) -> Any:
    default = getattr(Settings(), name)
    return None if default == () else default


def _given_flags(context: typer.Context, values: dict[str, Any]) -> dict[str, Any]:
    """The values that come from the command line or the environment. A default must not override the settings file."""
    given = {}
    for name, value in values.items():
        source = context.get_parameter_source(name)
        if source is not None and source.name != "DEFAULT":
            given[name] = value
    headers = [line for line in os.environ.get(HEADERS_VARIABLE, "").splitlines() if line.strip()]
    if headers:
        given["registry_header"] = [*headers, *given.get("registry_header", ())]
    return given
