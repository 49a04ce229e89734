"""regrade --scheduler, on a real cluster. Every host is given, or Dask would look for this machine's outer address."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from checks.errors import RollcallError
from scanner.formats.scans import scans_in
from tests.support.command import cli, one_line_error, wait_for
from tests.support.files import ROOT, bytes_in, flip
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

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="module")
def client():
    from distributed import Client, LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster, Client(cluster) as client:
        yield client


def regrade_on(address, folders, rule_files=()):
    from scanner.grading import dask_client  # only where Dask is installed

    return dask_client.regrade_on(address, folders, rule_files)


def refusal(*arguments):
    with pytest.raises(RollcallError) as raised, regrade_on(*arguments):
        pass
    return str(raised.value)


def test_without_dask_the_extra_is_named(tmp_path):
    hidden = "import sys; sys.modules['distributed'] = None; from mcp_rollcall.__main__ import main; main()"
    command = [sys.executable, "-c", hidden, "regrade", *copy_fixtures(tmp_path, 2), "--scheduler", "127.0.0.1:1"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "its extra `dask`" in done.stderr


@pytest.mark.needs_extra_software
def test_workers_that_are_killed_in_the_middle_of_a_scan_or_after_its_commit_change_nothing(client, tmp_path):
    rules = own_rules(tmp_path)
    *folders, lost = copy_fixtures(tmp_path / "scans", 1, 2, 2)
    flip(lost / "raw/listings.jsonl.gz")
    early, late = map(psutil.Process, client.run(os.getpid).values())
    with held_midway(rules, "scans", "--scheduler", client.scheduler.address, cwd=tmp_path) as (process, _):
        wait_for(lambda: len(grader_pids(rules)) == 2)
        orphans, finishers = ([child.pid for child in worker.children(recursive=True)] for worker in (early, late))
        late.suspend()  # its child goes on and commits, and no reply is sent
        try:
            early.kill()
            wait_for(lambda: all(map(has_ended, orphans)))
            (rules.parent / "hold").unlink()
            wait_for(lambda: all(map(has_ended, finishers)))
        finally:
            late.kill()
        assert set(orphans) & set(grader_pids(rules)) and list(tmp_path.glob("scans/*/previous"))
        printed, said = process.communicate()
    assert (said, process.returncode) == (
        "error: scans/3/raw/listings.jsonl.gz is damaged; restore it from a copy\n",
        2,
    )
    here = copy_fixtures(tmp_path / "here", 1, 2)
    expected = cli("regrade", tmp_path / "here", "--rules", rules).stdout.replace(str(tmp_path / "here"), "scans")
    assert [line.partition("previous/")[0] for line in printed.splitlines()] == [
        line.partition("previous/")[0] for line in expected.splitlines()
    ]
    for version, (theirs, ours) in enumerate(zip(folders, here, strict=True), 1):
        assert table_checksums(theirs) == table_checksums(ours) and is_tidy(theirs)
        assert scans_in(theirs)[0].manifest["summary"] == scans_in(ours)[0].manifest["summary"]
        for kept in theirs.glob("previous/*/*"):
            assert kept.read_bytes() == (ROOT / f"tests/fixtures/format-{version}" / kept.name).read_bytes()


@pytest.mark.needs_extra_software
def test_ctrl_c_stops_the_workers_too(client, tmp_path):
    rules = own_rules(tmp_path)
    (folder,) = copy_fixtures(tmp_path / "scans", 2)
    before = bytes_in(folder)
    with held_midway(rules, folder, "--scheduler", client.scheduler.address) as (process, grader):
        child = grader.ppid()
        process.send_signal(signal.SIGINT)
        assert process.communicate()[1].startswith("Stopped.") and process.returncode == 130
        wait_for(lambda: has_ended(child))
    assert bytes_in(folder) == before and has_ended(grader.pid)


@pytest.mark.needs_extra_software
@pytest.mark.parametrize(
    "flaw, reason",
    [("another ruleset", "it has ruleset 0, not"), ("no package", "it lacks this release of mcp-rollcall")],
)
def test_one_worker_with_other_code_stops_all_before_anything_is_touched(client, tmp_path, flaw, reason):
    folders = copy_fixtures(tmp_path / "scans", 2)
    code = tmp_path / "code"
    if flaw == "another ruleset":
        shutil.copytree(ROOT / "checks", code / "checks")
        with (code / "checks/version.py").open("a") as file:
            file.write("RULESET_VERSION = 0\n")
    else:
        for package in ("scanner", "scanner/grading"):  # an editable install would supply a package's missing child
            (code / package).mkdir(parents=True)
            (code / package / "__init__.py").touch()
    client.wait_for_workers(2)
    odd = max(client.nthreads())
    client.run(lambda: sys.path.insert(0, str(code)), workers=[odd])
    try:
        assert f"worker {odd} is refused: {reason}" in refusal(client.scheduler.address, folders)
    finally:
        client.run(lambda: sys.path.remove(str(code)), workers=[odd])


@pytest.mark.needs_extra_software
@pytest.mark.parametrize(
    "theirs, reason",
    [(None, "does not see /proc/self/cwd/1"), ("#", "sees other rules in"), ("", "regraded its own copy of")],
)
def test_a_path_that_means_something_else_to_the_workers_is_named(client, tmp_path, monkeypatch, theirs, reason):
    for side, ending in (("ours", ""), ("theirs", theirs)):
        (tmp_path / side).mkdir()
        if ending is not None:
            copy_fixtures(tmp_path / side, 2)
            (tmp_path / side / "rules.py").write_text(RULES + ending)
    client.wait_for_workers(2)
    client.run(os.chdir, tmp_path / "ours")
    monkeypatch.chdir(tmp_path / "ours")
    with regrade_on(client.scheduler.address, [Path("/proc/self/cwd/1")], [Path("/proc/self/cwd/rules.py")]) as results:
        client.run(os.chdir, tmp_path / "theirs")  # only now, as if they had joined late
        with pytest.raises(RollcallError, match=f"is refused: it {reason}"):
            next(results)


@pytest.mark.needs_extra_software
def test_a_rule_file_that_raises_only_on_a_worker_is_not_left_out(client, tmp_path):
    rules = own_rules(tmp_path)
    rules.write_text(rules.read_text() + f"if os.getpid() != {os.getpid()}: import only_on_the_client")
    assert "ModuleNotFoundError" in refusal(client.scheduler.address, [tmp_path], [rules])


@pytest.mark.needs_extra_software
def test_an_address_with_no_port_is_one_line(tmp_path):
    assert "missing port" in one_line_error("regrade", *copy_fixtures(tmp_path, 2), "--scheduler", "127.0.0.1", env={})


@pytest.mark.needs_extra_software
def test_no_scheduler_and_no_worker_are_no_endless_wait(tmp_path):
    import dask
    from distributed import LocalCluster

    def complaint(address, patience):
        with dask.config.set({"distributed.comm.timeouts.connect": patience}):
            return refusal(address, [tmp_path])

    with LocalCluster(n_workers=0, **LOOPBACK) as empty, socket.create_server(("127.0.0.1", 0)) as silent:
        assert "no Dask scheduler answers at" in complaint(f"127.0.0.1:{silent.getsockname()[1]}", "0.2s")
        assert "has had no worker for 2 s" in complaint(empty.scheduler_address, "2s")
