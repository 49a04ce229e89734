"""A server that starts or stops working with a client has an event."""

import shutil

import pytest

from analysis.db.dataset import Dataset
from analysis.figures import FIGURES
from analysis.history.unchanged import UnchangedServers
from scanner.formats.scans import find_scans
from scanner.formats.series import HISTORY_CACHE
from tests.support.command import cli
from tests.support.histories import at, day, write

OUTCOMES = {"w": "works", "l": "loses_tools", "c": "cannot_connect", "?": "unknown"}


def write_night(folder, number, letter, client="python-2", version="1", **changes):
    """One server's outcome as a letter. With `-`, the scan has no clients."""
    if letter != "-":
        changes["clients"] = [{"client": client, "version": version}, {"client": "other", "version": str(number // 5)}]
        changes["compatibility"] = [
            {"endpoint_id": at("a"), "client": client, "outcome": OUTCOMES[letter]},
            {"endpoint_id": at("a"), "client": "other", "outcome": "works"},
        ]
    write(folder, number, "m a ready", **changes)


def events(folder):
    days = {day(number): number for number in range(9)}
    rows = Dataset(find_scans([folder])).rows("FROM events ORDER BY scan_id")
    assert {row["event"] for row in rows} <= {"client:python-2"}
    return [(days[r["scan_id"]], r["before"], r["after"], r["confirmed"], r["method_changed"]) for r in rows]


@pytest.mark.parametrize(
    "story, expected",
    [
        ("wwwll", [(3, "works", "loses_tools", True, False)]),
        ("wlc", [(1, "works", "loses_tools", True, False)]),
        ("lcw", [(2, "cannot_connect", "works", None, False)]),
        ("wcw", [(1, "works", "cannot_connect", False, False), (2, "cannot_connect", "works", None, False)]),
        ("?w?w", []),
        ("-l-l", []),
        ("w?c?", [(2, "works", "cannot_connect", None, False)]),
    ],
)
def test_only_a_start_or_a_stop_is_an_event(tmp_path, story, expected):
    for number, letter in enumerate(story):
        write_night(tmp_path, number, letter)
    assert events(tmp_path) == expected


@pytest.mark.parametrize("change", [{"version": "2"}, {"manifest": {"ruleset_version": 999}}])
@pytest.mark.parametrize("story, is_ours", [("wwll", True), ("ww?l", True), ("wwwl", False)])
def test_a_new_version_or_ruleset_is_a_change_of_method(tmp_path, change, story, is_ours):
    for number, letter in enumerate(story):
        write_night(tmp_path, number, letter, **(change if number >= 2 else {}))
    assert [event[-1] for event in events(tmp_path)] == [is_ours]


@pytest.mark.slow
def test_the_cache_and_skipping_unchanged_servers_change_nothing(tmp_path, monkeypatch):
    for number, letter in enumerate("wwwl?lwc"):
        write_night(tmp_path, number, letter, version=str(number > 5))
        nightly = events(tmp_path)
    assert [event[-1] for event in nightly] == [False, True, False]
    shutil.rmtree(tmp_path / HISTORY_CACHE)
    assert events(tmp_path) == nightly
    shutil.rmtree(tmp_path / HISTORY_CACHE)
    monkeypatch.setattr(UnchangedServers, "add_if_settled", lambda *_: None)
    assert events(tmp_path) == nightly


def test_history_says_that_an_api_was_not_run_and_the_noise_floor_leaves_clients_out(tmp_path):
    for number, letter in enumerate("wl"):
        write_night(tmp_path, number, letter, client="openai-api")
    shown = " ".join(cli("history", "x.y/m", tmp_path).stdout.split())
    assert "client:openai-api works -> loses_tools awaits the next scan, by documented limits, not run" in shown
    assert Dataset(find_scans([tmp_path])).rows(FIGURES["noise_floor"].sql) == []
