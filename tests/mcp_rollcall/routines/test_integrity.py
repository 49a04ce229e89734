"""`run` checks old scans in turns, and never skips one that is new, changed or damaged."""

import shutil

import pytest

from analysis.history import cache
from mcp_rollcall.routines import integrity
from mcp_rollcall.routines.integrity import VerifyQueue
from mcp_rollcall.routines.mark import mark
from scanner.formats.scans import find_scans
from tests.support.files import flip
from tests.support.months import month, republish


@pytest.fixture
def home(tmp_path):
    for day in range(1, 6):
        month(tmp_path, f"2026-08-0{day}")
    return tmp_path


def check(home, damaged=(), rule_files=()):
    """The days of the scans that one run checks."""
    queue = VerifyQueue(home, rule_files)
    due = {int(scan.id[-1]): scan for scan in queue.due(find_scans([home / "scans"]))}
    queue.requeue(scan for day, scan in due.items() if day not in damaged)
    return list(due)


def test_old_scans_take_turns_and_a_new_marked_or_damaged_one_does_not_wait(home, monkeypatch):
    monkeypatch.setattr(integrity, "OLD_SCANS_A_RUN", 2)
    assert [check(home), check(home), check(home), check(home)] == [[1, 2, 3, 4, 5], [1, 2], [3, 4], [1, 5]]
    month(home, "2026-08-06")
    mark(home / "scans/2026-08-01", "void", "The list was wrong")
    assert check(home, damaged=[3]) == [1, 2, 3, 6]
    assert check(home) == [3, 4, 5]


def test_all_are_due_after_an_upgrade_with_other_rules_or_without_the_queue(home, monkeypatch):
    monkeypatch.setattr(integrity, "OLD_SCANS_A_RUN", 0)
    assert [len(check(home)), len(check(home))] == [5, 0]
    monkeypatch.setattr(cache, "_code", lambda: "upgraded")
    assert len(check(home)) == 5
    (home / ".checked").write_bytes(b"\xff anything")
    assert len(check(home)) == 5
    (home / "rules.py").write_text("")
    assert len(check(home, rule_files=[home / "rules.py"])) == 5


@pytest.mark.slow
def test_damage_that_publishing_meets_out_of_turn_is_dealt_with_and_remembered(home, monkeypatch, no_charts):
    monkeypatch.setattr(integrity, "OLD_SCANS_A_RUN", 0)
    for day in (3, 4, 5):
        shutil.rmtree(home / f"scans/2026-08-0{day}")
    republish(home)
    flip(home / "scans/2026-08-01/endpoints.parquet")
    for _ in range(2):
        assert "(1 scan; 1 damaged, as said above)" in republish(home).summary
