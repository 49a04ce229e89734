"""A scan from start to end: source, frozen targets, crawl, tables. Any step can be cut off and continued."""

import gc
import logging
import math
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from checks.errors import RollcallError
from checks.parse.jsontext import Json
from scanner.crawl.crawler import Course, Crawler
from scanner.crawl.governor import affordable
from scanner.crawl.journal import Journal
from scanner.crawl.tally import Tally
from scanner.formats import records
from scanner.formats.files import files_under, write_atomically
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import endpoint_id
from scanner.formats.manifest import Manifest
from scanner.formats.scans import Scan, readable_scans
from scanner.formats.visits import Visit, from_record
from scanner.grading.grader import Grader
from scanner.grading.own_rules import usable_rule_files
from scanner.interrupts import run_interruptibly
from scanner.net.network import Network
from scanner.optout.exclusions import standing_exclusions, warn_of_incomplete_exclusions
from scanner.optout.redaction import Redactor
from scanner.optout.robots import standing_opt_outs
from scanner.optout.selector import selectors_of_entries
from scanner.scan.baseline import baseline_of
from scanner.scan.plausibility import Survey, doubts
from scanner.scan.status import Ending, conclude, new_manifest, resume
from scanner.settings import Settings
from scanner.settings.conduct import conduct_of, require_contact
from scanner.sources.funnel import build_funnel, choose_targets, targets_of
from scanner.sources.source import read_source, registry_of

log = logging.getLogger(__name__)


Watcher = Callable[[Tally], AbstractContextManager[object]]


def run_scan(settings: Settings, out: Path, watch: Watcher = nullcontext, *, synthetic: bool = False) -> Manifest:
    """Start a scan in `out`, or continue the one that is there. Return its manifest."""
    folder, deadline = ScanFolder(out), time.monotonic() + (settings.deadline or math.inf)
    if not settings.targets:
        require_contact(settings, [registry_of(settings)])
    rule_files = usable_rule_files(settings.rules)
    standing = standing_exclusions(out.absolute().parent)
    with _naming_disk_errors(out):
        existed = out.exists()
        folder.create()
        with folder.locked():
            if folder.manifest_file.exists():
                manifest, settings = resume(folder, settings)
                _check_what_was_saved(folder, manifest)
            else:
                manifest = new_manifest(settings, synthetic)
            folder.save(manifest)
            # Not recorded with the options: taking a line out of that file has to undo it.
            settings = replace(settings, exclude=(*settings.exclude, *standing))
            if manifest["funnel"] is None:
                with _tidying_up(folder, existed):
                    _freeze_targets(folder, manifest, settings, deadline)
            _crawl_and_grade(folder, manifest, settings, rule_files, watch, deadline)
    return manifest


@contextmanager
def _naming_disk_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        saved = (out / "raw").is_dir()
        mend = f"what was saved is safe; mend that and run again with --out {out}" if saved else "choose another --out"
        raise RollcallError(f"cannot write to {out}: {error.strerror or error}; {mend}") from error


@contextmanager
def _tidying_up(folder: ScanFolder, existed: bool) -> Iterator[None]:
    """A scan that could not even begin leaves nothing behind that would block a corrected command."""
    try:
        yield
    except RollcallError as error:
        if records.segments(folder.registry_pages):
            raise RollcallError(f"{error}; to continue, run again with --out {folder.path}") from error
        shutil.rmtree(folder.raw, ignore_errors=True)
        folder.manifest_file.unlink()
        if not existed:
            shutil.rmtree(folder.path, ignore_errors=True)
        raise


def _check_what_was_saved(folder: ScanFolder, manifest: Manifest) -> None:
    """A file that a run was still appending to has no checksum yet, but each of its batches has one."""
    is_walking = manifest["funnel"] is None
    if is_walking and not folder.registry_pages.exists():
        manifest["checksums"] = {}
    pages = records.segments(folder.registry_pages)
    anew = f"delete {folder.registry_pages} to read the registry anew" if is_walking else "restore it from a copy"
    mends = dict.fromkeys(pages, anew)
    mends |= dict.fromkeys(records.segments(folder.visits), "delete it to have its endpoints visited again")
    for path, mend in mends.items():
        if records.has_gap(path.read_bytes()):
            raise RollcallError(f"{path} is damaged; {mend}")
    folder.verify_raw(manifest, anew)
    folder.record_checksums(manifest, pages)


