"""A scan from start to end: read the source, crawl, and write the tables. Any step can be cut off and continued."""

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
from scanner.crawl.crawler import Crawler, CrawlOptions
from scanner.crawl.journal import Journal
from scanner.crawl.pacer import affordable_concurrency
from scanner.crawl.tally import Tally
from scanner.formats import records
from scanner.formats.files import files_under, write_atomically
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import Target, endpoint_id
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
from scanner.scan.plausibility import ScanOutcomes, doubts
from scanner.scan.status import Ending, new_manifest, record_ending, resume
from scanner.settings import Settings
from scanner.settings.conduct import conduct_of, require_contact
from scanner.sources.funnel import build_funnel, choose_targets, targets_of, warn_of_skipped_urls
from scanner.sources.source import read_source, registry_of

log = logging.getLogger(__name__)

OBJECTS_BETWEEN_COLLECTIONS = 10_000  # a crawl makes few cycles

Watcher = Callable[[Tally], AbstractContextManager[object]]  # shows the progress while the crawl runs


def run_scan(settings: Settings, out: Path, watch: Watcher = nullcontext, *, synthetic: bool = False) -> Manifest:
    """Start a scan in `out`, or continue the one that is there. Return its manifest."""
    folder = ScanFolder(out)
    deadline = time.monotonic() + (settings.deadline or math.inf)
    if not settings.targets:
        require_contact(settings, [registry_of(settings)])
    rule_files = usable_rule_files(settings.rules)
    standing = standing_exclusions(out.absolute().parent)
    with _explaining_disk_errors(out):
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
                with _removing_on_failure(folder, existed):
                    _store_targets(folder, manifest, settings, deadline)
            _crawl_and_grade(folder, manifest, settings, rule_files, watch, deadline)
    return manifest


@contextmanager
def _explaining_disk_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "choose another --out"
        if (out / "raw").is_dir():
            advice = f"what was saved is safe; mend that and run again with --out {out}"
        raise RollcallError(f"cannot write to {out}: {error.strerror or error}; {advice}") from error


@contextmanager
def _removing_on_failure(folder: ScanFolder, existed: bool) -> Iterator[None]:
    """Remove a scan that could not even begin, since it would block a corrected command."""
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
    """Raise if raw/ is damaged. A file that was still growing has no checksum yet, but each of its batches has one."""
    is_walking = manifest["funnel"] is None
    if is_walking and not folder.registry_pages.exists():
        manifest["checksums"] = {}
    pages = records.segments(folder.registry_pages)
    advice = f"delete {folder.registry_pages} to read the registry anew" if is_walking else "restore it from a copy"
    _require_no_gaps(pages, advice)
    _require_no_gaps(records.segments(folder.visits), "delete it to have its endpoints visited again")
    folder.verify_raw(manifest, advice)
    folder.record_checksums(manifest, pages)


def _require_no_gaps(segments: list[Path], advice: str) -> None:
    for path in segments:
        if records.has_gap(path.read_bytes()):
            raise RollcallError(f"{path} is damaged; {advice}")


def _store_targets(folder: ScanFolder, manifest: Manifest, settings: Settings, deadline: float) -> None:
    """Read the source and write its listings, which a continued scan reads in its place."""
    entries, incomplete, left_out = read_source(settings, conduct_of(settings), folder, deadline)
    listings, funnel = build_funnel(entries, settings.guard, left_out)
    if settings.targets:
        warn_of_skipped_urls(settings.targets, listings)
    require_contact(settings, (listing.url for listing in listings if not listing.excluded))
    warn_of_incomplete_exclusions(settings.exclude, selectors_of_entries(entries))
    folder.write_listings(listings)
    folder.record_checksums(manifest, files_under(folder.raw))
    manifest["funnel"] = funnel
    manifest["status_reasons"] = [incomplete] if incomplete else []
    folder.save(manifest)


@contextmanager
def _short_garbage_collections() -> Iterator[None]:
    """Collect garbage less often, and not among what exists now: a pass over all targets would stall every host."""
    thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)


