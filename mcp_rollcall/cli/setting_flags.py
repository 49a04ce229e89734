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


def _flag(kind: Any, help: str, metavar: str | None = None, **more: Any) -> Any:
    return Annotated[kind, typer.Option(help=help, metavar=metavar, **more)]


FLAGS: dict[str, Any] = {
    "registry": _flag(str | None, "A registry. Default: the official one.", "URL"),
    "targets": _flag(Path | None, "A saved dump or a list of URLs, in place of a registry.", "FILE"),
    "registry_header": _flag(
        list[str] | None, f"A credential for the registry. Repeatable; or lines in {HEADERS_VARIABLE}.", "'NAME: VALUE'"
    ),
    "contact": _flag(
        str | None, "Your mail address or URL, for the User-Agent.", "ADDRESS", envvar="MCP_ROLLCALL_CONTACT"
    ),
    "depth": _flag(ScanDepth, "quick decides readiness alone."),
    "timeout": flags.Timeout,
    "concurrency": _flag(int, "Most hosts at once."),
    "host_rate": _flag(float, "Most requests a second to one host; 0 lifts it."),
    "address_concurrency": _flag(int, "Most requests at once to one address."),
    "allow_network": flags.AllowNetwork,
    "exclude": _flag(list[Path] | None, "Hosts, domains and CIDRs to leave alone. Repeatable.", "FILE"),
    "robots": _flag(RobotsPolicy, "Obey only a robots.txt group that names us, or the * group too."),
    "sample": _flag(int | None, "Visit a random sample of this many endpoints.", "N"),
    "per_host": _flag(int | None, "A pilot: this many endpoints of each host, in a series of its own.", "N"),
    "seed": _flag(int, "The sample's seed.", "S"),
    "patience": _flag(float, "How long to wait for our own network, or for the registry.", "SECONDS"),
    "deadline": _flag(float | None, "Stop probing this long after the start. The scan can be continued.", "SECONDS"),
    "brake": _flag(bool, "Stop when bans surge, or when most hosts give one reply."),
    "ca_file": flags.CaFile,
    "proxy": flags.Proxy,
    "series": _flag(str | None, "A public name for the scans that this one is compared with.", "NAME"),
    "vantage": _flag(str | None, "A public label for where the scan runs.", "LABEL"),
    "rules": flags.Rules,
}
_FILE = _flag(Path | None, "A TOML file of these settings. Flags outrank it.", "FILE")

Command = Callable[..., None]


def with_settings(*, but: Collection[str] = (), file_in: str | None = None) -> Callable[[Command], Command]:
    """Give a command the flags in place of its first parameter, which gets the record that they make.

    With `file_in`, the folder in that argument may hold the settings file, and the second parameter gets the file.
    """
    names = [name for name in FLAGS if name not in but]

    def keyword(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(context: typer.Context, settings: Path | None, **arguments: Any) -> None:
            values = {name: arguments.pop(name) for name in names}
            given = {name: value for name, value in values.items() if _was_given(context, name)}
            if lines := [*filter(str.strip, os.environ.get(HEADERS_VARIABLE, "").splitlines())]:
                given["registry_header"] = [*lines, *given.get("registry_header", ())]
            if file_in and not settings and (arguments[file_in] / SETTINGS_FILE).is_file():
                settings = arguments[file_in] / SETTINGS_FILE
            command(make_settings(given, settings), *[settings] * bool(file_in), **arguments)

        own = list(inspect.signature(command).parameters.values())[2 if file_in else 1 :]
        added = [keyword(name, FLAGS[name], _default(name)) for name in names]
        added += [keyword("settings", _FILE, None), keyword("context", typer.Context)]
        run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return run

    return decorate


def _default(name: str) -> Any:
    default = getattr(Settings(), name)
    return None if default == () else default


def _was_given(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"
