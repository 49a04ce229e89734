"""Regrade many scans on a Dask cluster, one task for each. Only paths travel: the workers share the folder."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from scanner.formats.folder import ScanFolder
from scanner.grading.dask_child import grading_versions
from scanner.grading.own_rules import checksums_of
from scanner.grading.regrade import Regraded, Results, new_regrade_id, regraded_by

try:
    import dask.config
    import dask.utils
    import distributed

    from scanner.grading.dask_tasks import POLL_SECONDS, Reply, Request, worker_functions
except ImportError as error:
    raise RollcallError(f"--scheduler needs Dask ({error}); install mcp-rollcall with its extra `dask`") from error

log = logging.getLogger(__name__)

RETRIES = 2  # after the death of a worker's child; for that of a worker, the scheduler has its `allowed-failures`
CLOSING_SECONDS = 2.0


@contextmanager
def regrade_on(address: str, folders: Sequence[Path], rule_files: Sequence[Path]) -> Iterator[Results]:
    """Regrade these scans on the cluster at `address`, and yield their results in order.

    Nothing is touched unless every worker is fit. Leaving the `with` statement stops the tasks that are still running.
    """
    for name in ("distributed", "distributed.client"):  # or they would tell each failure again, with tracebacks
        logging.getLogger(name).setLevel(logging.CRITICAL)
    job = _Regrade(address, rule_files)
    try:
        job.check_workers(folders)
        yield job.results(folders)
    finally:
        job.close()


class _Client(distributed.Client):  # type: ignore[misc]
    def __del__(self) -> None:
        """Do nothing. Dask's would hold up the exit for a minute, trying to close a client that never connected."""


def _connect(address: str, seconds: float) -> _Client:
    """Connect to a scheduler. A thread does it, since Dask waits for ever on a peer that accepts and says nothing."""
    connected: Future[_Client] = Future()

    def connect() -> None:
        try:
            connected.set_result(_Client(address, timeout=seconds, set_as_default=False))
        except Exception as error:  # of many kinds, by what is wrong with the address and what answers there
            connected.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    try:
        return connected.result(seconds)
    except Exception as error:
        cause = f"within {seconds:g} s" if isinstance(error, TimeoutError) else f"({error})"
        raise RollcallError(
            f"no Dask scheduler answers at {address} {cause}; give the address that `dask scheduler` prints"
        ) from error


class _Regrade:
    """One regrade of many scans on a cluster."""

    def __init__(self, address: str, rule_files: Sequence[Path]) -> None:
        self._address = address
        self._id = new_regrade_id()
        self._task, self._check = worker_functions()
        self._environment = {
            "versions": grading_versions(),
            "rule_files": list(map(str, rule_files)),
            "rule_checksums": checksums_of(rule_files),
        }
        self._timeout = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._client = _connect(address, self._timeout)
        self._had_workers_at = time.monotonic()

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(CLOSING_SECONDS)

    def check_workers(self, folders: Sequence[Path]) -> None:
        """Raise a RollcallError if any worker is unfit. One that joins later is checked with each task."""
        if not self._threads():
            log.info("Waiting for a Dask worker.")
            while not self._threads():
                time.sleep(POLL_SECONDS)
        versions = self._ask(self._client.get_versions)
        ours = _python_in(versions["client"])
        for worker, theirs in sorted(versions["workers"].items()):
            if (python := _python_in(theirs)) != ours:  # our bytecode could crash it
                raise _refusal(worker, f"it has Python {python}, not {ours}; install the same on every worker")
        request = self._request(folders, None)
        replies = self._ask(lambda: self._client.run(self._check, request, on_error="ignore"))
        for worker, reply in sorted(replies.items()):
            if "unfit" in reply:
                raise _refusal(worker, reply["unfit"])

    def results(self, folders: Sequence[Path]) -> Results:
        """Submit a task for each folder, and yield the results in order.

        There are never more tasks than threads, since Dask blames a worker's death also on those that only wait there.
        """
        waiting = deque(enumerate(folders))
        running: dict[Path, distributed.Future[Reply]] = {}
        done: dict[Path, Regraded | RollcallError] = {}
        for due in folders:
            while due not in done:
                for _ in range(min(len(waiting), self._threads() - len(running))):
                    number, folder = waiting.popleft()
                    key = f"regrade-{self._id}-{number}"
                    request = self._request([folder], self._id)
                    running[folder] = self._client.submit(self._task, request, key, key=key, retries=RETRIES)
                time.sleep(POLL_SECONDS)
                for folder in [folder for folder, future in running.items() if future.done()]:
                    with suppress(TimeoutError):  # the reply died with its worker, and the task runs again
                        done[folder] = self._outcome(folder, running[folder])
                        running.pop(folder).release()
            yield done[due]

    def _request(self, folders: Sequence[Path], regrade_id: str | None) -> Request:
        return self._environment | {"folders": [str(folder.absolute()) for folder in folders], "regrade_id": regrade_id}

    def _outcome(self, folder: Path, future: "distributed.Future[Reply]") -> Regraded | RollcallError:
        try:
            reply = future.result(self._timeout)
        except TimeoutError:
            raise
        except CancelledError as error:
            raise self._cluster_lost() from error
        except distributed.KilledWorker:
            return RollcallError(f"cannot regrade {folder}: each worker that tried it died, perhaps for lack of memory")
        except Exception as error:
            return RollcallError(f"cannot regrade {folder} on Dask: {error}")
        if "unfit" in reply:
            raise _refusal(reply["worker"], reply["unfit"])
        if "error" in reply:
            return RollcallError(reply["error"].replace(str(folder.absolute()), str(folder)))
        if regraded := regraded_by(self._id, ScanFolder(folder)):
            return regraded
        raise _refusal(reply["worker"], f"it regraded its own copy of {folder.absolute()}; share the folder with it")

    def _threads(self) -> int:
        """How many threads the workers have. None at all is an error only after the time-out: a worker may restart."""
        if threads := sum(self._ask(self._client.nthreads).values()):
            self._had_workers_at = time.monotonic()
        elif time.monotonic() - self._had_workers_at > self._timeout:
            raise RollcallError(
                f"the Dask scheduler at {self._address} has had no worker for {self._timeout:g} s; "
                f"start one with `dask worker {self._address}`, and run the command again"
            )
        return int(threads)

    def _ask(self, question: Callable[[], Any]) -> Any:
        """Call a method of the client with a deadline, which it does not have of its own."""
        try:
            return self._client.sync(question, callback_timeout=self._timeout)
        except Exception as error:
            raise self._cluster_lost() from error

    def _cluster_lost(self) -> RollcallError:
        return RollcallError(
            f"the Dask cluster at {self._address} stopped answering; the scans are whole, so run again"
        )


def _python_in(versions: dict[str, Any]) -> str:
    return ".".join(versions["packages"]["python"].split(".")[:2])


def _refusal(worker: str, reason: str) -> RollcallError:
    return RollcallError(f"the Dask worker {worker} is refused: {reason}")
