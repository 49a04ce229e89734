"""The `export` command."""

from pathlib import Path
from typing import Annotated

from analysis.db.selection import usable_scans
from checks.errors import RollcallError
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.publication import read_publication
from mcp_rollcall.cli.terminal import say
from scanner.settings import make_settings

_CITATION = "Citation"


def export(
    scans: flags.Scans,
    out: Annotated[Path, option("DIR", "A new or empty folder, or an earlier export to replace.")],
    allow_partial: flags.AllowPartial = False,
    exclude: Annotated[
        list[Path] | None, option("FILE", "Leave out those listed in this file, as `scan --exclude` does. Repeatable.")
    ] = None,
    anonymous: Annotated[
        bool, option(None, "Replace every name and URL with an id made from a secret key.", "--anonymous")
    ] = False,
    key: Annotated[
        Path | None, option("FILE", "The file with that key. Default: one that is kept beside the scans.")
    ] = None,
    version: Annotated[
        str | None, option("TEXT", "The release's version. Default: the newest scan's date.", heading=_CITATION)
    ] = None,
    licence: Annotated[
        str | None,
        option("ID", "An SPDX id such as CC-BY-4.0, or a URL.", "--licence", "--license", heading=_CITATION),
    ] = None,
    creator: Annotated[
        list[str] | None,
        option("NAME", "A person as 'Family, Given', or an organisation. Repeatable.", heading=_CITATION),
    ] = None,
    settings: Annotated[
        Path | None, option("FILE", "Read the table [publication], and the exclusions, from this TOML file.")
    ] = None,
) -> None:
    """Write a dataset that is safe to publish, and can be cited.

    It holds Parquet tables and the files that describe them. Recorded replies, private results and operators who opted
    out are left out. Servers are named unless you give --anonymous.
    """
    from analysis.db.view import View
    from analysis.export import export as write_export
    from mcp_rollcall.routines.anonymous_key import anonymous_key
    from mcp_rollcall.routines.opt_outs import left_out_of

    if key and not anonymous:
        raise RollcallError("--key is for an anonymous export; add --anonymous")
    publication = read_publication(settings, version=version, licence=licence, creator=tuple(creator or ()))
    excluded = make_settings({"exclude": exclude or []}, settings).exclude
    found, notes = usable_scans(scans, allow_partial=allow_partial)
    say(*notes)
    secret = None
    if key:
        secret = anonymous_key(key)
    elif anonymous:
        secret = _default_key(found[-1].folder.absolute().parent, out)
    view = View(found, left_out=left_out_of(found, excluded))
    release = write_export(view, out, publication, key=secret, exact_version=bool(version))
    say(f"Release {release.version}" + (f" replaces {release.replaces}." if release.replaces else "."))
    if publication.gaps:
        say(" ".join([*publication.gaps, "See --licence and --creator."]))
    print(out)


def _default_key(scans_folder: Path, out: Path) -> bytes:
    """The key that is kept beside the scans. It is not made anew if a release used one that has since been lost."""
    from analysis.export.existing import ExistingExport
    from mcp_rollcall.routines.anonymous_key import KEY_FILE, anonymous_key
    from mcp_rollcall.routines.ledger import saved_ledger

    key_file = scans_folder / KEY_FILE
    ledger = saved_ledger(scans_folder)
    if key_file.exists():
        published_key_id = None
    elif ledger and ledger.key_id:
        published_key_id = ledger.key_id
    else:
        published_key_id = ExistingExport(out).key_id
    return anonymous_key(key_file, published_key_id, "name a new file with --key")
