"""Run the command in a process that is forked from one with the imports done, which saves a second a call."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from mcp_rollcall.cli.main import app_for, run
from tests.support.blank_charts import blank_charts

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["mcp_rollcall.routines.run", "duckdb", __name__])
app_for()  # which imports every command


def _main(arguments, environment, outputs):
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = arguments
    with blank_charts():
        run(app_for(*arguments[:1]))


def run_forked(arguments, environment, timeout):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_main, args=(arguments, environment, outputs))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))
