"""`--help`, for the whole program and for each command."""

import re

import pytest
import typer.main
from typer.testing import CliRunner

from mcp_rollcall.cli.main import COMMANDS_BY_JOB, app_for
from tests.support.command import cli
from tests.support.files import ROOT

APP = app_for()
PROGRAM = typer.main.get_command(APP)
COMMANDS = {"": PROGRAM, **PROGRAM.commands, "demo serve": PROGRAM.commands["demo"].commands["serve"]}


def help_of(name, width=80):
    arguments = [*name.split(), "--help"]
    return CliRunner().invoke(APP, arguments, prog_name="mcp-rollcall", terminal_width=width).stdout


def on_one_line(text):
    return " ".join(text.split())


@pytest.mark.parametrize("width", [50, 60, 80])
@pytest.mark.parametrize("name", COMMANDS)
def test_every_text_is_shown_whole_within_the_width(name, width):
    command = COMMANDS[name]
    shown = help_of(name, width)
    texts = [command.help, *(parameter.help for parameter in command.params)]
    texts += [below.help.partition("\n\n")[0] for below in getattr(command, "commands", {}).values()]
    assert all(texts)
    assert [text for text in texts if on_one_line(text) not in on_one_line(shown)] == []
    assert max(map(len, shown.splitlines())) <= width


@pytest.mark.parametrize("columns", [52, pytest.param(80, marks=pytest.mark.slow)])
def test_help_takes_the_width_of_the_terminal(columns):
    shown = cli("scan", "--help", env={"COLUMNS": str(columns)}).stdout
    assert columns - 10 < max(map(len, shown.splitlines())) <= columns


def test_each_command_is_listed_once_under_its_job():
    sections = re.findall(r"^(\S.*):\n((?: .*\n)+)", help_of(""), re.M)
    listed = {heading: tuple(re.findall(r"^  ([a-z]+) ", rows, re.M)) for heading, rows in sections}
    assert listed == COMMANDS_BY_JOB | {"Options": ()}
    modules = {path.stem for path in (ROOT / "mcp_rollcall/cli/commands").glob("[a-z]*.py")}
    assert sorted(name for names in listed.values() for name in names) == sorted(modules)


@pytest.mark.parametrize("name", ["check", "verify", "audit", "explain"])
def test_commands_that_sound_alike_point_to_each_other(name):
    others = {"check", "verify", "audit", "explain"} - {name}
    assert len(others & set(re.findall(r"`(\w+)`", help_of(name)))) >= 2
