"""The commands of someone who publishes: export, run and forget."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

import typer

from analysis.db.selection import usable_scans
from analysis.publication import Publication
from checks.errors import RollcallError
from checks.util.text import printable
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.setting_flags import with_settings
from mcp_rollcall.cli.terminal import say, show_progress
from scanner.interrupts import Interrupted
from scanner.optout.exclusions import STANDING_FILE
from scanner.settings import Settings, make_settings
from scanner.settings.file import PUBLICATION, SETTINGS_FILE, read_table

if TYPE_CHECKING:
    from mcp_rollcall.routines.forget import Forgetting

MAX_NAMES_SHOWN = 10


def _publication(file: Path | None, **given: Any) -> Publication:
    saved = read_table(file, get_type_hints(Publication), PUBLICATION) if file else {}
    return Publication(**saved | {name: value for name, value in given.items() if value})


def export(
    scans: flags.Scans,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder, or an earlier export.")],
    allow_partial: flags.AllowPartial = False,
    exclude: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Whom to leave out, as for scan. Repeatable.")
    ] = None,
    anonymous: Annotated[bool, typer.Option("--anonymous", help="Keyed ids in place of every name.")] = False,
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="Their key. Default: beside the scans.")] = None,
    version: Annotated[str | None, typer.Option(help="Of the release. Default: the newest scan's date.")] = None,
    licence: Annotated[str | None, typer.Option("--licence", "--license", help="An SPDX id, or a URL.")] = None,
    creator: Annotated[list[str] | None, typer.Option(help="'Family, Given', or a group. Repeatable.")] = None,
    settings: Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file with [publication].")] = None,
) -> None:
    """Write the dataset that is safe to publish, as a release that can be cited."""
    from analysis.db.view import View
    from analysis.export import export as write_export
    from analysis.export.version import Earlier
    from mcp_rollcall.routines.ledger import saved_ledger
    from mcp_rollcall.routines.opt_outs import left_out_of
    from mcp_rollcall.routines.publish import KEY_FILE, anonymous_key

    if key and not anonymous:
        raise RollcallError("--key is for an anonymous export; add --anonymous")
    publication = _publication(settings, version=version, licence=licence, creator=tuple(creator or ()))
    excluded = make_settings({"exclude": exclude or []}, settings).exclude
    found, notes = usable_scans(scans, allow_partial=allow_partial)
    for note in notes:
        say(note)
    secret = anonymous_key(key) if key else None
    if anonymous and not key:
        folder = found[-1].folder.absolute().parent
        ledger = saved_ledger(folder)
        published = None if (folder / KEY_FILE).exists() else (ledger and ledger.key_id) or Earlier(out).key_id
        secret = anonymous_key(folder / KEY_FILE, published, "name a new file with --key")
    view = View(found, left_out=left_out_of(found, excluded))
    release = write_export(view, out, publication, key=secret, exact_version=bool(version))
    say(f"Release {release.version}" + (f" replaces {release.replaces}." if release.replaces else "."))
    if publication.gaps:
        say(" ".join([*publication.gaps, "See --licence and --creator."]))
    print(out)


@with_settings(file_in="home")
def run(
    settings: Settings,
    file: Path | None,
    home: Annotated[Path, typer.Argument(metavar="DIR", help=f"Has {SETTINGS_FILE}, scans/ and what is published.")],
    named: Annotated[bool, typer.Option("--named", help="Name the servers in the dataset.")] = False,
    lookup: Annotated[bool, typer.Option("--lookup", help="With --named: add a search to the site.")] = False,
    revision: Annotated[str | None, typer.Option(metavar="DATE", help="The revision that the site is about.")] = None,
    no_scan: Annotated[bool, typer.Option("--no-scan", help="Only regrade and publish what is there.")] = False,
) -> None:
    """Scan, regrade what is stale, and publish. Exit 0 published, 1 the scan is not fit for it, 2 could not run."""
    from mcp_rollcall.routines.run import run as run_routine

    publication = _publication(file, named=named, lookup=lookup, revision=revision)
    try:
        outcome = run_routine(home, settings, publication, show_progress, scan=not no_scan)
    except (Interrupted, KeyboardInterrupt):
        say("Stopped and saved. The same command continues.")
        raise
    print(printable(outcome.summary))
    raise typer.Exit(0 if outcome.is_published else 1)


def forget(
    whom: Annotated[
        list[str], typer.Argument(metavar="WHO...", help="A URL, host, domain, CIDR, name, namespace or endpoint id.")
    ],
    folder: Annotated[Path, typer.Option("--in", metavar="SCANS", help="The folder of scans.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase. Without it, only say what would go.")] = False,
) -> None:
    """Erase an operator from every scan, and keep later scans from storing them. Exit 2 if a scan still has them."""
    from mcp_rollcall.routines.forget import forget as erase

    result = erase(whom, folder, for_real=yes)
    for line in _account_of(result, folder, yes):
        print(printable(line))
    for problem in result.problems:
        say(f"error: a scan may still hold them: {problem}")
    raise typer.Exit(2 if result.problems else 0)


def _account_of(result: "Forgetting", folder: Path, is_done: bool) -> Iterator[str]:
    affected = [erased for erased in result.by_scan.values() if erased]
    entries, endpoints = (
        {n for each in affected for n in each.entries},
        {i for each in affected for i in each.endpoints},
    )
    publishers = sorted({publisher for each in affected for publisher in each.publishers})
    shown = ", ".join(publishers[:MAX_NAMES_SHOWN]) + (", ..." if len(publishers) > MAX_NAMES_SHOWN else "")
    yield (
        f"{'Erased' if is_done else 'Would erase'} {len(endpoints)} endpoints and {len(entries)} entries "
        f"of {len(publishers)} publishers{f' ({shown})' if shown else ''} "
        f"from {len(affected)} of {len(result.by_scan)} scans."
    )
    if affected:
        yield "Those scans are regraded and lose previous/. Where other records name them, a stand-in takes its place."
    yield f"{folder / STANDING_FILE} {'has' if is_done else 'would get'}: {', '.join(result.lines)}"
    for path in result.published:
        yield f"Still names them: {path}"
    if result.taken_down:
        yield f"Those releases, their archives and the lookup's data are no longer in {result.taken_down}."
    if result.published:
        yield "Publish again to replace the current dataset and site. Earlier releases are yours to withdraw."
    if not is_done:
        yield "Nothing was changed. Add --yes to erase."
