"""The layout of `--help`: commands and options under headings, and text that is wrapped but never cut off."""

import inspect
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup

_INDENT = 2
_COLUMN_GAP = 2
_MAX_NAME_WIDTH = 26  # a longer name gets a line of its own
_MIN_TEXT_WIDTH = 40  # with less room beside the names, the text goes under them

Rows = Sequence[tuple[str, str]]


class Command(TyperCommand):
    """A command whose options are listed under the headings in their `rich_help_panel`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(name for name, _ in _argument_rows(self))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        self.format_usage(ctx, formatter)
        _write_paragraphs(formatter, self.help)
        _write_sections(formatter, {"Arguments": _argument_rows(self)} | _option_sections(self, ctx))


class Group(TyperGroup):
    """A group whose commands are listed under the headings in their `rich_help_panel`, each with its whole summary."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for name, command in self.commands.items():
            heading = getattr(command, "rich_help_panel", None) or "Commands"
            sections.setdefault(heading, []).append((name, _paragraphs(command.help)[0]))
        self.format_usage(ctx, formatter)
        _write_paragraphs(formatter, self.help)
        _write_sections(formatter, sections | _option_sections(self, ctx))
        _write_paragraphs(formatter, self.epilog)


def _argument_rows(command: TyperCommand) -> Rows:
    return [(each.metavar or "", each.help or "") for each in command.params if isinstance(each, TyperArgument)]


def _option_sections(command: TyperCommand | TyperGroup, ctx: Any) -> dict[str, Rows]:
    sections: dict[str, list[tuple[str, str]]] = {"Options": []}
    for parameter in command.get_params(ctx):
        if not isinstance(parameter, TyperArgument) and (row := parameter.get_help_record(ctx)):
            heading = getattr(parameter, "rich_help_panel", None) or "Options"
            sections.setdefault(heading, []).append(row)
    return dict(sections)


def _paragraphs(text: str | None) -> list[str]:
    return inspect.cleandoc(text).split("\n\n") if text else []


def _write_paragraphs(formatter: Any, text: str | None) -> None:
    for paragraph in _paragraphs(text):
        formatter.write_paragraph()
        _write_wrapped(formatter, "", paragraph, _INDENT)


def _write_sections(formatter: Any, sections: Mapping[str, Rows]) -> None:
    """Write names and their texts in two columns, which line up across the sections."""
    name_widths = [len(name) for rows in sections.values() for name, _ in rows if len(name) <= _MAX_NAME_WIDTH]
    text_column = _INDENT + max(name_widths) + _COLUMN_GAP
    if formatter.width - text_column < _MIN_TEXT_WIDTH:
        text_column = 3 * _INDENT
    for heading, rows in sections.items():
        if rows:
            formatter.write(f"\n{heading}:\n")
        for name, text in rows:
            start = " " * _INDENT + name
            if len(start) + _COLUMN_GAP > text_column:
                formatter.write(start + "\n")
                start = ""
            _write_wrapped(formatter, start, text, text_column)


def _write_wrapped(formatter: Any, start: str, text: str, column: int) -> None:
    """Write `start`, then `text` from `column` on. Typer's own wrapping would split a flag at its hyphens."""
    wrapped = textwrap.fill(
        " ".join(text.split()),
        formatter.width,
        initial_indent=start.ljust(column),
        subsequent_indent=" " * column,
        break_on_hyphens=False,
        break_long_words=False,
    )
    formatter.write(wrapped + "\n")
