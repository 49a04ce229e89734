"""Write what is published: an export, or all that `run` keeps in its folder."""

import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from analysis import export, site
from analysis.db.view import View
from analysis.export.existing import ExistingExport
from analysis.export.release import Release
from analysis.privacy.policy import Audience
from analysis.privacy.totals import with_new_totals
from analysis.publication import Publication
from analysis.site.editions import editions_in
from analysis.site.public import write_public
from checks.errors import RollcallError
from mcp_rollcall.routines.erased import note_erased_releases
from mcp_rollcall.routines.freezing import citable_edition
from mcp_rollcall.routines.ledger import LEDGER_FILE, ledger_of
from mcp_rollcall.routines.opt_outs import left_out_of
from scanner.formats.files import replacing
from scanner.formats.manifest import EXPORT_CHECKSUMS
from scanner.formats.scans import Scan, noted_checksums

log = logging.getLogger(__name__)

KEY_FILE = ".anonymous.key"  # beside the scans, and as private
MIN_KEY_BYTES = 16


def anonymous_key(file: Path, expected_id: str | None = None, or_else: str = "") -> bytes:
    """Read the key of the anonymous ids, or make it. If ids were published, it must be the key with `expected_id`."""
    if not file.exists() and not expected_id:
        try:
            with tempfile.NamedTemporaryFile("w", dir=file.parent) as made, suppress(FileExistsError):
                print(secrets.token_hex(32), file=made, flush=True)
                os.fsync(made.fileno())
                os.link(made.name, file)
        except OSError as error:
            raise RollcallError(f"cannot keep a key in {file}: {error.strerror}; name a file with --key") from error
    key = file.read_bytes().strip() if file.exists() else b""
    if expected_id and export.key_id(key) != expected_id:
        raise RollcallError(
            f"{file} is {'not the key of the published ids' if key else 'missing'}, so every anonymous id would "
            f"change; restore this hidden file from a copy. If it is lost for good, {or_else}"
        )
    if len(key) < MIN_KEY_BYTES:
        raise RollcallError(f"{file} is too short for a key; restore it from a copy, or the ids will change")
    return key


def publish(found: Sequence[Scan], home: Path, publication: Publication, exclude: Sequence[str]) -> Release:
    """Publish the trusted scans as a dataset, a site and `public/`, and keep a release and an edition if they are due.

    After a kill, it can be done again.
    """
    scans = [scan for scan in found if scan.is_trusted]
    folder, dataset, releases = home / "scans", home / "dataset", home / "releases"
    ledger = ledger_of(home, found)
    note_erased_releases(home, ledger, exclude)
    ledger.save(folder)
    key = None
    if not publication.named:
        key = anonymous_key(folder / KEY_FILE, ledger.key_id, f"take `key_id` out of {folder / LEDGER_FILE}")
        ledger.key_id = export.key_id(key)
    withdrawn = [scan for scan in found if not scan.is_trusted and scan.id in ledger.totals]
    ledger.totals = with_new_totals(ledger.totals, scans, withdrawn)
    ledger.save(folder)

    view = View(scans, audience=Audience.GUARDED, totals=ledger.totals, left_out=left_out_of(scans, exclude))
    site_view = _about_revision(view, publication.revision)
    last_release, edition = None, None
    if ledger.releases:
        last_release = ExistingExport(releases / ledger.releases[-1])
        edition = citable_edition(home, site_view, publication, ledger, last_release)
    taken = {*ledger.releases, *(path.name for path in releases.glob("*"))}
    release = export.export(
        view, dataset, publication, key=key, last_release=last_release, allow_interim=bool(edition), taken=taken
    )
    if not release.follows:
        _keep(dataset, releases / release.version)
        if release.version not in ledger.releases:
            ledger.releases.append(release.version)
            ledger.save(folder)

    front_page = site.publish(
        site_view,
        home / "report",
        lookup=dataset if publication.lookup else None,
        dataset_link=f"../releases/{release.follows or release.version}/README.md",
        publication=publication,
        cited_edition=edition if release.follows else None,
    )
    ledger.editions = sorted(editions_in(home / "report"))
    ledger.url = publication.url
    ledger.save(folder)
    write_public(home, front_page, ledger.releases, url=ledger.url, erased=ledger.erased)
    return release


def _about_revision(view: View, revision: str) -> View:
    """The view about the wanted revision, unless the newest scan never asked in that."""
    if revision in view.scans[-1].revisions:
        return replace(view, revision=revision)
    log.warning("The newest scan never asked in %s, so the site is about %s.", revision, view.revision)
    return view


def _keep(dataset: Path, release: Path) -> None:
    """Copy the dataset's own files to the folder of its release, unless that is there."""
    if not release.exists():
        with replacing(release, EXPORT_CHECKSUMS, lambda _: ()) as new:
            for name in (*noted_checksums(dataset), EXPORT_CHECKSUMS):
                shutil.copyfile(dataset / name, new / name)


def withdraw(found: Sequence[Scan], home: Path, publication: Publication, exclude: Sequence[str]) -> int:
    """Withdraw the site and the dataset if one of these scans was published. Return the number of editions."""
    editions = editions_in(home / "report")
    published = {edition["scans"][-1] for edition in editions.values()}
    published.update(scan.id for scan in ExistingExport(home / "dataset").scans)
    if not editions or published.isdisjoint(scan.id for scan in found):
        return 0
    ledger = ledger_of(home, found)
    note_erased_releases(home, ledger, exclude)
    ledger.save(home / "scans")
    notice = "Every scan that was published here has been withdrawn. Do not rely on any edition or release."
    front_page = site.withdraw(home / "report", notice, publication, found)
    export.withdraw(home / "dataset", notice)
    write_public(home, front_page, ledger.releases, url=publication.url, erased=ledger.erased)
    return len(editions)
