"""Regrading a history: only what is stale, side by side, and at no cost when a process dies."""

import os
import shutil
import signal
from pathlib import Path

import polars as pl
import pytest

from scanner.formats.scans import scans_in
from scanner.grading.local import regrade_here
from scanner.grading.regrade import regrade
from scanner.grading.stale import why_stale
from tests.support.command import cli
from tests.support.files import bytes_in, edit_manifest, flip
from tests.support.handlers import server
from tests.support.regrading import (
    RULES,
    copy_fixtures,
    grader_pids,
    has_ended,
    held_midway,
    is_tidy,
    own_rules,
    table_checksums,
)
from tests.support.scanning import scan


def drop_column(folder):
    pl.read_parquet(folder / "tools.parquet").drop("definition_hash").write_parquet(folder / "tools.parquet")
    edit_manifest(folder, checksums=scans_in(folder)[0].checksums | table_checksums(folder))


def drop_table(folder):
    (folder / "traits.parquet").unlink()
    edit_manifest(folder, checksums={k: v for k, v in scans_in(folder)[0].checksums.items() if k != "traits.parquet"})


def leave_staged(folder):
    staging = folder / f".staged-{scans_in(folder)[0].manifest['commit']}"
    staging.mkdir()
    (folder / "tools.parquet").rename(staging / "tools.parquet")


@pytest.mark.parametrize(
    "change, reason",
    [
        (lambda folder: None, None),
        (lambda folder: edit_manifest(folder, ruleset_version=10**6), None),
        (lambda folder: edit_manifest(folder, ruleset_version=1), "it was graded by ruleset 1"),
        (lambda folder: edit_manifest(folder, format_version=1), "it has format 1"),
        (lambda folder: edit_manifest(folder, rule_files=["a.py"], summary={}), "it was graded with other rule files"),
        (lambda folder: edit_manifest(folder, status="running"), "it is no finished scan"),
        (lambda folder: (folder / "scan.json").write_text("{"), "it cannot be read"),
        (lambda folder: (folder / "tools.parquet").unlink(), "a file is missing or damaged"),
        (lambda folder: flip(folder / "findings.parquet"), "a file is missing or damaged"),
        (drop_table, "it lacks the table traits"),
        (drop_column, "its table tools lacks a column"),
        (leave_staged, "a killed run did not move its tables into place"),
    ],
)
def test_what_is_stale(tmp_path, regraded, change, reason):
    folder = shutil.copytree(regraded, tmp_path / "scan")
    change(folder)
    assert why_stale(folder, []) == reason


@pytest.fixture(scope="module")
def regraded(tmp_path_factory):
    (folder,) = copy_fixtures(tmp_path_factory.mktemp("regraded"), 2)
    regrade(folder)
    return folder


def test_rule_files_count_by_their_content(world, tmp_path):
    rules = own_rules(tmp_path)
    folder = scan(tmp_path, [world.add("a", server())], rules=(rules,)).folder
    assert why_stale(folder, [rules]) is why_stale(folder, [Path(shutil.copy(rules, tmp_path / "moved.py"))]) is None
    assert why_stale(folder, [])
    rules.write_text(RULES.replace("It passes", "It is edited"))
    assert why_stale(folder, [rules])


@pytest.mark.slow
def test_only_the_stale_are_touched_unless_they_are_named_or_forced(tmp_path, regraded):
    old, _, lost = copy_fixtures(tmp_path, 1, 2, 2)
    shutil.rmtree(tmp_path / "2")
    fresh = shutil.copytree(regraded, tmp_path / "2")
    edit_manifest(lost, summary=None)
    before = bytes_in(fresh)
    done = cli("regrade", tmp_path, expect=2)
    first, second = done.stdout.splitlines()
    assert first.startswith(f"{old}: 0 endpoints changed") and second == f"{fresh}: skipped, since it is up to date"
    assert done.stderr == f"error: {lost}/scan.json is damaged; restore it from a copy\n"
    assert bytes_in(fresh) == before and is_tidy(old)
    shutil.rmtree(lost)
    assert "Nothing is stale" in cli("regrade", tmp_path).stderr
    assert ["skipped" in line for line in cli("regrade", tmp_path, fresh).stdout.splitlines()] == [True, False]
    assert cli("regrade", tmp_path, "--force").stdout.count("0 endpoints changed, 0 findings changed") == 2


@pytest.mark.slow
def test_workers_go_from_one_scan_to_the_next(tmp_path, monkeypatch):
    rules = own_rules(tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    folders = copy_fixtures(tmp_path / "scans", *[2] * 5)
    with regrade_here(folders, [rules]) as results:
        assert [result.kept_in.parent.parent for result in results] == folders
    assert len(grader_pids(rules)) == 2 and all(map(has_ended, grader_pids(rules)))
    assert all(table_checksums(folder) == table_checksums(folders[0]) for folder in folders)


def test_a_regrade_that_is_called_again_after_its_commit_gives_the_same_answer_and_does_nothing(tmp_path):
    (folder,) = copy_fixtures(tmp_path, 2)
    (folder / "findings.parquet").unlink()
    first = regrade(folder, regrade_id="once")
    before = bytes_in(folder)
    assert first.changed["findings"] is None
    assert (regrade(folder, regrade_id="once"), bytes_in(folder)) == (first, before)


@pytest.mark.slow
def test_a_killed_worker_costs_no_scan_and_no_verdict(tmp_path):
    rules = own_rules(tmp_path)
    (folder,) = copy_fixtures(tmp_path / "scans", 2)
    with held_midway(rules, folder) as (process, grader):
        grader.kill()
        (rules.parent / "hold").unlink()
        assert (process.communicate()[1], process.returncode) == ("", 0)
    assert set(pl.read_parquet(folder / "findings.parquet").filter(rule="acme.held")["outcome"]) >= {"pass"}
    assert scans_in(folder)[0].manifest["summary"]["own_rule_errors"] == {"acme.held": 0} and is_tidy(folder)


@pytest.mark.slow
def test_ctrl_c_leaves_every_scan_as_it_was(tmp_path):
    rules = own_rules(tmp_path)
    copy_fixtures(tmp_path / "scans", *[2] * 5)
    before = bytes_in(tmp_path / "scans")
    with held_midway(rules, tmp_path / "scans") as (process, _):
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].startswith("Stopped.") and process.returncode == 130
    assert bytes_in(tmp_path / "scans") == before and all(map(has_ended, grader_pids(rules)))
