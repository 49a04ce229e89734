"""Choose the scans that a report or an export may use, among those that the user named."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from checks.errors import RollcallError
from scanner.formats.scans import Scan, find_scans, refuse_future_scans, unfinished_message
from scanner.formats.series import OFFICIAL_SERIES


class Chosen(NamedTuple):
    """The scans to use, with a note on each that is left out."""

    scans: list[Scan]
    notes: list[str]
    series: dict[str, Any]  # as in aggregates.json


def one_series(paths: Sequence[Path], names: Sequence[str] = (), *, allow_partial: bool) -> Chosen:
    """The usable scans of the named series, joined if there are several. Unless told, the registry's."""
    everything = find_scans(paths)
    series = {scan.series: [each for each in everything if each.series == scan.series] for scan in everything}
    if unknown := [name for name in names if name not in series]:
        raise RollcallError(f"these scans have no series {unknown[0]}; they have {', '.join(series)}")
    names = list(dict.fromkeys(names))
    if not names:
        names = [max(series, key=lambda name: _precedence(series[name]))]
    scans, notes = _usable([scan for scan in everything if scan.series in names], allow_partial)
    others = [{"name": name, "scans": len(its_scans)} for name, its_scans in series.items() if name not in names]
    return Chosen(as_one_series(scans), notes, {"names": names, "others": others})


def _precedence(scans: Sequence[Scan]) -> tuple[object, ...]:
    """A key that is greatest for the series that a report is about if none is named."""
    last = scans[-1].manifest
    is_registry = last["source"]["kind"] != "file"
    is_usable = not scans[-1].is_pilot and not all(scan.is_void for scan in scans)
    return is_usable, last["series"] == OFFICIAL_SERIES, is_registry, len(scans), last["started_at"]


def as_one_series(scans: Sequence[Scan]) -> list[Scan]:
    """The scans under one series name, which joins theirs with `+`."""
    name = "+".join(sorted({scan.series for scan in scans}))
    return [replace(scan, manifest=scan.manifest | {"series": name}) for scan in scans]


def usable_scans(paths: Sequence[Path], *, allow_partial: bool) -> tuple[list[Scan], list[str]]:
    """The scans to use, and a note on each that is left out for being unfinished, void, partial or suspect.

    Leaving one out is an error instead if the user named it, if it is the newest finished scan that is not void, or if
    there is no such scan. `allow_partial` keeps the partial and suspect ones.
    """
    return _usable(find_scans(paths), allow_partial)


def _usable(found: Sequence[Scan], allow_partial: bool) -> tuple[list[Scan], list[str]]:
    refuse_future_scans(found)
    kept = []
    notes = []
    finished = [scan for scan in found if scan.status != "running" and not scan.is_void]
    for scan in found:
        if scan.is_trusted or (allow_partial and scan.status != "running" and not scan.is_void):
            kept.append(scan)
            continue
        if scan.is_void:
            problem = f"{scan.folder} was marked void; `mcp-rollcall mark --accept` takes that back"
        elif scan.status == "running":
            problem = unfinished_message(scan.folder)
        else:
            problem = f"{scan.folder} is {scan.status}; --allow-partial takes it all the same"
        if scan.named or not finished or scan is finished[-1]:
            raise RollcallError(problem)
        notes.append(f"Left out: {problem}.")
    return kept, notes
