"""The demo, and everything in the docs that can be run."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress

import pytest

import mcp_rollcall
from checks.judging.catalogue import CATALOGUE
from tests.support.command import COMMAND, cli
from tests.support.files import ROOT, blocks

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_demo_shows_a_trend_and_says_that_it_is_synthetic(demo):
    out, printed = demo
    aggregates = json.loads((out / "report/aggregates.json").read_text())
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


def test_the_readme_shows_real_output(demo):
    """A line of `...` stands for any lines, and the demo's servers take a free port here."""
    out, printed = demo
    servers, url = [], None
    try:
        for example in re.split(r"^\$ ", "".join(blocks("README.md", "console")), flags=re.M)[1:]:
            line, _, shown = example.partition("\n")
            words = [word.replace("data/demo", str(out)) for word in shlex.split(line)]
            if words == ["make", "demo"]:
                actual = printed.replace(str(out), "data/demo")
            elif words[-1] == "&":
                servers.append(
                    subprocess.Popen([*COMMAND, *words[1:-1], "--port", "0"], stdout=subprocess.PIPE, text=True)
                )
                url = servers[-1].stdout.readline().strip()
                actual = url + "\n"
            else:
                words = [url if word.startswith("http://127.0.0.1") else word for word in words[1:]]
                actual = subprocess.run([*COMMAND, *words], capture_output=True, text=True).stdout
            actual = re.sub(r" +$", "", re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8765", actual), flags=re.M)
            assert re.fullmatch(re.escape(shown).replace(re.escape("...\n"), "(?s:.*)"), actual), actual
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert url


def test_the_queries_find_something_in_the_demo_and_run_on_a_scan_of_format_1(demo):
    scans, queries = mcp_rollcall.open_scan(demo[0] / "scans"), blocks("docs/research/queries.md", "sql")
    assert len(queries) >= 16
    assert [query for query in queries if scans.query(query).is_empty()] == []
    old = mcp_rollcall.open_scan(ROOT / "tests/fixtures/format-1")
    assert [old.query(query).columns for query in queries] == [scans.query(query).columns for query in queries]


def test_generated_pages_are_current():
    assert subprocess.run([sys.executable, ROOT / "docs/generate.py", "--check"]).returncode == 0, "run make docs"


def test_local_links_in_the_docs_and_rule_ids_in_the_comparison_exist():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    known = {name for rule in CATALOGUE for name in (rule.id, f"{rule.group}.*")}
    rows = [line for line in (ROOT / "docs/servers/other-checkers.md").read_text().splitlines() if line.startswith("|")]
    assert {name for row in rows for name in re.findall(r"`([a-z]+\.[\w*-]+)`", row.split("|")[2])} <= known
