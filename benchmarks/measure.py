"""What a command costs, in this checkout or in another."""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from os import environ
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).resolve().parent.parent
SAMPLE_SECONDS = 0.5


class Cost(NamedTuple):
    seconds: float
    cpu: float  # seconds, workers included
    peak: float  # MB: the largest sum of resident sizes


def timed(*arguments: object, checkout: Path | None = None) -> Cost:
    """Run `mcp-rollcall` with these arguments, and exit if it fails."""
    root = Path(checkout or HERE).resolve()
    entry = "mcp_rollcall" if (root / "mcp_rollcall/__main__.py").exists() else "scanner"  # as in version 0.1.0
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    started = time.monotonic()
    peak = 0
    command = psutil.Popen(
        [sys.executable, "-P", "-m", entry, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        env=environ | {"PYTHONPATH": str(root)},
    )
    while command.returncode is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (command, *command.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            command.wait(SAMPLE_SECONDS)
    if command.returncode:
        sys.exit(f"{arguments[0]} exited with {command.returncode} in {root}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(time.monotonic() - started, cpu, peak / 2**20)
