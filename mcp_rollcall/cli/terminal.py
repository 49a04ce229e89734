"""The terminal: data on standard output, everything else on standard error, and nothing taken as markup."""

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

LOG_SECONDS = 30.0  # between lines of progress, where there is no terminal to redraw
UNWRAPPED = 10_000
COLUMN_GAP = 3
MIN_LABEL_WIDTH = 18


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else UNWRAPPED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, figures: bool = False) -> None:
    """Numbers are aligned right. With `figures`, so is every column but the first, which alone may wrap."""
    table, rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), list(rows)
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
    """Rows of a label and its figures. Columns that the terminal has no room for follow in further tables."""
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
        heads, *cells = ([row[place] for place in (0, *part)] for row in (columns, *rows))
        print_table(list(map(str, heads)), cells, figures=True)


def _progress_line(tally: Tally) -> str:
    counts = ", ".join(f"{tally.access[access]} {access}" for access in Access if tally.access[access])
    minutes, seconds = divmod(round(tally.seconds_left or 0), 60)
    left = "" if tally.seconds_left is None else f"; about {minutes}:{seconds:02} left"
    return f"{len(tally.finished)}/{tally.total}{': ' if counts else ''}{counts}{left}"


@contextmanager
def show_progress(tally: Tally) -> Iterator[None]:
    def bar() -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(max(tally.total, 1), len(tally.finished), width=20), Text(_progress_line(tally)))
        return grid

    def log_now_and_then() -> None:
        while not ended.wait(LOG_SECONDS):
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
