"""Scans to regrade, and a way to stop a worker in the middle of one."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

import psutil

from scanner.formats.files import checksum
from scanner.formats.scans import damage_in, scans_in
from scanner.formats.tables import STORED_TABLES
from tests.support.command import COMMAND, wait_for
from tests.support.files import ROOT

# A rule file. It notes which process grades, and keeps it in the middle of its scan while `hold` exists.
RULES = """
import os, time
from pathlib import Path
from mcp_rollcall import PRACTICE, rule

@rule("acme.held", PRACTICE, fix="None.")
def held(seen):
    "It passes."
    here = Path(__file__).parent
    (here / f"{os.getpid()}.pid").touch()
    while (here / "hold").exists():
        time.sleep(0.01)
    yield from ()
"""


def copy_fixtures(folder, *formats):
    """Copy a fixture of each of these format versions into the folder, and return the copies."""
    return [
        shutil.copytree(ROOT / f"tests/fixtures/format-{version}", folder / str(number))
        for number, version in enumerate(formats, 1)
    ]


def table_checksums(folder):
    """The checksum of each table of a scan."""
    return {table.file: checksum(folder / table.file) for table in STORED_TABLES}


def is_tidy(folder):
    """Whether a scan is undamaged, with one set of earlier tables and nothing left over."""
    left_over = {path.name for path in folder.glob(".*")} - {".lock"}
    earlier_tables = list(folder.glob("previous/*"))
    return not damage_in(scans_in(folder)[0]) and len(earlier_tables) == 1 and not left_over


def own_rules(tmp_path):
    """Write RULES to a file, and return its path."""
    (tmp_path / "own").mkdir()
    (tmp_path / "own/rules.py").write_text(RULES)
    return tmp_path / "own/rules.py"


def grader_pids(rules):
    """The ids of the processes that have run the rule file."""
    return [int(path.stem) for path in rules.parent.glob("*.pid")]


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def held_midway(rules, *arguments, **options):
    """Start `regrade`, and yield its process and a worker that is held in the middle of a scan."""
    (rules.parent / "hold").touch()
    command = [*COMMAND, "regrade", *arguments, "--rules", rules]
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            wait_for(lambda: grader_pids(rules))
            yield process, psutil.Process(grader_pids(rules)[0])
        finally:
            process.kill()
