"""The whole routine, for cron: scan, regrade what is stale, publish. After a kill, the same call goes on."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from analysis.publication import Publication
from analysis.site.public import PUBLIC
from analysis.site.words import count
from checks.errors import RollcallError
from mcp_rollcall.routines.freezing import suggest_freezing
from mcp_rollcall.routines.integrity import VerifyQueue
from mcp_rollcall.routines.publish import publish, withdraw
from scanner.formats.files import write_atomically
from scanner.formats.folder import ScanFolder, exclusive_lock
from scanner.formats.manifest import SCAN_MANIFEST, timestamp
from scanner.formats.scans import SET_ASIDE, Scan, readable_scans, refuse_future_scans, scans_in, without_copies
from scanner.formats.tables import STORED_TABLES
from scanner.grading.local import regrade_here
from scanner.grading.own_rules import usable_rule_files
from scanner.grading.stale import why_stale
from scanner.scan.run import Watcher, run_scan
from scanner.scan.status import series_for
from scanner.settings import Settings
from scanner.settings.file import SETTINGS_FILE

log = logging.getLogger(__name__)

LONGEST_SCAN = timedelta(hours=48)  # from its start to a last try at continuing it
_UNDER_WAY = ".under-way"  # names the scan that a run began and has not yet seen published or refused


@dataclass(frozen=True)
class RunOutcome:
    """How a run ended. The summary is its last line."""

    is_published: bool
    summary: str


def run(home: Path, settings: Settings, publication: Publication, watch: Watcher, *, scan: bool = True) -> RunOutcome:
    """Scan into `home`, unless told not to, and publish its scans if the new one can be trusted."""
    if settings.per_host is not None:
        raise RollcallError("run publishes, and a pilot is not for that; use scan --per-host")
    if (home / SCAN_MANIFEST).exists() or readable_scans(home)[0]:
        raise RollcallError(f"{home} holds scans itself; name a folder that has them in scans/, or a new one")
    (home / "scans").mkdir(parents=True, exist_ok=True, mode=0o700)
    with exclusive_lock(home):
        series = series_for(settings)
        newest = _scan(home, series, settings, watch) if scan else None
        if newest and not newest.is_trusted:
            outcome = RunOutcome(False, _why_not_published(newest))
        else:
            outcome = _check_and_publish(home, series, settings, publication)
        if scan:
            (home / _UNDER_WAY).unlink()
    return outcome


def _scans_of(home: Path, series: str) -> tuple[list[Scan], list[str]]:
    """The scans of a series, each once, and why any other folder cannot be read."""
    found, problems = readable_scans(home / "scans")
    scans = [scan for scan in without_copies(found) if scan.series == series and scan.folder.parent.name != SET_ASIDE]
    refuse_future_scans(scans)
    used = {scan.id: scan.folder for scan in scans}
    for scan in found:
        if used.get(scan.id, scan.folder) != scan.folder:
            log.warning("%s is the same scan as %s, and is not used.", scan.folder, used[scan.id])
    return scans, problems


def _is_recent(scan: Scan) -> bool:
    return scan.age < LONGEST_SCAN and not scan.is_from_the_future


def _scan(home: Path, series: str, settings: Settings, watch: Watcher) -> Scan:
    """The scan of this run: one that a killed run had finished, one that can be continued, or a new one."""
    scans, _ = _scans_of(home, series)
    note = home / _UNDER_WAY
    begun = note.read_bytes() if note.exists() else None  # only ever compared: it may hold anything
    last = scans[-1] if scans and _is_recent(scans[-1]) else None
    for scan in scans:
        if scan.status == "running" and scan is not last:
            _set_aside(scan)
    if last and last.folder.name.encode() == begun and not last.can_continue:
        return last
    folder = last.folder if last and last.can_continue else _new_folder(home / "scans")
    write_atomically(note, folder.name.encode(), among_others=True)
    run_scan(settings, folder, watch)
    return scans_in(folder)[0]


def _new_folder(parent: Path) -> Path:
    name = timestamp()
    folder = parent / name
    number = 1
    while folder.exists():
        number += 1
        folder = parent / f"{name}-{number}"
    return folder


def _set_aside(scan: Scan) -> None:
    destination = scan.folder.parent / SET_ASIDE
    destination.mkdir(exist_ok=True)
    with ScanFolder(scan.folder).locked():
        scan.folder.rename(destination / f"{scan.folder.name}-{scan.id[-6:]}")
    log.warning("The unfinished scan %s is too old to continue, and is now in %s.", scan.id, destination)


def _why_not_published(scan: Scan) -> str:
    reasons = "; ".join(scan.manifest["status_reasons"]) or "a person marked it so"
    return f"Not published: {scan.folder} is {scan.status} ({reasons}). What was published before stays."


def _check_and_publish(home: Path, series: str, settings: Settings, publication: Publication) -> RunOutcome:
    """Publish after checking the scans that are due, or all of them if publishing meets damage in another."""
    rule_files = usable_rule_files(settings.rules)
    queue = VerifyQueue(home, rule_files)
    usable, problems = _usable_scans(home, series, rule_files, queue)
    try:
        return _publish(home, usable, problems, series, settings, publication)
    except RollcallError:
        if all(map(_has_undamaged_tables, usable)):
            raise
    queue.clear()
    usable, problems = _usable_scans(home, series, rule_files, queue)
    return _publish(home, usable, problems, series, settings, publication)


def _publish(
    home: Path, usable: list[Scan], problems: list[str], series: str, settings: Settings, publication: Publication
) -> RunOutcome:
    """Publish the trusted scans, or withdraw the site if none is left, and say what was done."""
    for problem in problems:
        log.warning("Going on despite this: %s.", problem)
    scans = [scan for scan in usable if scan.is_trusted]
    if not scans:
        void = [scan for scan in usable if scan.is_void]
        if editions := withdraw(void, home, publication, settings.exclude):
            return RunOutcome(
                False, f"Not published: no scan is left that is fit for it. Withdrawn editions: {editions}."
            )
        raise RollcallError(f"{home / 'scans'} has no complete scan of the series {series} to publish")

    release = publish(usable, home, publication, settings.exclude)
    if not release.follows and publication.version not in (None, release.version):
        log.warning("Version %s was released with other content, so this is %s.", publication.version, release.version)
    if gaps := [*publication.gaps, *publication.site_gaps]:
        log.warning("%s See [publication] in %s.", " ".join(gaps), home / SETTINGS_FILE)
    suggest_freezing(home, publication, scans[-1])
    log.info("The folder to upload is %s.", home / PUBLIC)
    dataset = f"release {release.version}"
    if release.follows:
        dataset = f"an interim dataset after release {release.follows}"
    damage = f"; {len(problems)} damaged, as said above" if problems else ""
    return RunOutcome(
        True,
        f"Published: {scans[-1].folder} ({scans[-1].manifest['summary']['endpoints']} endpoints) "
        f"in {home / 'report'}, and {dataset} in {home / 'dataset'} ({count(len(scans), 'scan')}{damage}).",
    )


def _usable_scans(home: Path, series: str, rule_files: list[Path], queue: VerifyQueue) -> tuple[list[Scan], list[str]]:
    """The finished scans, and a line on each that is damaged.

    Those that are due are checked, and regraded if they are stale. One whose tables can be neither trusted nor rebuilt
    is left out.
    """
    found, problems = _scans_of(home, series)
    usable = {scan.folder: scan for scan in found if scan.status != "running"}
    due = [scan.folder for scan in queue.due(list(usable.values()))]
    stale = []
    for folder in due:
        if reason := why_stale(folder, rule_files):
            log.info("Regrading %s: %s.", folder, reason)
            stale.append(folder)
    with regrade_here(stale, rule_files) as results:
        for folder, result in zip(stale, results, strict=True):
            if isinstance(result, RollcallError):
                problems.append(str(result))
                due.remove(folder)
                if not _has_undamaged_tables(usable[folder]):
                    del usable[folder]
            else:
                ScanFolder(folder).drop_previous(except_for=result.kept_in)
                usable[folder] = scans_in(folder, named=False)[0]
    queue.requeue(usable[folder] for folder in due)
    return list(usable.values()), problems


def _has_undamaged_tables(scan: Scan) -> bool:
    try:
        for table in STORED_TABLES:
            scan.file(table.file)
    except (RollcallError, OSError):
        return False
    return True
