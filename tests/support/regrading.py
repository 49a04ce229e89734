"""Scans to regrade, and a way to stop a worker in the middle of one."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

import psutil

from scanner.formats.files import checksum, files_under
from scanner.formats.scans import damage_in, scans_in
from scanner.formats.tables import STORED_TABLES
from tests.support.command import COMMAND, wait_for
from tests.support.files import ROOT

# It notes which process grades, and keeps that process in the middle of its scan for as long as `hold` exists.
RULES = """
import os, time
from pathlib import Path
from mcp_rollcall import PRACTICE, rule

@rule("house.held", PRACTICE, fix="None.")
def held(seen):
    "It passes."
    here = Path(__file__).parent
    (here / f"{os.getpid()}.pid").touch()
    while (here / "hold").exists():
        time.sleep(0.01)
    yield from ()
"""


def history(folder, *formats):
    return [
        shutil.copytree(ROOT / f"tests/fixtures/format-{version}", folder / str(number))
        for number, version in enumerate(formats, 1)
    ]


def contents(folder):
    return {path: path.read_bytes() for path in files_under(folder) if path.name != ".lock"}


def tables(folder):
    return {table.file: checksum(folder / table.file) for table in STORED_TABLES}


def is_tidy(folder):
    """Whole, with one set of earlier tables and nothing left over."""
    hidden = {path.name for path in folder.glob(".*")} - {".lock"}
    return (damage_in(scans_in(folder)[0]), len(list(folder.glob("previous/*"))), hidden) == ([], 1, set())


def own_rules(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/rules.py").write_text(RULES)
    return tmp_path / "own/rules.py"


def graders(rules):
    return [int(path.stem) for path in rules.parent.glob("*.pid")]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def held_midway(rules, *arguments, **options):
    """The command, and a process that is in the middle of a scan for it."""
    (rules.parent / "hold").touch()
    command = [*COMMAND, "regrade", *arguments, "--rules", rules]
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            wait_for(lambda: graders(rules))
            yield process, psutil.Process(graders(rules)[0])
        finally:
            process.kill()
