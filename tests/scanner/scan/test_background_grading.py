"""What is graded during the crawl gives the tables that grading afterwards gives."""

import concurrent.futures

import polars as pl
import pytest

from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.grading.grader import Grader
from tests.support.outages import ready_servers
from tests.support.scanning import quick_scan


@pytest.mark.slow
@pytest.mark.parametrize("had_idle_time", [True, False])
def test_the_tables_are_whole_however_far_the_background_got(world, tmp_path, monkeypatch, had_idle_time):
    monkeypatch.setattr("scanner.crawl.journal.SEGMENT_BYTES", 1)
    monkeypatch.setattr("scanner.crawl.journal.BATCH_VISITS", 1)
    scanned = quick_scan(tmp_path, ready_servers(world, 3))
    folder = ScanFolder(scanned.folder)
    first, second, third = records.segments(folder.visits)
    with Grader(folder, scanned.manifest["scan_id"]) as grader:
        grader.start(first)
        if had_idle_time:
            concurrent.futures.wait(grader._started.values())
        grader.start(second)
        grader.prepare_to_finish()
        grader.start(third)
        assert grader.finish([first, second, third], 3)["access"] == {"open": 3}
        for table in scanned.folder.glob("*.parquet"):
            assert pl.read_parquet(grader.tables / table.name).equals(pl.read_parquet(table)), table.name
