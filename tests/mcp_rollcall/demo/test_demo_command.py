"""What `mcp-rollcall demo` writes and prints."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from tests.support.command import COMMAND, cli
from tests.support.files import read_json


def test_the_demo_shows_a_trend_and_says_that_it_is_synthetic(demo):
    out, printed = demo
    aggregates = read_json(out / "report/aggregates.json")
    shares = [row["share"] for row in aggregates["figures"]["trend"]["rows"]]
    assert 0 < shares[0] < shares[1] < shares[2] < shares[3] < 1
    assert {"moved", "returned"} < {row["event"] for row in aggregates["figures"]["noise_floor"]["rows"]}
    assert {"breaking", "digits_only"} < {row["change"] for row in aggregates["figures"]["tool_drift"]["rows"]}
    assert all(row["n"] for row in aggregates["figures"]["access"]["rows"] if row["unit"] == "endpoint")
    for text in (printed, (out / "report/index.html").read_text(), (out / "report/report.md").read_text()):
        assert "Synthetic data" in text
    assert "changed class" in cli("diff", out / "scans/1-early", out / "scans/2-later").stdout


@pytest.mark.slow
def test_a_terminal_of_80_columns_gets_every_word_and_figure_whole(demo, tmp_path):
    out, printed = demo
    ours, theirs = pty.openpty()
    command = [*COMMAND, "report", out / "scans", "--out", tmp_path]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"COLUMNS": "80", "TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux reports the end
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)

    def words(text):
        return set(re.sub(r"\x1b\[\d*m|─", "", text.partition("The whole report")[0]).split())

    assert words(shown.decode()) == words(printed)
