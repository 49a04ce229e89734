"""Write all that `run` publishes in its folder, or withdraw it."""

import logging
import shutil
from collections.abc import Sequence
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
from mcp_rollcall.routines.anonymous_key import KEY_FILE, anonymous_key
from mcp_rollcall.routines.freezing import citable_edition
from mcp_rollcall.routines.ledger import LEDGER_FILE, ledger_of
from mcp_rollcall.routines.opt_outs import left_out_of
from mcp_rollcall.routines.takedown import note_erased_releases
from scanner.formats.files import replacing
from scanner.formats.manifest import EXPORT_CHECKSUMS
from scanner.formats.scans import Scan, noted_checksums

log = logging.getLogger(__name__)


def publish(found: Sequence[Scan], home: Path, publication: Publication, exclude: Sequence[str]) -> Release:
    """Publish the trusted scans as a dataset, a site and `public/`, and keep a release and an edition if they are due.

    After a kill, it can be done again.
    """
    scans = [scan for scan in found if scan.is_trusted]
    folder = home / "scans"
    dataset = home / "dataset"
    releases = home / "releases"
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
    last_release = None
    edition = None
    if ledger.releases:
        last_release = ExistingExport(releases / ledger.releases[-1])
        edition = citable_edition(home, site_view, publication, ledger, last_release)
    taken = {*ledger.releases, *(path.name for path in releases.glob("*"))}
    release = export.export(
        view, dataset, publication, key=key, last_release=last_release, allow_interim=bool(edition), taken=taken
    )
    if not release.follows:
        _keep_release(dataset, releases / release.version)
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


def _keep_release(dataset: Path, release: Path) -> None:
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
