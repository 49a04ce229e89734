"""The manual's examples give what they show."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import mcp_rollcall
from analysis.figures import parse_figure
from tests.support.command import started
from tests.support.files import ROOT, blocks

PACKAGES = ("analysis", "checks", "mcp_rollcall", "scanner")
DOCUMENTED_URL = "http://127.0.0.1:8765/mcp"


def examples(page):
    """Each command in a page's console blocks, with the output that is shown for it."""
    found = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)
    assert found, f"{page} has no example"
    return found


def assert_shows(shown, printed):
    """A line of `...` stands for any lines, and `...` within a line for any part of one."""
    parts = re.split(r"^\.\.\.\n", shown, flags=re.M)
    pattern = "(?s:.*)".join(re.escape(part).replace(re.escape("..."), ".*") for part in parts)
    assert re.fullmatch(pattern, re.sub(r" +$", "", printed, flags=re.M)), printed


def follow(page, folder):
    """Run a page's examples in a shell. A server that is started with `&` takes a free port."""
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(folder), os.environ["PYTHONPATH"]]),
    }
    url = DOCUMENTED_URL
    with ExitStack() as servers:
        for command, shown in examples(page):
            if command.endswith("&"):
                server = servers.enter_context(started(*shlex.split(command)[1:-1], "--port", "0"))
                printed = server.stdout.readline()
                url = printed.strip()
            else:
                printed = subprocess.run(
                    command.replace(DOCUMENTED_URL, url),
                    shell=True,
                    cwd=folder,
                    env=environment,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    timeout=120,
                ).stdout
            assert_shows(shown, printed.replace(url, DOCUMENTED_URL))


def test_the_readme_shows_what_the_demo_prints(demo):
    ((command, shown),) = examples("README.md")
    assert command == "make demo"
    assert_shows(shown, demo[1])


@pytest.mark.parametrize("reader", ["census", "research", "servers"])
@pytest.mark.slow
def test_a_worked_example_prints_what_it_shows(reader, demo, tmp_path):
    shutil.copytree(demo[0] / "scans", tmp_path / "data/demo/scans")
    follow(f"docs/{reader}/README.md", tmp_path)


def test_the_contributors_rule_can_be_added_to_a_copy_of_the_source(tmp_path):
    page = "docs/contributing/README.md"
    for package in PACKAGES:
        shutil.copytree(ROOT / package, tmp_path / package)

    (rule,) = blocks(page, "python")
    comment, _, code = rule.partition("\n")
    rules = tmp_path / comment.removeprefix("# ")
    rules.write_text(rules.read_text() + code)

    (flaw,) = blocks(page, "diff")
    heading, kept, added = flaw.splitlines(keepends=True)
    flaws = tmp_path / heading.removeprefix("--- ").strip()
    flaws.write_text(flaws.read_text().replace(kept[1:], kept[1:] + added[1:]))

    follow(page, tmp_path)


def test_the_contributors_figure_has_a_valid_header_and_runs(demo):
    (text,) = blocks("docs/contributing/adding.md", "sql")
    sql = parse_figure("sessions", text).sql
    (row,) = mcp_rollcall.open_scan(demo[0] / "scans/2-later").query(sql).to_dicts()
    assert 0 < row["n"] < row["total"]


def test_the_queries_find_something_in_the_demo_and_run_on_a_scan_of_format_1(demo):
    scans, queries = mcp_rollcall.open_scan(demo[0] / "scans"), blocks("docs/research/queries.md", "sql")
    assert len(queries) >= 16
    assert [query for query in queries if scans.query(query).is_empty()] == []
    old = mcp_rollcall.open_scan(ROOT / "tests/fixtures/format-1")
    assert [old.query(query).columns for query in queries] == [scans.query(query).columns for query in queries]
