"""Running `mcp-rollcall` as its user would."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from typer.testing import CliRunner

from mcp_rollcall.cli.main import app_for
from tests.support.forked import run_forked
from tests.support.world import LOOPBACK

COMMAND = [str(Path(sys.executable).with_name("mcp-rollcall"))]
FAST = ["--allow-network", LOOPBACK, "--host-rate", "0", "--timeout", "2"]


def cli(*arguments, expect=0, env=None, **options):
    """Run the command and assert its exit code.

    With `env` or options for `subprocess`, it runs the installed script. Only then are a site's charts drawn.
    """
    words = list(map(str, arguments))
    environment = os.environ | (env or {})
    if env is None and not options:
        done = run_forked(words, environment, 120)
    else:
        done = subprocess.run(
            [*COMMAND, *words], capture_output=True, text=True, env=environment, timeout=120, **options
        )
    assert done.returncode == expect, done.stderr + done.stdout
    assert "Traceback" not in done.stderr
    return done


def one_line_error(*arguments, **options):
    """Run a command that must exit with 2, and return its one line of standard error."""
    (line,) = cli(*arguments, expect=2, **options).stderr.splitlines()
    return line


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition was not met in {seconds} s"
        time.sleep(0.01)


@contextmanager
def started(*arguments):
    """The command as a running process, whose whole group is killed at the end."""
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def printed_by(*arguments):
    """Run a command in this process, and return its standard output."""
    return CliRunner().invoke(app_for(), list(map(str, arguments)), catch_exceptions=False).stdout
