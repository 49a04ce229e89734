"""What runs inside a Dask worker: start a delegate, and wait for its reply."""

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

Order = dict[str, Any]
Reply = dict[str, str]  # with `unfit` or `error` if it failed


def errands() -> tuple[Callable[[Order, str], Reply], Callable[[Order], Awaitable[Reply]]]:
    """A task, and a question for every worker.

    Inner functions are sent whole. So the scheduler does not need this package, and a worker that lacks it can say so.
    """

    def delegate(order: Order, is_wanted: Callable[[], bool]) -> Reply:
        with tempfile.TemporaryFile() as reply, tempfile.TemporaryFile() as said:
            with subprocess.Popen(
                [sys.executable, "-P", "-m", "scanner.grading.delegate"],
                stdin=subprocess.PIPE,
                stdout=reply,
                stderr=said,
                bufsize=0,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # only the end of its input stops it
            ) as process:
                assert process.stdin
                with suppress(BrokenPipeError):
                    process.stdin.write(json.dumps(order).encode() + b"\n")
                while process.poll() is None and is_wanted():
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
            reply.seek(0)
            said.seek(0)
            if process.returncode == 0:
                return dict(json.load(reply))
            last = said.read().decode(errors="replace").strip().rpartition("\n")[2]
        if process.returncode < 0:
            raise ChildProcessError(f"its process was ended by signal {-process.returncode}")
        if "No module named" in last:
            return {"unfit": f"it lacks this release of mcp-rollcall ({last}); install the same on every worker"}
        raise ChildProcessError(last)

    def task(order: Order, key: str) -> Reply:
        """Dask cannot stop a task that is running, and only marks it."""
        worker = distributed.get_worker()
        state = worker.state.tasks[key]
        return delegate(order, lambda: state.state != "cancelled") | {"worker": worker.address}

    async def examine(order: Order) -> Reply:
        return await asyncio.to_thread(delegate, order, lambda: True)

    return task, examine
