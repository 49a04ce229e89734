"""The public functions `check` and `open_scan`."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from checks.errors import RollcallError, WithheldWarning
from checks.judging.rule import Rule
from checks.observation.transcript import Depth
from scanner.check.result import CheckResult, Policy
from scanner.check.run import Check, run_check
from scanner.check.selection import client_ids
from scanner.interrupts import Interrupted

if TYPE_CHECKING:
    import polars

    from analysis.db.dataset import Dataset


def check(
    target: str | Sequence[str],
    *,
    depth: str = "full",
    token: str | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 10.0,
    rules: Sequence[Rule] = (),
    strict: bool = False,
    require_ready: bool = False,
    allow_risky_probes: bool = False,
    clients: Sequence[str] = (),
) -> CheckResult:
    """Judge the server at a URL, or the stdio server that a list of arguments starts.

    It blocks, and calls no real tool. The arguments mean what the flags of `mcp-rollcall check` do, but `rules` takes
    rules rather than files, and `headers` is a mapping.
    """
    if depth not in tuple(Depth):
        raise RollcallError(f"depth is quick, census or full, not {depth!r}")
    policy = Policy(strict, require_ready, client_ids([clients] if isinstance(clients, str) else clients))
    request = Check(
        target,
        Depth(depth),
        timeout,
        token=token,
        headers=headers or {},
        own_rules=rules,
        policy=policy,
        allow_risky_probes=allow_risky_probes,
    )
    try:
        return run_check(request)
    except Interrupted as stop:
        raise KeyboardInterrupt from stop


class Scans:
    """The tables of one or more scans. Get one from `open_scan`."""

    def __init__(self, dataset: "Dataset") -> None:
        self._dataset = dataset

    @property
    def manifests(self) -> list[dict[str, Any]]:
        """Each scan's scan.json, oldest first."""
        return [scan.manifest for scan in self._dataset.scans]

    def query(self, sql: str) -> "polars.DataFrame":
        """Run DuckDB SQL over the tables, and return a polars DataFrame.

        It gives a `WithheldWarning` if the SQL reads something that an export among them withholds.
        """
        import duckdb
        import polars

        from analysis.db.query import dataset_for, explained
        from analysis.privacy.notices import withheld_notices

        dataset = dataset_for(sql, self._dataset)
        try:
            result = dataset.ready_for(sql).sql(sql)
            if result is not None and len(set(result.columns)) < len(result.columns):
                result = result.select("*")  # DuckDB then numbers repeated column names, which polars refuses
            frame = polars.DataFrame(result)
        except duckdb.Error as error:
            raise RollcallError(explained(error)) from error
        except polars.exceptions.ComputeError as error:
            if "interval" not in str(error):
                raise
            raise RollcallError(
                "polars cannot hold an INTERVAL; use days_between(earlier, later) or epoch()"
            ) from error
        for notice in withheld_notices(dataset.scans, sql):
            warnings.warn(notice, WithheldWarning, stacklevel=2)
        return frame


def open_scan(*paths: str | Path, allow_partial: bool = False) -> Scans:
    """Open scan folders, exports, or folders of those."""
    from analysis.db.dataset import Dataset
    from analysis.db.selection import usable_scans

    folders = [Path(path) for path in paths or ["data/scans"]]
    scans, _notes = usable_scans(folders, allow_partial=allow_partial)
    return Scans(Dataset(scans))
