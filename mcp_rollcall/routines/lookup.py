"""The export that a report's lookup searches, when none is named."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from analysis.db.view import View
from analysis.export import export
from analysis.publication import Publication
from mcp_rollcall.routines.opt_outs import left_out_of
from scanner.formats.scans import Scan


@contextmanager
def named_export(scans: Sequence[Scan], exclude: Iterable[str]) -> Iterator[Path]:
    """A temporary named export of the scans. An anonymous one among them is handed on, for the lookup to refuse."""
    if anonymous := [scan for scan in scans if scan.is_anonymous]:
        yield anonymous[0].folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "export"
        export(View(scans, left_out=left_out_of(scans, exclude)), folder, Publication())
        yield folder
