"""The check command."""

import json
import shlex
import sys
from dataclasses import replace
from enum import StrEnum
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand
from typer.exceptions import TyperException

from checks.errors import RollcallError
from checks.observation.transcript import Depth
from checks.plan.calls import ASKING_METHODS
from checks.plan.scope import Trigger
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.check_formats import RENDERERS, text_lines
from mcp_rollcall.cli.terminal import console, say
from scanner.check.result import CheckResult, Policy
from scanner.check.run import Check, run_check
from scanner.check.selection import client_ids, load_house_rules
from scanner.interrupts import Interrupted
from scanner.secrets import parse_headers

_BY_SUFFIX = {".xml": "junit", ".md": "markdown", ".svg": "badge", ".txt": "text"}
_KINDS = tuple(ASKING_METHODS)
_READ_DESPITE_ERRORS = ("output", "output_format", "as_json", "token", "header")

Texts = list[str] | None


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    JUNIT = "junit"
    MARKDOWN = "markdown"
    BADGE = "badge"


class CallTools(StrEnum):
    NONE = "none"
    SAFE = "safe"
    ALL = "all"


class CheckCommand(TyperCommand):
    """Leaves the file of -o after a usage error too, so that CI never reads a missing or a stale result."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        typed = list(args)  # parsing uses them up
        try:
            return super().parse_args(ctx, args)
        except TyperException as error:
            known = [each for each in self.params if each.name in _READ_DESPITE_ERRORS]
            lenient = TyperCommand(self.name, params=known, add_help_option=False)
            given = lenient.make_context(self.name, typed, resilient_parsing=True, ignore_unknown_options=True).params
            if given["output"] and str(given["output"]) != "-":
                headers = {line: line.partition(":")[2].strip() for line in given["header"] or ()}
                cause = Check("", token=given["token"], headers=headers).scrubber().clean(error.format_message())
                _write(CheckResult("", error=cause), given["output_format"], given["as_json"], Path(given["output"]))
            raise


def _print_schema(wanted: bool) -> None:
    if wanted:
        print(files("scanner.check").joinpath("result.schema.json").read_text(), end="")
        raise typer.Exit


def check(
    target: Annotated[list[str], typer.Argument(metavar="URL | -- COMMAND...", help="The server.")],
    depth: Annotated[Depth, typer.Option(help="census gives exactly the verdict of a scan.")] = Depth.FULL,
    token: Annotated[
        str | None, typer.Option(envvar="MCP_ROLLCALL_TOKEN", help="A bearer token for this origin.")
    ] = None,
    header: Annotated[
        Texts, typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="Repeatable; kept secret.")
    ] = None,
    origin: Annotated[
        str | None, typer.Option(help="An Origin that the server should accept, sent throughout.")
    ] = None,
    env: Annotated[Texts, typer.Option(metavar="NAME=VALUE", help="For the stdio command. Repeatable.")] = None,
    cwd: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to run the stdio command.")] = None,
    only: Annotated[Texts, typer.Option(metavar="RULE", help="Only these rules or groups. Repeatable.")] = None,
    skip: Annotated[Texts, typer.Option(metavar="RULE", help="Not these rules or groups. Repeatable.")] = None,
    rules: Annotated[list[Path] | None, typer.Option(metavar="FILE.py", help="Your own rules. Repeatable.")] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Should-level and inconclusive rules fail too.")] = False,
    require_ready: Annotated[bool, typer.Option("--require-ready", help="Fail unless the server is ready.")] = False,
    client: Annotated[Texts, typer.Option(metavar="ID", help="Fail unless this client works. Repeatable.")] = None,
    call_tools: Annotated[
        CallTools, typer.Option(help="Call real tools without their required arguments; safe takes read-only ones.")
    ] = CallTools.NONE,
    max_tools: Annotated[int, typer.Option(min=1, help="Most tools that --call-tools calls.")] = Check.max_tools,
    trigger: Annotated[
        Texts, typer.Option(metavar="KIND=TOOL", help="Run a tool that asks for sampling or elicitation.")
    ] = None,
    trigger_args: Annotated[Texts, typer.Option(metavar="KIND=JSON", help="The arguments of that tool.")] = None,
    trigger_answer: Annotated[
        Texts, typer.Option(metavar="KIND=ANSWER", help="Text to sample, or a form as JSON.")
    ] = None,
    allow_risky_probes: Annotated[
        bool, typer.Option("--allow-risky-probes", help="For your own server: send even what may crash its SDK.")
    ] = False,
    as_json: flags.AsJson = False,
    output_format: Annotated[
        Format | None, typer.Option("--format", help="Default: text, or by the suffix of -o.")
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Written on any exit.")] = None,
    verbose: Annotated[int, typer.Option("--verbose", "-v", count=True, help="Show exchanges; twice for bodies.")] = 0,
    timeout: flags.Timeout = Check.timeout,
    insecure: Annotated[bool, typer.Option("--insecure", help="Do not verify TLS certificates.")] = False,
    ca_file: flags.CaFile = None,
    proxy: flags.Proxy = None,
    allow_network: flags.AllowNetwork = None,
    json_schema: Annotated[
        bool, typer.Option("--json-schema", callback=_print_schema, is_eager=True, help="Print the schema of --json.")
    ] = False,
) -> None:
    """Judge one server. Exit 0 no must rule fails, 1 one does, 2 it could not be judged."""
    is_command = "--" in sys.argv and not target[0].lower().startswith(("http://", "https://"))
    request = Check(target if is_command else shlex.join(target) if len(target) > 1 else target[0], token=token)

    def no_verdict(cause: object, exit_code: int = 2) -> CheckResult:
        name, error = map(request.scrubber().clean, (request.name, str(cause)))
        return CheckResult(name, exit_code, error)

    try:
        if len(target) > 1 and not is_command:
            raise RollcallError("name one URL, or put -- before a stdio command")
        request = replace(request, headers=parse_headers(header or (), "--header"), env=_pairs(env, "--env"))
        request = replace(
            request, depth=depth, timeout=timeout, origin=origin, insecure=insecure, ca_file=ca_file, proxy=proxy,
            allow_network=allow_network or (), cwd=cwd, call_tools=call_tools.value, max_tools=max_tools,
            triggers=_triggers(trigger, trigger_args, trigger_answer), only=only or (), skip=skip or (),
            house_rules=[rule for path in rules or () for rule in load_house_rules(path)],
            policy=Policy(strict, require_ready, client_ids(client or ())), allow_risky_probes=allow_risky_probes,
        )  # fmt: skip
        result = run_check(request)
    except RollcallError as error:
        result = no_verdict(error)
    except (Interrupted, KeyboardInterrupt) as stop:
        result = no_verdict("the check was interrupted", getattr(stop, "exit_code", 130))
    except (Exception, SystemExit) as bug:  # a traceback could show a secret, and would leave no file
        result = no_verdict(f"a bug in mcp-rollcall: {bug!r}")
    shown = output_format or (Format.JSON if output else Format.TEXT)
    if output and str(output) != "-":  # first, as the terminal may be a pipe that has closed
        _write(result, output_format, as_json, output)
        shown = Format.TEXT
    _show_exchanges(result, verbose)
    _print(result, Format.JSON if as_json else shown)
    raise typer.Exit(result.exit_code)


def _pairs(texts: Texts, flag: str, keys: tuple[str, ...] = ()) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or ()]
    if not all(key and equals and (not keys or key in keys) for key, equals, _ in pairs):
        raise RollcallError(f"{flag} must look like {'|'.join(keys) or 'NAME'}=VALUE")
    return {key: value for key, _, value in pairs}


def _json_object(text: str, flag: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError) as error:
        raise RollcallError(f"{flag} needs a JSON object after the =") from error


def _triggers(tools: Texts, arguments: Texts, answers: Texts) -> list[Trigger]:
    named = _pairs(tools, "--trigger", _KINDS)
    given, stubs = _pairs(arguments, "--trigger-args", _KINDS), _pairs(answers, "--trigger-answer", _KINDS)
    if orphans := sorted((given.keys() | stubs.keys()) - named.keys()):
        raise RollcallError(f"name the tool too, with --trigger {orphans[0]}=TOOL")
    return [
        Trigger(
            kind,
            tool,
            _json_object(given.get(kind, "{}"), "--trigger-args"),
            _json_object(stubs.get(kind, "{}"), "--trigger-answer") if kind == "elicitation" else stubs.get(kind),
        )
        for kind, tool in named.items()
    ]


def _show_exchanges(result: CheckResult, verbosity: int) -> None:
    for place, exchange in enumerate(result.exchanges if verbosity else ()):
        say(
            f"[{place}] {exchange['probe']}: {exchange['request']} -> {exchange['reply']} "
            f"({exchange['elapsed_ms']:.0f} ms)"
        )
        for line in exchange["wire"] if verbosity > 1 else ():
            say(f"    {line}")


def _write(result: CheckResult, chosen: Format | None, as_json: bool, output: Path) -> None:
    in_file = chosen or ("json" if as_json else _BY_SUFFIX.get(output.suffix.lower(), "json"))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(RENDERERS[in_file](result) + "\n", encoding="utf-8", errors="backslashreplace")


def _print(result: CheckResult, shown: Format) -> None:
    if shown != "text":
        print(RENDERERS[shown](result))
    elif result.access:
        terminal = console()
        for line in text_lines(result):
            terminal.print(line, soft_wrap=True)
    if result.error:
        say(f"error: {result.error}")
