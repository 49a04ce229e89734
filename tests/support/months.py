"""Folders that `run` keeps, filled a month at a time."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

from analysis.publication import Publication
from checks.version import RULESET_VERSION
from mcp_rollcall.routines.run import run
from scanner.settings import Settings
from tests.support.files import edit_manifest, read_json
from tests.support.handmade import endpoint, listing, write_scan


def month(home, day, failing=range(24), passing=range(24, 46)):
    """A scan of hosts that fail or pass the Origin check. The first has ten endpoints, and every third is ready."""
    ids = [(f"e{host}.{n}", host) for host in (*failing, *passing) for n in range(10 if host == 0 else 1)]
    rows = [endpoint(id_, f"h{host}.org", readiness="not_ready" if host % 3 else "ready") for id_, host in ids]
    finding = {"rule": "origin.validated", "level": "must"}
    findings = [finding | {"endpoint_id": id_, "outcome": "fail" if host in failing else "pass"} for id_, host in ids]
    graded = {"ruleset_version": RULESET_VERSION, "summary": {"endpoints": len(rows)}, "status_reasons": []}
    listings = [listing(f"x.y/{id_}", id_, 3) for id_, _ in ids]
    return write_scan(home / "scans" / day, day, endpoints=rows, findings=findings, listings=listings, manifest=graded)


def republish(home, **publication):
    """Do what `run --no-scan` does, for the series of hand-made scans."""
    return run(home, Settings(series="by-hand"), Publication(**publication), nullcontext, scan=False)


def edit_manifests(scans, **changes):
    """Set these keys in the scan.json of every scan in a folder."""
    for file in scans.glob("*/scan.json"):
        edit_manifest(file.parent, **changes)


def date_back(scans, month):
    """Move today's scans to that month of the past year."""
    for file in scans.glob("*/scan.json"):
        started = datetime.fromisoformat(read_json(file)["started_at"])
        if datetime.now(UTC) - started < timedelta(days=1):
            earlier = started - timedelta(days=30 * (13 - month))
            edit_manifest(file.parent, started_at=earlier.isoformat())