def _freeze_targets(folder: ScanFolder, manifest: Manifest, settings: Settings, deadline: float) -> None:
    entries, incomplete, left_out = read_source(settings, conduct_of(settings), folder, deadline)
    listings, funnel = build_funnel(entries, settings.guard, left_out)
    require_contact(settings, (listing.url for listing in listings if not listing.excluded))
    warn_of_incomplete_exclusions(settings.exclude, selectors_of_entries(entries))
    folder.write_listings(listings)
    folder.record_checksums(manifest, files_under(folder.raw))
    manifest["funnel"] = funnel
    manifest["status_reasons"] = [incomplete] if incomplete else []
    folder.save(manifest)


@contextmanager
def _short_collections() -> Iterator[None]:
    """A garbage collection over all the targets would stall every host at once."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


def _crawl_and_grade(
    folder: ScanFolder, manifest: Manifest, settings: Settings, rule_files: list[Path], watch: Watcher, deadline: float
) -> None:
    targets = choose_targets(targets_of(folder.listings()), settings.per_host, settings.sample, settings.seed)
    tally, exclusions, record_of = Tally(len(targets)), settings.guard.exclusions, Redactor(settings.exclude).record
    beside = readable_scans(folder.path.absolute().parent)[0]
    earlier = standing_opt_outs(beside)
    course = Course(settings.depth, affordable(settings.concurrency), deadline, settings.brake)
    log.info("Scanning %d endpoints into %s.", len(targets), folder.path)
    by_entry = {endpoint_id(listing.url) for listing in folder.listings() if exclusions.covers_entry(listing.name)}
    settings = replace(settings, exclude=(*settings.exclude, *by_entry))  # so that no redirect leads to them either
    with Grader(folder, manifest["scan_id"], rule_files) as grader:
        baseline = _survey_of(baseline_of(manifest, beside), grader)
        last_scan = baseline.outcomes if baseline else ()
        saved = [path for path in records.segments(folder.visits) if path.name not in manifest.get("superseded", ())]
        for segment in saved:
            grader.start(segment)
        with Journal(folder.visits, grader.start, record_of) as journal:
            crawler = Crawler(Network(conduct_of(settings, earlier)), targets, course, journal, tally, last_scan)
            crawler.recall(from_record(line) for path in saved for line in records.unpack(path.read_bytes()))
            crawler.leave_alone(by_entry)
            with watch(tally), _short_collections():
                run_interruptibly(crawler.run, crawler.stop)
        written_off = _write_off(folder, manifest, crawler, record_of)
        summary = grader.finish(records.segments(folder.visits), len(targets))
        ending = Ending(crawler.stopped.cause if crawler.stopped else "", written_off, crawler.left_on_dead_hosts)
        survey = Survey(Scan(folder.path, manifest), grader.read_outcomes(grader.tables / "endpoints.parquet"))
        conclude(manifest, summary, ending, [*doubts(survey, baseline), *crawler.halts.doubts])
        if crawler.halts.reasons:
            manifest["halted_probes"] = crawler.halts.reasons
        manifest |= {"opt_outs": grader.count_opt_outs(frozenset(earlier)), "rule_files": list(map(str, rule_files))}
        manifest["witness_requests"] = manifest.get("witness_requests", 0) + crawler.witness_requests
        folder.commit(manifest, grader.tables)


def _write_off(
    folder: ScanFolder, manifest: Manifest, crawler: Crawler, record_of: Callable[[Visit], Json]
) -> list[str]:
    """One file, which scan.json names before it exists: after a kill, the same command goes on as after a stop."""
    if not crawler.stopped:
        return []
    path = records.next_segment(folder.visits)
    folder.save(manifest | {"stopped": {"segments": [path.name], "earlier_reasons": manifest["status_reasons"]}})
    write_atomically(path, b"".join(records.pack(record_of(visit)) for visit in crawler.write_off()))
    return [path.name]


def _survey_of(scan: Scan | None, grader: Grader) -> Survey | None:
    if scan is None:
        return None
    try:
        table = scan.file("endpoints.parquet")
        return Survey(scan, grader.read_outcomes(table) if table else ())
    except RollcallError as error:
        log.warning("Who answers is not compared with the last scan: %s.", error)
        return Survey(scan, ())
