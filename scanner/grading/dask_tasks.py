"""What runs inside a Dask worker: start a child process (`dask_child`), and wait for its reply."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import distributed

POLL_SECONDS = 0.1

Request = dict[str, Any]
Reply = dict[str, str]  # with `unfit` or `error` if it failed


def worker_functions() -> tuple[Callable[[Request, str], Reply], Callable[[Request], Awaitable[Reply]]]:
    """The task that regrades a scan, and the function that checks whether a worker is fit.

    They are inner functions, which Dask sends whole. So the scheduler does not need this package, and a worker that
    lacks it can say so.
    """

    def run_child(request: Request, is_wanted: Callable[[], bool]) -> Reply:
        with tempfile.TemporaryFile() as reply, tempfile.TemporaryFile() as stderr:
            with subprocess.Popen(
                [sys.executable, "-P", "-m", "scanner.grading.dask_child"],
                stdin=subprocess.PIPE,
                stdout=reply,
                stderr=stderr,
                bufsize=0,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # only the end of its input stops it
            ) as process:
                assert process.stdin
                with suppress(BrokenPipeError):
                    process.stdin.write(json.dumps(request).encode() + b"\n")
                while process.poll() is None and is_wanted():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
            reply.seek(0)
            stderr.seek(0)
            if process.returncode == 0:
                return dict(json.load(reply))
            last = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        if process.returncode < 0:
            raise ChildProcessError(f"its process was ended by signal {-process.returncode}")
        if "No module named" in last:
            return {"unfit": f"it lacks this release of mcp-rollcall ({last}); install the same on every worker"}
        raise ChildProcessError(last)

    def task(request: Request, key: str) -> Reply:
        """Regrade in a child, and stop it if the task is cancelled. Dask itself only marks a running task so."""
        worker = distributed.get_worker()
        state = worker.state.tasks[key]
        return run_child(request, lambda: state.state != "cancelled") | {"worker": worker.address}

    async def check(request: Request) -> Reply:
        return await asyncio.to_thread(run_child, request, lambda: True)

    return task, check
