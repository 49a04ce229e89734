"""Folders that `run` keeps, filled a month at a time."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest

from analysis.publication import Publication
from checks.version import RULESET_VERSION
from mcp_rollcall.routines.run import run
from scanner.settings import Settings
from tests.support.files import ROOT
from tests.support.handmade import endpoint, listing, write_scan

RELEASED = "3565f18"


def month(home, day, failing=range(24), passing=range(24, 46)):
    """A scan of hosts that fail or pass the Origin check. The first has ten endpoints, and every third is ready."""
    ids = [(f"e{host}.{n}", host) for host in (*failing, *passing) for n in range(1 if host else 10)]
    rows = [endpoint(id_, f"h{host}.org", readiness="not_ready" if host % 3 else "ready") for id_, host in ids]
    finding = {"rule": "origin.validated", "level": "must"}
    findings = [finding | {"endpoint_id": id_, "outcome": "fail" if host in failing else "pass"} for id_, host in ids]
    graded = {"ruleset_version": RULESET_VERSION, "summary": {"endpoints": len(rows)}, "status_reasons": []}
    listings = [listing(f"x.y/{id_}", id_, 3) for id_, _ in ids]
    return write_scan(home / "scans" / day, day, endpoints=rows, findings=findings, listings=listings, manifest=graded)


def republish(home, **publication):
    return run(home, Settings(series="by-hand"), Publication(**publication), nullcontext, scan=False)


def run_released_version(folder, *arguments):
    """Unpack the last release into a folder, and run its command."""
    packages = ["checks", "scanner", "analysis", "mcp_rollcall"]
    archive = subprocess.run(["git", "archive", RELEASED, *packages], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests/guard")}
    subprocess.run([sys.executable, "-m", "mcp_rollcall", *arguments], cwd=folder, env=environment, check=True)


def edit_manifests(scans, change):
    for file in scans.glob("*/scan.json"):
        manifest = json.loads(file.read_text())
        file.write_text(json.dumps(manifest | change(manifest)))


def date_back(scans, month):
    """Move today's scans to that month of the past year."""

    def earlier(manifest):
        started = datetime.fromisoformat(manifest["started_at"])
        is_new = datetime.now(UTC) - started < timedelta(days=1)
        return {"started_at": (started - timedelta(days=30 * (13 - month))).isoformat()} if is_new else {}

    edit_manifests(scans, earlier)
