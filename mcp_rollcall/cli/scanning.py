"""The commands that make and check scan folders: targets, scan and verify."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from checks.errors import RollcallError
from checks.parse.url import parse_url
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.setting_flags import with_settings
from mcp_rollcall.cli.terminal import print_table, say, show_progress
from scanner.formats.manifest import Manifest, timestamp
from scanner.formats.scans import damage_in, find_folders, scans_in
from scanner.interrupts import Interrupted
from scanner.optout.exclusions import warn_of_incomplete_exclusions
from scanner.optout.selector import selectors_of_entries
from scanner.scan.forecast import forecast
from scanner.scan.run import run_scan
from scanner.settings import Settings
from scanner.settings.conduct import conduct_of
from scanner.sources.funnel import build_funnel, choose_targets, targets_of
from scanner.sources.source import read_source


@with_settings(but=("concurrency", "address_concurrency", "robots", "deadline", "brake", "series", "vantage", "rules"))
def targets(
    settings: Settings,
    as_json: flags.AsJson = False,
    plan: Annotated[
        bool, typer.Option("--plan", help="Also the largest hosts, the most requests and the least time.")
    ] = False,
) -> None:
    """Print the funnel from entries to endpoints. No endpoint is probed or resolved."""
    guard = settings.guard
    entries, incomplete, left_out = read_source(settings, conduct_of(settings))
    listings, funnel = build_funnel(entries, guard, left_out)
    everyone = targets_of(listings)
    chosen = choose_targets(everyone, settings.per_host, settings.sample, settings.seed)
    excluded = {listing.url for listing in listings if guard.exclusions.covers_entry(listing.name)}
    excluded |= {each.url for each in chosen if (url := parse_url(each.url)) and guard.exclusions.covers_url(url)}
    visited = [each for each in chosen if each.url not in excluded]
    if as_json:
        print(json.dumps(funnel | ({"plan": forecast(visited, settings)} if plan else {}), indent=2))
    else:
        print_table(("step", "count"), funnel.items())
        if plan:
            _print_plan(forecast(visited, settings))
    if settings.sample or settings.exclude or settings.per_host:
        warn_of_incomplete_exclusions(settings.exclude, selectors_of_entries(entries))
        say(f"A scan would have {len(chosen)} rows, {len(chosen) - len(visited)} of them opted out by --exclude.")
    if incomplete:
        say(f"This is incomplete: {incomplete}.")
        raise typer.Exit(1)


def _print_plan(plan: dict[str, Any]) -> None:
    def time(seconds: float | None) -> str:
        return "" if seconds is None else str(timedelta(seconds=round(seconds)))

    rows = [
        (
            host["host"],
            host["endpoints"],
            host["most_requests"],
            time(host["least_seconds"]),
            time(host["seconds_at_most_requests"]),
        )
        for host in plan["largest_hosts"]
    ]
    print()
    print_table(("largest hosts", "endpoints", "most requests", "least time", "time at most requests"), rows)
    print(f"\nAt most {plan['most_requests']} requests to {plan['hosts']} hosts, plus redirects, pages and repeats.")
    if plan["least_seconds"] is None:
        print("With no --host-rate, the least time is the largest host's requests times its round trip.")
    else:
        print(f"At least {time(plan['least_seconds'])} by --host-rate; longer if the largest host is slow.")


@with_settings()
def scan(
    settings: Settings,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: data/scans/<UTC time>. An unfinished one is continued.")
    ] = None,
) -> None:
    """Probe the listed endpoints into a folder. Exit 0 complete, 1 partial or suspect, 2 could not run, 3 a bug."""
    out = out or Path("data/scans") / timestamp()
    try:
        manifest = run_scan(settings, out, show_progress)
    except (Interrupted, KeyboardInterrupt):
        say(f"Stopped and saved. To continue, run the same command with --out {out}")
        raise
    summarise(manifest)
    if manifest.get("stopped"):
        say(f"To go on with those that were not probed, run the same command with --out {out}")
    if manifest["status"] != "complete":
        say(f"`mcp-rollcall audit {out}` shows the evidence, and `mcp-rollcall mark` overrules this.")
    print(out)
    raise typer.Exit(0 if manifest["status"] == "complete" else 1)


def summarise(manifest: Manifest) -> None:
    summary = manifest["summary"]
    counts = ", ".join(f"{count} {access}" for access, count in summary["access"].items())
    say(f"Scan {manifest['status']}: {summary['endpoints']} endpoints" + (f" ({counts})." if counts else "."))
    for reason in manifest["status_reasons"]:
        say(f"It is {manifest['status']}: {reason}.")
    say_what_crashed(summary)


def say_what_crashed(summary: dict[str, Any]) -> None:
    if any(bugs := (summary["access_reason"].get("scanner_error", 0), summary["rule_errors"])):
        say("Bugs of ours cost {} endpoints (scanner_error) and {} findings (error).".format(*bugs))
    for rule, count in summary["own_rule_errors"].items():
        if count:
            say(f"Your rule {rule} raised on {count} endpoints, or overran; see its findings with the outcome error.")


def verify(scans: flags.Scans) -> None:
    """Compare every file with its checksum. Exit 0 all are whole, 2 one is not."""
    failed = False
    for folder in find_folders(scans):
        try:
            scan = scans_in(folder)[0]
            damage = damage_in(scan)
        except RollcallError as error:
            damage = [str(error)]
        for line in damage:
            say(f"error: {line}")
        if not damage:
            checked = sum(map(bool, scan.checksums.values()))
            hint = "; a regrade adds them" * (scan.status != "running" and not scan.is_exported)
            print(f"{folder}: {checked} files are whole" if checked else f"{folder}: it has no checksums{hint}")
        failed |= bool(damage)
    raise typer.Exit(2 if failed else 0)
