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
    "query of its tools": f"SELECT count(*) FROM tools JOIN tool_texts USING (scan_id, definition_hash) WHERE {NEWEST}",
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
        self.path = path
        self.scans = path / "scans"
        self.nights = nights
        self.newest = nights[-1]

    def add(self, *nights: Path) -> None:
        for night in nights:
            if not (self.scans / night.name).exists():
                shutil.copytree(night, self.scans / night.name, copy_function=os.link)

    def reset(self) -> None:
        """Leave all nights but the newest, and no cache."""
        for name in (HISTORY_CACHE, self.newest.name):
            shutil.rmtree(self.scans / name, ignore_errors=True)
        self.add(*self.nights[:-1])

    def time(self, commands: dict[str, tuple[object, ...]], checkout: Path | None = None) -> None:
        """Time the first command with no cache, and then each command with the cache that this left."""
        cache = self.scans / HISTORY_CACHE
        kept = self.path / "kept"
        self.reset()
        label, arguments = next(iter(commands.items()))
        show(f"{label}, no cache", *arguments, checkout=checkout)
        self.add(self.newest)
        cache.mkdir(exist_ok=True)
        cache.rename(kept)
        for label, arguments in commands.items():
            shutil.rmtree(cache, ignore_errors=True)
            shutil.copytree(kept, cache)
            show(f"{label}, one more scan", *arguments, checkout=checkout)
            if not checkout:
                show(f"{label}, nothing new", *arguments)
        shutil.rmtree(kept)


def time_baseline(home: Home, checkout: Path) -> None:
    home.time({"baseline report": ("report", home.scans, "--out", home.path / "baseline")}, checkout)


def time_reading(home: Home) -> None:
    who = pl.read_parquet(home.newest / "listings.parquet")["name"][7]
    for label, sql in QUERIES.items():
        home.time({label: ("query", sql, home.scans)})
    home.time({"history": ("history", who, home.scans), "query of events": ("query", OF_HISTORY, home.scans)})
    home.time({"report": ("report", home.scans, "--out", home.path / "site")})
    print(f"disk: cache {megabytes(home.scans / HISTORY_CACHE):.0f} MB, site {megabytes(home.path / 'site'):.0f} MB")


def time_publishing(home: Home, checkout: Path | None = None) -> None:
    """Publish the first night of each month and the last two nights, with `freeze = "monthly"`.

    The nights between would leave no edition or release, so this takes the disk that publishing every night does.
    A baseline, which has no such setting, publishes the last two nights alone.
    """
    last = len(home.nights) - 1
    counts = {last, last + 1}
    if not checkout:
        (home.path / "rollcall.toml").write_text('[publication]\nfreeze = "monthly"\n')
        freezes = [count for count, night in enumerate(home.nights, 1) if night.name.endswith("-01")]
        counts.update(freezes)
        counts.add(freezes[-1] - 1)  # so that the last freeze is timed with one more scan
    published = 0
    for count in sorted(counts - {0}):
        home.add(*home.nights[:count])
        label = f"{'baseline ' if checkout else ''}run --no-scan, {count} scans, {count - published} new"
        show(label, "run", home.path, "--no-scan", "--series", SERIES, checkout=checkout)
        published = count
    show("the same, nothing new", "run", home.path, "--no-scan", "--series", SERIES, checkout=checkout)

    editions = home.path / "report/editions"
    releases = home.path / "releases"
    public = home.path / "public"
    unshared = sum(path.stat().st_size for path in files_under(public) if path.stat().st_nlink == 1) / 1e6
    print(
        f"disk: dataset {megabytes(home.path / 'dataset'):.0f} MB, cache {megabytes(home.scans / HISTORY_CACHE):.0f} MB"
    )
    print(f"disk: {len(list(editions.iterdir()))} editions {megabytes(editions):.0f} MB")
    print(f"disk: {len(list(releases.iterdir()))} releases {megabytes(releases):.0f} MB")
    print(f"disk: zips and pages of public/ {unshared:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="where the scans are generated, and found the next time")
    parser.add_argument("--scans", type=int, default=365)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is 7,850 endpoints; for a new folder")
    parser.add_argument("--baseline", type=Path, metavar="FOLDER", help="a checkout that is timed too")
    parser.add_argument("--only", choices=["generate", "baseline", "publish"], help="in place of the reading commands")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which the results stay")
    options = parser.parse_args()
    if options.only == "baseline" and not options.baseline:
        parser.error("--only baseline needs --baseline")
    nights = generate(options.out, options.scans, options.scale)
    count = len(nights)
    models = options.out / "models"
    raw = megabytes(models / "raw")
    tables = megabytes(models) - raw
    print(f"{count} synthetic scans of {pl.read_parquet(models / 'endpoints.parquet').height} endpoints")
    print(f"disk, from one real scan: raw/ {raw * count:.0f} MB, tables {tables * count:.0f} MB", flush=True)
    with tempfile.TemporaryDirectory(dir=options.out) as scratch:

        def home(name: str) -> Home:
            path = (options.keep or Path(scratch)) / name
            path.mkdir(parents=True)
            return Home(path, nights)

        if options.only is None:
            time_reading(home("reading"))
        if options.only == "publish":
            time_publishing(home("publishing"))
            if options.baseline:
                time_publishing(home("baseline"), options.baseline)
        elif options.baseline:
            time_baseline(home("baseline"), options.baseline)


if __name__ == "__main__":
    main()
