"""The `check` command."""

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
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.help import Command
from mcp_rollcall.cli.terminal import console, say
from scanner.check.result import CheckResult, Policy
from scanner.check.run import Check, run_check
from scanner.check.selection import client_ids, load_own_rules
from scanner.interrupts import Interrupted
from scanner.secrets import parse_headers

_FORMAT_BY_SUFFIX = {".xml": "junit", ".md": "markdown", ".svg": "badge", ".txt": "text"}
_TRIGGER_KINDS = tuple(ASKING_METHODS)
_READ_DESPITE_ERRORS = ("output", "output_format", "as_json", "token", "header")

# Headings in --help.
_VERDICT = "What is judged, and what fails"
_CREDENTIALS = "Credentials and headers"
_STDIO = "A stdio server"
_SIDE_EFFECTS = "Probes that may have side effects"
_OUTPUT = "Output"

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


class CheckCommand(Command):
    """Writes the file of -o after a usage error too, so that CI never reads a missing or a stale result."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        original_args = list(args)  # parsing uses them up
        try:
            return super().parse_args(ctx, args)
        except TyperException as error:
            known = [each for each in self.params if each.name in _READ_DESPITE_ERRORS]
            lenient = TyperCommand(self.name, params=known, add_help_option=False)
            given = lenient.make_context(
                self.name, original_args, resilient_parsing=True, ignore_unknown_options=True
            ).params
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
    target: Annotated[
        list[str],
        typer.Argument(metavar="URL | -- COMMAND...", help="The server's URL, or a command that starts it on stdio."),
    ],
    depth: Annotated[
        Depth,
        option(
            None,
            "How much to ask. quick settles only access, version and readiness; census gives exactly the verdict of a "
            "scan; full is for your own servers only.",
        ),
    ] = Depth.FULL,
    only: Annotated[Texts, option("RULE", "Apply only these rules or groups. Repeatable.", heading=_VERDICT)] = None,
    skip: Annotated[Texts, option("RULE", "Leave out these rules or groups. Repeatable.", heading=_VERDICT)] = None,
    rules: Annotated[
        list[Path] | None, option("FILE.py", "Also apply your own rules from this file. Repeatable.", heading=_VERDICT)
    ] = None,
    strict: Annotated[
        bool, option(None, "Also fail on should-level and inconclusive rules.", "--strict", heading=_VERDICT)
    ] = False,
    require_ready: Annotated[
        bool, option(None, "Fail unless the server is ready for 2026-07-28.", "--require-ready", heading=_VERDICT)
    ] = False,
    client: Annotated[
        Texts, option("ID", "Fail unless this client, such as python-2, can use it. Repeatable.", heading=_VERDICT)
    ] = None,
    token: Annotated[
        str | None,
        option("TOKEN", "A bearer token, sent to this server only.", heading=_CREDENTIALS, envvar="MCP_ROLLCALL_TOKEN"),
    ] = None,
    header: Annotated[
        Texts,
        option(
            "'NAME: VALUE'",
            "Send this header, and hide its value in all output. Repeatable.",
            "--header",
            "-H",
            heading=_CREDENTIALS,
        ),
    ] = None,
    origin: Annotated[
        str | None, option("URL", "Send this Origin header, which the server should accept.", heading=_CREDENTIALS)
    ] = None,
    env: Annotated[
        Texts, option("NAME=VALUE", "Set an environment variable for the command. Repeatable.", heading=_STDIO)
    ] = None,
    cwd: Annotated[Path | None, option("DIR", "Run the command in this folder.", heading=_STDIO)] = None,
    call_tools: Annotated[
        CallTools,
        option(
            None,
            "Call real tools without their required arguments, to see them refuse. safe calls only those marked "
            "read-only. A server that does not validate its input will run the tool.",
            heading=_SIDE_EFFECTS,
        ),
    ] = CallTools.NONE,
    max_tools: Annotated[
        int, option("N", "Let --call-tools call at most N tools.", heading=_SIDE_EFFECTS, min=1)
    ] = Check.max_tools,
    trigger: Annotated[
        Texts,
        option(
            "KIND=TOOL",
            "Run a tool that asks the client for something. KIND is sampling or elicitation.",
            heading=_SIDE_EFFECTS,
        ),
    ] = None,
    trigger_args: Annotated[Texts, option("KIND=JSON", "The arguments for that tool.", heading=_SIDE_EFFECTS)] = None,
    trigger_answer: Annotated[
        Texts,
        option("KIND=ANSWER", "What to answer it: text for sampling, JSON for elicitation.", heading=_SIDE_EFFECTS),
    ] = None,
    allow_risky_probes: Annotated[
        bool,
        option(
            None,
            "Also send probes that may crash the server's SDK. Only for a server that you can restart.",
            "--allow-risky-probes",
            heading=_SIDE_EFFECTS,
        ),
    ] = False,
    as_json: Annotated[bool, option(None, "The same as --format json.", "--json", heading=_OUTPUT)] = False,
    output_format: Annotated[
        Format | None, option(None, "Default: text, or what the suffix of -o implies.", "--format", heading=_OUTPUT)
    ] = None,
    output: Annotated[
        Path | None,
        option("FILE", "Also write the result to this file, even after an error.", "--output", "-o", heading=_OUTPUT),
    ] = None,
    verbose: Annotated[
        int,
        option(
            None,
            "Show each request and reply; -vv adds their headers and bodies.",
            "--verbose",
            "-v",
            heading=_OUTPUT,
            count=True,
            show_default=False,
        ),
    ] = 0,
    timeout: flags.Timeout = Check.timeout,
    insecure: Annotated[
        bool, option(None, "Do not verify TLS certificates.", "--insecure", heading=flags.NETWORK)
    ] = False,
    ca_file: flags.CaFile = None,
    proxy: flags.Proxy = None,
    allow_network: flags.AllowNetwork = None,
    json_schema: Annotated[
        bool,
        option(
            None,
            "Print the schema of --json, and exit.",
            "--json-schema",
            heading=_OUTPUT,
            callback=_print_schema,
            is_eager=True,
        ),
    ] = False,
) -> None:
    """Test one live server, and say what to fix.

    It says whether the server is ready for 2026-07-28, which rules it breaks, and which clients can use it.

    It contacts the server now, and needs no scan. `explain` and `audit` read what a scan recorded, and `verify` looks
    for damage in a scan's files.

    Exit status: 0 no must-level rule fails; 1 one does, or --strict, --require-ready or --client is not met; 2 the
    server could not be judged.
    """
    is_command = "--" in sys.argv and not target[0].lower().startswith(("http://", "https://"))
    if is_command:
        request = Check(target, token=token)
    elif len(target) == 1:
        request = Check(target[0], token=token)
    else:  # refused below, where the error also reaches the file of -o
        request = Check(shlex.join(target), token=token)

    def no_verdict(cause: object, exit_code: int = 2) -> CheckResult:
        scrubber = request.scrubber()
        return CheckResult(scrubber.clean(request.name), exit_code, scrubber.clean(str(cause)))

    try:
        if len(target) > 1 and not is_command:
            raise RollcallError("name one URL, or put -- before a stdio command")
        # The secrets come first, so that an error in any other flag is shown without them.
        request = replace(request, headers=parse_headers(header or (), "--header"), env=_parse_pairs(env, "--env"))
        request = replace(
            request,
            depth=depth,
            timeout=timeout,
            origin=origin,
            insecure=insecure,
            ca_file=ca_file,
            proxy=proxy,
            allow_network=allow_network or (),
            cwd=cwd,
            call_tools=call_tools.value,
            max_tools=max_tools,
            triggers=_parse_triggers(trigger, trigger_args, trigger_answer),
            only=only or (),
            skip=skip or (),
            own_rules=[rule for path in rules or () for rule in load_own_rules(path)],
            policy=Policy(strict, require_ready, client_ids(client or ())),
            allow_risky_probes=allow_risky_probes,
        )
        result = run_check(request)
    except RollcallError as error:
        result = no_verdict(error)
    except (Interrupted, KeyboardInterrupt) as stop:
        result = no_verdict("the check was interrupted", getattr(stop, "exit_code", 130))
    except (Exception, SystemExit) as bug:  # a traceback could show a secret, and would leave no file
        result = no_verdict(f"a bug in mcp-rollcall: {bug!r}")
    if output and str(output) != "-":  # first, as the terminal may be a pipe that has closed
        _write(result, output_format, as_json, output)
        shown = Format.TEXT
    elif output:
        shown = output_format or Format.JSON
    else:
        shown = output_format or Format.TEXT
    _show_exchanges(result, verbose)
    _print(result, Format.JSON if as_json else shown)
    raise typer.Exit(result.exit_code)


def _parse_pairs(texts: Texts, flag: str, allowed_keys: tuple[str, ...] = ()) -> dict[str, str]:
    pairs = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not key or not equals or (allowed_keys and key not in allowed_keys):
            raise RollcallError(f"{flag} must look like {'|'.join(allowed_keys) or 'NAME'}=VALUE")
        pairs[key] = value
    return pairs


def _json_object(text: str, flag: str) -> dict[str, Any]:
    try:
        return {**json.loads(text)}
    except (ValueError, TypeError) as error:
        raise RollcallError(f"{flag} needs a JSON object after the =") from error


def _parse_triggers(tools: Texts, arguments: Texts, answers: Texts) -> list[Trigger]:
    tool_of = _parse_pairs(tools, "--trigger", _TRIGGER_KINDS)
    arguments_of = _parse_pairs(arguments, "--trigger-args", _TRIGGER_KINDS)
    answer_of = _parse_pairs(answers, "--trigger-answer", _TRIGGER_KINDS)
    if without_tool := sorted((arguments_of.keys() | answer_of.keys()) - tool_of.keys()):
        raise RollcallError(f"name the tool too, with --trigger {without_tool[0]}=TOOL")
    triggers = []
    for kind, tool in tool_of.items():
        tool_arguments = _json_object(arguments_of.get(kind, "{}"), "--trigger-args")
        answer: dict[str, Any] | str | None = answer_of.get(kind)
        if kind == "elicitation":
            answer = _json_object(answer_of.get(kind, "{}"), "--trigger-answer")
        triggers.append(Trigger(kind, tool, tool_arguments, answer))
    return triggers


def _show_exchanges(result: CheckResult, verbosity: int) -> None:
    if verbosity == 0:
        return
    for place, exchange in enumerate(result.exchanges):
        say(
            f"[{place}] {exchange['probe']}: {exchange['request']} -> {exchange['reply']} "
            f"({exchange['elapsed_ms']:.0f} ms)"
        )
        if verbosity > 1:
            say(*(f"    {line}" for line in exchange["wire"]))


def _write(result: CheckResult, chosen: Format | None, as_json: bool, output: Path) -> None:
    implied = "json" if as_json else _FORMAT_BY_SUFFIX.get(output.suffix.lower(), "json")
    render = RENDERERS[chosen or implied]
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(render(result) + "\n", encoding="utf-8", errors="backslashreplace")


def _print(result: CheckResult, shown: Format) -> None:
    if shown != "text":
        print(RENDERERS[shown](result))
    elif result.access:
        terminal = console()
        for line in text_lines(result):
            terminal.print(line, soft_wrap=True)
    if result.error:
        say(f"error: {result.error}")
