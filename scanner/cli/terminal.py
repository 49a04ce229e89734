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

from checks.access import Access
from checks.text import printable
from scanner.crawl.tally import Tally

LOG_SECONDS = 30.0  # between lines of progress, where there is no terminal to redraw
UNWRAPPED = 10_000


def console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if is_terminal else UNWRAPPED
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


class LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int | None = None) -> None:
    """Columns of numbers are aligned right, and so is every column after the first `text_columns`."""
    table, rows = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), list(rows)
    for place, name in enumerate(columns):
        is_numeric = bool(rows) and all(isinstance(row[place], int | float | None) for row in rows)
        is_numeric |= text_columns is not None and place >= text_columns
        table.add_column(Text(printable(name)), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    console().print(table)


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
