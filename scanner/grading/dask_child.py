"""The process that a Dask worker starts for one request, since it may not use multiprocessing itself.

It reads the request from standard input, writes the reply to standard output, and stops when its input ends.
"""

import json
import os
import sys
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from checks.version import NAME, RULESET_VERSION, VERSION
from scanner.check.selection import load_own_rules
from scanner.formats.files import source_checksum
from scanner.grading.own_rules import checksums_of
from scanner.grading.regrade import regrade
from scanner.grading.workers import WorkerPool

LOCK_SECONDS = 10.0  # for the child of a dead worker to let go of the scan
CLEANUP_SECONDS = 5.0  # to tidy up in
_LIBRARIES = ("idna", "jsonschema", "jsonschema-rs", "polars")  # that a verdict or a table rests on


def grading_versions() -> dict[str, str]:
    """What must be equal on two machines, for them to write the same tables."""
    ours = {NAME: VERSION, "ruleset": str(RULESET_VERSION), "source code": source_checksum("checks", "scanner")[:12]}
    return ours | {library: version(library) for library in _LIBRARIES}


def _check_environment(request: dict[str, Any]) -> None:
    """Raise a RollcallError unless this machine has the client's versions, and sees its folders and rule files."""
    ours = grading_versions()
    for name, wanted in request["versions"].items():
        if ours.get(name) != wanted:
            raise RollcallError(f"it has {name} {ours.get(name)}, not {wanted}; install the same on every worker")
    rule_files = [Path(name) for name in request["rule_files"]]
    for path in (*request["folders"], *request["rule_files"]):
        if not os.access(path, os.R_OK):
            raise RollcallError(f"it does not see {path}; share it with every worker, at that path")
    if checksums_of(rule_files) != request["rule_checksums"]:
        raise RollcallError(f"it sees other rules in {', '.join(request['rule_files'])}; give every worker the same")
    for file in rule_files:
        load_own_rules(file)  # the grader would go on without a file that raises


def _handle(request: dict[str, Any], workers: WorkerPool) -> dict[str, str]:
    """Regrade the request's folders, and return the reply. With no `regrade_id`, only check that this worker is fit."""
    try:
        _check_environment(request)
    except (RollcallError, OSError) as error:
        return {"unfit": str(error)}
    if not request["regrade_id"]:
        return {}
    rule_files = [Path(name) for name in request["rule_files"]]
    try:
        for folder in request["folders"]:
            regrade(Path(folder), rule_files, workers, request["regrade_id"], LOCK_SECONDS)
    except RollcallError as error:
        return {"error": str(error)}
    return {}


def main() -> None:
    def stop_when_abandoned() -> None:
        os.read(0, 1)  # returns when the worker gives up or dies
        threading.Thread(target=workers.close, daemon=True).start()
        time.sleep(CLEANUP_SECONDS)
        os._exit(1)

    request = json.loads(sys.stdin.readline())
    workers = WorkerPool(cores=1)  # Dask counts a task as one core
    with os.fdopen(os.dup(1), "w") as reply:
        os.dup2(2, 1)  # an own rule may print
        threading.Thread(target=stop_when_abandoned, daemon=True).start()
        try:
            json.dump(_handle(request, workers), reply)
        finally:
            workers.close()


if __name__ == "__main__":
    main()
