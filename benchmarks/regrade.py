"""Regrade copies of one scan with this checkout and with another, and compare their CPU time."""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path
from statistics import median

from measure import HERE, Cost, timed


def regrade_a_copy(scan: Path, checkout: Path) -> Cost:
    with tempfile.TemporaryDirectory() as scratch:
        return timed("regrade", shutil.copytree(scan, Path(scratch) / "scan"), checkout=checkout)


def compare(scan: Path, baseline: Path, rounds: int) -> None:
    endpoints = json.loads((scan / "scan.json").read_text())["summary"]["endpoints"]
    with tempfile.TemporaryDirectory() as bytecode:
        # An installed package has its bytecode. So a first round, which does not count, writes it for both.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        regrade_a_copy(scan, baseline)
        regrade_a_copy(scan, HERE)
        # In turns, so that a change in the machine's load meets both.
        pairs = [(regrade_a_copy(scan, baseline), regrade_a_copy(scan, HERE)) for _ in range(rounds)]
    for name, costs in zip(("baseline", "this checkout"), zip(*pairs, strict=True), strict=True):
        each = 1000 * median(cost.cpu for cost in costs) / endpoints
        print(f"{name}: {each:.2f} ms CPU an endpoint; {max(cost.peak for cost in costs):.0f} MB")
    ratios = [ours.cpu / theirs.cpu for theirs, ours in pairs]
    print(f"ratio on {endpoints} endpoints: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scan", type=Path, help="a scan folder in a format that the baseline reads")
    parser.add_argument("--baseline", type=Path, required=True, metavar="FOLDER", help="a checkout of another commit")
    parser.add_argument("--rounds", type=int, default=3, help="the median counts")
    options = parser.parse_args()
    compare(options.scan, options.baseline, options.rounds)
