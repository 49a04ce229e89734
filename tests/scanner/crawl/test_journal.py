"""The journal, which saves visits as they end."""

import errno
import os

from checks.observation.transcript import Depth, Transcript
from scanner.crawl.journal import Journal
from scanner.formats import records
from scanner.formats.listings import Target
from scanner.formats.visits import Visit

URL = "https://a.example/mcp"
VISIT = Visit(Target("id", URL, "a.example", "a.example", None), Transcript(URL, Depth.QUICK), "")


def test_the_journal_syncs_all_that_it_wrote(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    with Journal(tmp_path, lambda _: None) as journal:
        journal.append(VISIT)
    (segment,) = (path.stat() for path in tmp_path.glob("*.gz"))
    assert (segment.st_ino, segment.st_size) in [(each.st_ino, each.st_size) for each in synced]


def test_the_journal_waits_for_a_free_descriptor(tmp_path, monkeypatch):
    failures = [OSError(errno.EMFILE, "Too many open files")] * 3
    next_segment = records.next_segment

    def scarce(folder):
        if failures:
            raise failures.pop()
        return next_segment(folder)

    monkeypatch.setattr(records, "next_segment", scarce)
    with Journal(tmp_path, lambda _: None) as journal:
        journal.append(VISIT)
    assert [line["endpoint_id"] for line in records.read_records(tmp_path)] == ["id"]
