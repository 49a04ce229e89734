"""The `targets` command."""

import json
from datetime import timedelta
from typing import Annotated, Any

import typer

from checks.parse.url import parse_url
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.setting_flags import with_settings
from mcp_rollcall.cli.terminal import print_table, say
from scanner.optout.exclusions import warn_of_incomplete_exclusions
from scanner.optout.selector import selectors_of_entries
from scanner.scan.forecast import forecast
from scanner.settings import Settings
from scanner.settings.conduct import conduct_of
from scanner.sources.funnel import build_funnel, choose_targets, targets_of
from scanner.sources.source import read_source


@with_settings(omit=("concurrency", "address_concurrency", "robots", "deadline", "brake", "series", "vantage", "rules"))
def targets(
    settings: Settings,
    as_json: flags.AsJson = False,
    plan: Annotated[
        bool, option(None, "Also show the largest hosts, and bounds on the scan's requests and time.", "--plan")
    ] = False,
) -> None:
    """Count the endpoints that a scan would visit, without contacting them.

    It reads the registry or your file, and shows how many entries are left after each filter. It takes the same sources
    as `scan`.

    Exit status: 0 the list was read whole; 1 it is incomplete; 2 it could not be read.
    """
    guard = settings.guard
    entries, incomplete, left_out = read_source(settings, conduct_of(settings))
    listings, funnel = build_funnel(entries, guard, left_out)
    all_targets = targets_of(listings)
    chosen = choose_targets(all_targets, settings.per_host, settings.sample, settings.seed)
    excluded = {listing.url for listing in listings if guard.exclusions.covers_entry(listing.name)}
    for target in chosen:
        url = parse_url(target.url)
        if url and guard.exclusions.covers_url(url):
            excluded.add(target.url)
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


def _duration(seconds: float | None) -> str:
    return "" if seconds is None else str(timedelta(seconds=round(seconds)))


def _print_plan(plan: dict[str, Any]) -> None:
    rows = [
        (
            host["host"],
            host["endpoints"],
            host["most_requests"],
            _duration(host["least_seconds"]),
            _duration(host["seconds_at_most_requests"]),
        )
        for host in plan["largest_hosts"]
    ]
    print()
    print_table(("largest hosts", "endpoints", "most requests", "least time", "time at most requests"), rows)
    print(f"\nAt most {plan['most_requests']} requests to {plan['hosts']} hosts, plus redirects, pages and repeats.")
    if plan["least_seconds"] is None:
        print("With no --host-rate, the least time is the largest host's requests times its round trip.")
    else:
        print(f"At least {_duration(plan['least_seconds'])} by --host-rate; longer if the largest host is slow.")
