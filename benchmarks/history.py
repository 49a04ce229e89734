"""Time the commands that read a year of synthetic nightly scans, and measure the disk that such a year takes."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import polars as pl
from measure import timed
from nights import SERIES, generate

from scanner.formats.files import files_under
from scanner.formats.series import HISTORY_CACHE

NEWEST = "scan_id = (SELECT arg_max(scan_id, started_at) FROM scans)"
QUERIES = {
    "query of the newest scan": f"SELECT rule, count(*) FROM findings WHERE {NEWEST} GROUP BY ALL",
    "query of all scans": "SELECT scan_id, count(*) FILTER (readiness = 'ready') FROM endpoints GROUP BY ALL",
}
OF_HISTORY = "SELECT event, count(*) FROM events GROUP BY ALL"


def show(label: str, *arguments: object, checkout: Path | None = None) -> None:
    cost = timed(*arguments, checkout=checkout)
    print(f"{label:<52}{cost.seconds:7.1f} s{cost.cpu:7.1f} s of CPU{cost.peak:7.0f} MB", flush=True)


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in files_under(folder)) / 1e6


class Home:
    """A folder as `run` keeps it, with links to the nights' files."""

    def __init__(self, path: Path, nights: list[Path]) -> None:
        self.path, self.scans, self.newest = path, path / "scans", nights[-1]
        for night in nights[:-1]:
            self.add(night)

    def add(self, night: Path) -> None:
        shutil.copytree(night, self.scans / night.name, copy_function=os.link)

    def start_again(self) -> None:
        for name in (HISTORY_CACHE, self.newest.name):
            shutil.rmtree(self.scans / name, ignore_errors=True)

    def time(self, commands: dict[str, tuple[object, ...]], checkout: Path | None = None) -> None:
        """Only the first command meets no cache. Each of the others meets the one that the first left."""
        cache, kept = self.scans / HISTORY_CACHE, self.path / "kept"
        self.start_again()
        label, arguments = next(iter(commands.items()))
        show(f"{label}, no cache", *arguments, checkout=checkout)
        self.add(self.newest)
        cache.mkdir(exist_ok=True)
        cache.rename(kept)
        for label, arguments in commands.items():
            shutil.rmtree(cache, ignore_errors=True)
            shutil.copytree(kept, cache)
            for case in ["one more scan"] if checkout else ["one more scan", "nothing new"]:
                show(f"{label}, {case}", *arguments, checkout=checkout)
        shutil.rmtree(kept)


def time_baseline(home: Home, checkout: Path) -> None:
    if not (checkout / "analysis/history").is_dir():
        print(f"{checkout} reads only format 1, so it cannot read these scans. Take e2a6892 as the baseline.")
        return
    home.time({"baseline report": ("report", home.scans, "--out", home.path / "baseline")}, checkout)


def time_reading(home: Home) -> None:
    who = pl.read_parquet(home.newest / "listings.parquet")["name"][7]
    for label, sql in QUERIES.items():
        home.time({label: ("query", sql, home.scans)})
    home.time({"history": ("history", who, home.scans), "query of events": ("query", OF_HISTORY, home.scans)})
    home.time({"report": ("report", home.scans, "--out", home.path / "site")})
    print(f"disk: cache {megabytes(home.scans / HISTORY_CACHE):.0f} MB, site {megabytes(home.path / 'site'):.0f} MB")


def time_publishing(home: Home, count: int) -> None:
    home.time({"run --no-scan": ("run", home.path, "--no-scan", "--series", SERIES)})
    dataset, edition = megabytes(home.path / "dataset"), megabytes(max((home.path / "report/editions").iterdir()))
    print(f"disk: dataset {dataset:.0f} MB, newest edition {edition:.0f} MB")
    print(f"disk, if each grows evenly: releases {dataset * count / 2:.0f} MB, editions {edition * count / 2:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="where the scans are generated, and found the next time")
    parser.add_argument("--scans", type=int, default=365)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 7,850 endpoints; for a new folder")
    parser.add_argument("--baseline", type=Path, metavar="FOLDER", help="a checkout whose report is timed too")
    parser.add_argument("--only", choices=["generate", "baseline", "publish"], help="in place of the reading commands")
    options = parser.parse_args()
    nights, models = generate(options.out, options.scans, options.scale), options.out / "models"
    raw, whole, count = megabytes(models / "raw"), megabytes(models), len(nights)
    print(f"{count} synthetic scans of {pl.read_parquet(models / 'endpoints.parquet').height} endpoints")
    print(f"disk, from one real scan: raw/ {raw * count:.0f} MB, tables {(whole - raw) * count:.0f} MB", flush=True)
    with tempfile.TemporaryDirectory(dir=options.out) as scratch:
        home = Home(Path(scratch), nights)
        if options.only is None:
            time_reading(home)
        if options.only == "publish":
            time_publishing(home, count)
        if options.baseline:
            time_baseline(home, options.baseline)


if __name__ == "__main__":
    main()