def _crawl_and_grade(
    folder: ScanFolder, manifest: Manifest, settings: Settings, rule_files: list[Path], watch: Watcher, deadline: float
) -> None:
    """Visit the endpoints that have no final record yet, build the tables, judge the scan, and commit it."""
    targets, excluded_ids = _targets_and_excluded(folder, settings)
    tally = Tally(len(targets))
    record_of = Redactor(settings.exclude).record
    other_scans, _ = readable_scans(folder.path.absolute().parent)
    opted_out_before = standing_opt_outs(other_scans)
    log.info("Scanning %d %s into %s.", len(targets), "endpoint" if len(targets) == 1 else "endpoints", folder.path)
    settings = replace(settings, exclude=(*settings.exclude, *excluded_ids))  # so that no redirect leads to them either
    network = Network(conduct_of(settings, opted_out_before))
    with Grader(folder, manifest["scan_id"], rule_files) as grader:
        baseline = _outcomes_of(baseline_of(manifest, other_scans), grader)
        saved = [path for path in records.segments(folder.visits) if path.name not in manifest.get("superseded", ())]
        for segment in saved:
            grader.start(segment)
        options = CrawlOptions(
            settings.depth,
            affordable_concurrency(settings.concurrency),
            deadline,
            may_brake=settings.brake,
            on_nearly_done=grader.prepare_to_finish,
        )
        with Journal(folder.visits, grader.start, record_of) as journal:
            crawler = Crawler(network, targets, options, journal, tally, baseline.outcomes if baseline else ())
            crawler.resume(from_record(line) for path in saved for line in records.unpack(path.read_bytes()))
            crawler.skip_excluded(excluded_ids)
            with watch(tally), _short_garbage_collections():
                run_interruptibly(crawler.run, crawler.stop)
        ending = Ending(
            cause=crawler.stopped.cause if crawler.stopped else "",
            unvisited_segments=_save_unvisited(folder, manifest, crawler, record_of),
            left_on_dead_hosts=crawler.left_on_dead_hosts,
        )
        summary = grader.finish(records.segments(folder.visits), len(targets))
        outcomes = ScanOutcomes(Scan(folder.path, manifest), grader.read_outcomes(grader.tables / "endpoints.parquet"))
        record_ending(manifest, summary, ending, [*doubts(outcomes, baseline), *crawler.halted_probes.doubts])
        if crawler.halted_probes.reasons:
            manifest["halted_probes"] = crawler.halted_probes.reasons
        manifest["opt_outs"] = grader.count_opt_outs(frozenset(opted_out_before))
        manifest["rule_files"] = [str(path) for path in rule_files]
        manifest["witness_requests"] = manifest.get("witness_requests", 0) + crawler.control_requests
        folder.commit(manifest, grader.tables)


def _targets_and_excluded(folder: ScanFolder, settings: Settings) -> tuple[list[Target], set[str]]:
    """The endpoints to scan, and the ids of all whose registry entry is excluded."""
    listings = list(folder.listings())
    targets = choose_targets(targets_of(listings), settings.per_host, settings.sample, settings.seed)
    exclusions = settings.guard.exclusions
    return targets, {endpoint_id(listing.url) for listing in listings if exclusions.covers_entry(listing.name)}


def _save_unvisited(
    folder: ScanFolder, manifest: Manifest, crawler: Crawler, record_of: Callable[[Visit], Json]
) -> list[str]:
    """Write the records of the endpoints that a stop left, and return the names of the files that hold them.

    scan.json names the file before it exists. So after a kill, the same command goes on as it does after a stop.
    """
    if not crawler.stopped:
        return []
    path = records.next_segment(folder.visits)
    folder.save(manifest | {"stopped": {"segments": [path.name], "earlier_reasons": manifest["status_reasons"]}})
    write_atomically(path, b"".join(records.pack(record_of(visit)) for visit in crawler.unvisited()))
    return [path.name]


def _outcomes_of(scan: Scan | None, grader: Grader) -> ScanOutcomes | None:
    """An earlier scan with its outcomes, or with none if its table cannot be read."""
    if scan is None:
        return None
    try:
        table = scan.file("endpoints.parquet")
        return ScanOutcomes(scan, grader.read_outcomes(table) if table else ())
    except RollcallError as error:
        log.warning("Who answers is not compared with the last scan: %s.", error)
        return ScanOutcomes(scan, ())
