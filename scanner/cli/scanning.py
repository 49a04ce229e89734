"""The commands that make scan folders: targets, scan and regrade."""

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from checks.transcript import Depth
from scanner.cli import flags
from scanner.cli.terminal import print_table, say, show_progress
from scanner.errors import Interrupted
from scanner.options import Options, Source, parse_headers
from scanner.regrade import regrade as regrade_folder
from scanner.scan import run_scan
from scanner.sources.files import read_exclusions
from scanner.sources.funnel import draw_sample, sift, targets_of
from scanner.store.folder import Manifest, timestamp

HEADERS_VARIABLE = "MCP_ROLLCALL_REGISTRY_HEADERS"


class ScanDepth(StrEnum):
    QUICK = "quick"
    CENSUS = "census"


class RobotsPolicy(StrEnum):
    NAMED = "named"
    ALL = "all"


Registry = Annotated[str | None, typer.Option(metavar="URL", help="A registry. Default: the official one.")]
RegistryHeader = Annotated[
    list[str] | None,
    typer.Option(
        metavar="'NAME: VALUE'", help=f"A credential for the registry. Repeatable; or lines in {HEADERS_VARIABLE}."
    ),
]
Targets = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A saved dump or a list of URLs, in place of a registry.")
]
Contact = Annotated[
    str | None,
    typer.Option(
        envvar="MCP_ROLLCALL_CONTACT", metavar="ADDRESS", help="Your mail address or URL, for the User-Agent."
    ),
]
Exclude = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Hosts, domains and CIDRs to leave alone. Repeatable.")
]
HostRate = Annotated[float, typer.Option(callback=flags.finite, help="Most requests a second to one host; 0 lifts it.")]
Sample = Annotated[int | None, typer.Option(min=1, metavar="N", help="Visit a random sample of this many endpoints.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The sample's seed.")]


def _source(registry: str | None, targets: Path | None, headers: list[str] | None) -> Source:
    lines = [*filter(str.strip, os.environ.get(HEADERS_VARIABLE, "").splitlines()), *(headers or ())]
    return Source(registry, targets, parse_headers(lines, "--registry-header"))


def _exclusions(files: list[Path] | None) -> tuple[str, ...]:
    return tuple(item for file in files or () for item in read_exclusions(file))


def targets(
    registry: Registry = None,
    targets: Targets = None,
    registry_header: RegistryHeader = None,
    contact: Contact = None,
    allow_network: flags.AllowNetwork = None,
    exclude: Exclude = None,
    sample: Sample = None,
    seed: Seed = 0,
    timeout: flags.Timeout = Options.timeout,
    host_rate: HostRate = Options.host_rate,
    ca_file: flags.CaFile = None,
    proxy: flags.Proxy = None,
    as_json: flags.AsJson = False,
) -> None:
    """Print the funnel from entries to endpoints. No endpoint is probed or resolved."""
    source = _source(registry, targets, registry_header)
    options = Options(
        contact, timeout=timeout, host_rate=host_rate, allow_network=tuple(allow_network or ()),
        exclude=_exclusions(exclude), ca_file=ca_file, proxy=proxy,
    )  # fmt: skip
    guard = options.guard()
    entries, incomplete = source.read(options.conduct())
    listings, funnel = sift(entries, guard)
    if as_json:
        print(json.dumps(funnel, indent=2))
    else:
        print_table(("step", "count"), funnel.items())
    if sample or exclude:
        chosen = draw_sample(targets_of(listings), sample or funnel["endpoints"], seed)
        opted_out = sum(guard.exclusions.covers_host(target.host) for target in chosen)
        say(f"A scan would have {len(chosen)} rows, {opted_out} of them opted out by --exclude.")
    if incomplete:
        say(f"This is incomplete: {incomplete}.")
        raise typer.Exit(1)


def scan(
    registry: Registry = None,
    targets: Targets = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: data/scans/<UTC time>. An unfinished one is continued.")
    ] = None,
    registry_header: RegistryHeader = None,
    contact: Contact = None,
    depth: Annotated[ScanDepth, typer.Option(help="quick decides readiness alone.")] = ScanDepth.CENSUS,
    timeout: flags.Timeout = Options.timeout,
    concurrency: Annotated[int, typer.Option(min=1, help="Most hosts at once.")] = Options.concurrency,
    host_rate: HostRate = Options.host_rate,
    allow_network: flags.AllowNetwork = None,
    exclude: Exclude = None,
    robots: Annotated[
        RobotsPolicy, typer.Option(help="Obey only a robots.txt group that names us, or the * group too.")
    ] = RobotsPolicy.NAMED,
    sample: Sample = None,
    seed: Seed = 0,
    patience: Annotated[
        float, typer.Option(callback=flags.finite, metavar="SECONDS", help="How long to wait for our own network.")
    ] = Options.patience,
    ca_file: flags.CaFile = None,
    proxy: flags.Proxy = None,
) -> None:
    """Probe every listed endpoint into a scan folder. Exit 0 complete, 1 partial or suspect, 2 could not run."""
    out = out or Path("data/scans") / timestamp()
    options = Options(
        contact, Depth(depth), timeout, concurrency, host_rate, tuple(allow_network or ()), _exclusions(exclude),
        robots.value, sample, seed, patience, ca_file, proxy,
    )  # fmt: skip
    try:
        manifest = run_scan(_source(registry, targets, registry_header), options, out, show_progress)
    except (Interrupted, KeyboardInterrupt):
        say(f"Stopped and saved. To continue, run the same command with --out {out}")
        raise
    summarise(manifest)
    print(out)
    raise typer.Exit(0 if manifest["status"] == "complete" else 1)


def summarise(manifest: Manifest) -> None:
    summary = manifest["summary"]
    counts = ", ".join(f"{count} {access}" for access, count in summary["access"].items())
    say(f"Scan {manifest['status']}: {summary['endpoints']} endpoints" + (f" ({counts})." if counts else "."))
    for reason in manifest["status_reasons"]:
        say(f"It is {manifest['status']}: {reason}.")
    if any(bugs := (summary["access_reason"].get("scanner_error", 0), summary["rule_errors"])):
        say("Bugs of ours cost {} endpoints (scanner_error) and {} findings (error).".format(*bugs))


def regrade(scans: flags.Scans) -> None:
    """Rebuild the tables from raw/ with today's rules. Uses no network, and keeps the old tables."""
    from analysis.dataset import find_folders

    for folder in find_folders(scans):
        result = regrade_folder(folder)
        changes = (
            f"the {table} table was restored" if count is None else f"{count} {table} changed"
            for table, count in result.changed.items()
        )
        print(f"{folder}: {', '.join(changes)}; the old tables are in {result.kept_in}")
