"""A new revision is one record, and a server that is ahead of us does not lag."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from checks.judging.catalogue import CATALOGUE
from tests.support.command import FAST, one_line_error
from tests.support.files import ROOT, read_json
from tests.support.handlers import server
from tests.support.scanning import Scanned, check, target_file
from tests.support.world import World

NOW = "2026-07-28"
NEXT = "2031-01-01"
UNKNOWN = "2032-01-01"
LAST_RECORD = '        Revision("2026-07-28", Era.MODERN, Transport.STREAMABLE_HTTP, JULY_TESTS),\n'
FLAWS = {"header.method-mismatch", "cache.ttl"}
# the server: its readiness for 2026-07-28, and for the invented revision
SERVERS = {
    "next-alone": (lambda: server("modern", revisions=(NEXT,)), "ahead", "ready"),
    "next-flawed": (lambda: server("modern", *FLAWS, revisions=(NEXT,)), "ahead", "not_ready"),
    "both": (lambda: server("dual", revisions=(NOW, NEXT)), "ready", "ready"),
    "both-flawed": (lambda: server("dual", "header.method-mismatch", revisions=(NOW, NEXT)), "not_ready", "not_ready"),
    "now-alone": (lambda: server("modern"), "ready", "not_ready"),
    "legacy": (server, "not_ready", "not_ready"),
    "beyond": (lambda: server("modern", revisions=(UNKNOWN,)), "ahead", "ahead"),
}  # fmt: skip


@pytest.fixture(scope="module")
def future(tmp_path_factory):
    """A scan by a copy of the program in which one line was added."""
    copy = tmp_path_factory.mktemp("future")
    for package in ("checks", "scanner", "analysis", "mcp_rollcall"):
        shutil.copytree(ROOT / package, copy / package)
    text = (copy / "checks/protocol/revisions.py").read_text()
    assert LAST_RECORD in text
    (copy / "checks/protocol/revisions.py").write_text(
        text.replace(LAST_RECORD, LAST_RECORD + LAST_RECORD.replace(NOW, NEXT))
    )
    with World() as world:
        urls = {name: world.add(name, make()) for name, (make, *_) in SERVERS.items()}
        command = [sys.executable, "-m", "mcp_rollcall", "scan", "--targets", target_file(copy, urls.values())]
        path = {"PYTHONPATH": f"{ROOT / 'tests/guard'}:{copy}"}
        subprocess.run(
            [*command, "--out", "scan", *FAST, "--timeout", "10"], cwd=copy, env=os.environ | path, check=True
        )
    return Scanned(copy / "scan"), urls


@pytest.mark.parametrize("name", SERVERS)
def test_each_revision_has_its_readiness_and_the_column_keeps_its_meaning(future, name):
    scanned, urls = future
    _, now, later = SERVERS[name]
    rows = scanned.table("readiness").filter(endpoint_id=scanned.rows[urls[name]]["endpoint_id"])
    assert dict(rows["revision", "readiness"].rows()) == {NOW: now, NEXT: later}
    scanned.assert_row(urls[name], readiness=now)


def test_a_server_that_speaks_the_new_revision_alone_is_judged_by_every_rule_still_in_force(future):
    scanned, urls = future

    def outcomes(name):
        return {rule: (row["level"], row["outcome"]) for rule, row in scanned.findings(urls[name]).items()}

    assert outcomes("next-alone") == outcomes("now-alone")
    assert len(outcomes("next-alone")) > 40 and not scanned.failures(urls["next-alone"])
    assert scanned.failures(urls["next-flawed"], "must") == FLAWS
    scanned.assert_row(urls["next-alone"], protocol_version=NEXT, era="modern", blockers=[])
    in_force = {rule for rule, revisions in scanned.table("rules")["rule", "revisions"].rows() if NEXT in revisions}
    assert in_force == {rule.id for rule in CATALOGUE if rule.until is None}


def test_check_says_that_a_server_is_ahead_and_fails_nothing():
    result = check(server("modern", revisions=(UNKNOWN,)))
    assert (result.readiness, result.blockers, result.findings, result.exit_code) == ("ahead", [], [], 0)


@pytest.mark.slow
def test_a_scan_that_asked_in_a_new_revision_gives_a_whole_site_about_it(future, tmp_path):
    scanned, _ = future
    copy = scanned.folder.parent
    scans = tmp_path / "scans"

    def run_the_copy(*arguments):
        command = [sys.executable, "-m", "mcp_rollcall", *arguments]
        path = f"{ROOT / 'tests/guard'}:{copy}"
        subprocess.run(command, cwd=copy, env=os.environ | {"PYTHONPATH": path}, check=True)

    for name, day in {"never-asked": "2026-08-01", "first": "2026-09-01", "second": "2026-10-01"}.items():
        manifest = scanned.manifest | {"scan_id": name, "started_at": f"{day}T00:00:00Z", "series": "mine"}
        if name == "never-asked":
            del manifest["revisions"]
        shutil.copytree(scanned.folder, scans / name)
        (scans / name / "scan.json").write_text(json.dumps(manifest))
    run_the_copy("regrade", "--force", scans)
    (tmp_path / "rollcall.toml").write_text(
        f'series = "mine"\n[publication]\nrevision = {NEXT}\nnamed = true\nlookup = true'
    )
    run_the_copy("run", tmp_path, "--no-scan")

    site = tmp_path / "report"
    found = read_json(site / "aggregates.json")
    rows = {id_: figure["rows"] for id_, figure in found["figures"].items()}
    assert (found["revision"], found["left_out"]) == (NEXT, ["july_2026"])
    assert found["not_compared"] == [{"scan_id": "never-asked", "reason": f"it never asked in {NEXT}"}]
    counts = [(row["revision"], row["ready"], row["not_ready"], row["ahead"]) for row in rows["revisions"]]
    assert counts == [(NOW, 2, 2, 3), (NEXT, 2, 4, 1)]
    assert [(row["ready"], row["ahead"]) for row in (rows["readiness"][0], *rows["trend"])] == [(2, 1)] * 3
    assert {row["lever"]: row["n"] for row in rows["levers"]}["finish"] == 2
    assert (site / f"editions/second-{NEXT}/index.html").is_file()
    naming_now = {path.name for path in [*site.glob("*.html"), *site.glob("lookup/*")] if NOW in path.read_text()}
    # These have the revisions side by side, the newest that each server speaks, and what a revision dropped.
    # The others have the probes, the causes of the clients' failures, and the publication's title.
    others = {"operators.html", "index.js", "cite.html"}
    assert naming_now == {"index.html", "blockers.html", "0.js", "glossary.html", *others}
    sentences = [line for line in (site / "report.md").read_text().splitlines() if NOW in line and line[0] != "|"]
    assert sentences == [f"28.6% (2 of 7) are ready for {NOW}. 28.6% (2 of 7) are ready for {NEXT}."]

    run_the_copy("report", tmp_path / "dataset", "--revision", NEXT, "--out", tmp_path / "again")
    again = read_json(tmp_path / "again/aggregates.json")["figures"]
    assert [id_ for id_ in rows if again[id_]["rows"] != rows[id_]] == ["data_quality"]  # which lacks private rows
    assert "no readiness tests of" in one_line_error("report", scans, "--revision", UNKNOWN, "--out", tmp_path / "no")
