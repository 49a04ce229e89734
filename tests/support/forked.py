"""Fork commands and grading workers from a process that has done their imports, which saves most of a second each."""

import gc
import multiprocessing
import multiprocessing.forkserver
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from mcp_rollcall.cli.main import app_for, run
from scanner.grading import workers
from tests.support.shortcuts import blank_charts, no_fsync

_PRELOADED = ["mcp_rollcall.routines.run", "scanner.grading.parquet", "duckdb", "jsonschema_rs", __name__]
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(_PRELOADED)
app_for()  # which imports every command


def forked_grading_workers():
    """A patch under which this process forks its grading workers. A command that it runs still spawns its own."""

    def get_context(_method):
        multiprocessing.forkserver.ensure_running()  # now, since signals are blocked while a worker starts
        return _FORKS

    return patch.object(workers, "multiprocessing", SimpleNamespace(get_context=get_context))


def _main(arguments, environment, outputs):
    gc.freeze()  # as the command's own entry point does
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv[1:] = arguments
    with blank_charts(), no_fsync():
        run(app_for(*arguments[:1]))


def run_forked(arguments, environment, timeout):
    """Run the command with these arguments, and return what `subprocess.run` would."""
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        process = _FORKS.Process(target=_main, args=(arguments, environment, outputs))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, timeout)
        return subprocess.CompletedProcess(arguments, process.exitcode, *(path.read_text() for path in outputs))
