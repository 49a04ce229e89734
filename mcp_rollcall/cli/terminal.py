"""Prints tables, messages and progress: data on standard output, the rest on standard error, and none as markup."""

import logging
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from checks.access.classify import Access
from checks.util.text import printable
from scanner.crawl.tally import Tally

PROGRESS_LINE_SECONDS = 30.0  # between lines of progress, where there is no terminal to redraw
UNLIMITED_WIDTH = 10_000  # for a pipe or a file, where no line should wrap
COLUMN_GAP = 3
MIN_LABEL_WIDTH = 18


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else UNLIMITED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(*messages: str) -> None:
    """Print each message as a line on standard error."""
    for message in messages:
        print(printable(message), file=sys.stderr, flush=True)


class LogHandler(logging.Handler):
    """Shows log records as plain messages."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, figures: bool = False) -> None:
    """Print a table with numbers aligned right. With `figures`, so is every column but the first, which alone wraps."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(columns):
        is_numeric = bool(rows) and all(isinstance(row[place], int | float | None) for row in rows)
        is_figure = figures and place > 0
        table.add_column(
            Text(printable(name)),
            justify="right" if is_numeric or is_figure else "left",
            overflow="fold",
            no_wrap=is_figure,
        )
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    console().print(table)


def print_figures(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print rows of a label and its figures. Columns that the terminal has no room for follow in further tables."""
    widths = [max(len(str(cell)) for cell in column) + COLUMN_GAP for column in zip(columns, *rows, strict=True)]
    room = console().width - min(widths[0], MIN_LABEL_WIDTH)
    parts: list[list[int]] = []
    for place in range(1, len(columns)):
        if not parts or sum(widths[each] for each in (*parts[-1], place)) > room:
            parts.append([])
        parts[-1].append(place)
    for part in parts:
        if part is not parts[0]:
            print()
        places = [0, *part]  # each table repeats the labels
        cells = [[row[place] for place in places] for row in rows]
        print_table([columns[place] for place in places], cells, figures=True)


def _progress_line(tally: Tally) -> str:
    line = f"{len(tally.finished)}/{tally.total}"
    counts = [f"{tally.access[access]} {access}" for access in Access if tally.access[access]]
    if counts:
        line += ": " + ", ".join(counts)
    if tally.seconds_left is not None:
        minutes, seconds = divmod(round(tally.seconds_left), 60)
        line += f"; about {minutes}:{seconds:02} left"
    return line


@contextmanager
def show_progress(tally: Tally) -> Iterator[None]:
    """Show a scan's progress meanwhile: as a bar on a terminal, and otherwise as a line now and then."""

    def bar() -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(max(tally.total, 1), len(tally.finished), width=20), Text(_progress_line(tally)))
        return grid

    def log_now_and_then() -> None:
        while not ended.wait(PROGRESS_LINE_SECONDS):
            say(_progress_line(tally))

    if sys.stderr.isatty():
        with Live(get_renderable=bar, console=console(stderr=True), refresh_per_second=2, transient=True):
            yield
        return
    ended = threading.Event()
    threading.Thread(target=log_now_and_then, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
