"""Decide when `run` keeps an edition and a release, and suggest keeping fewer when they pile up.

With `freeze = "monthly"`, the site and `dataset/` still follow each scan, but an edition and a release are kept only in
these cases:

- The scan is the first to be published in its calendar month (UTC).
- The last edition or release needs a correction, after an opt-out, a regrade or a void scan.
- The release would describe itself differently, as with another licence, or the last one was emptied.

Between releases, `dataset/` is an interim dataset, with a version such as `2026.9.14-interim-1a2b3c4d`. It is not kept,
so it has no citation and no zip, and names the last release as the one to cite.
"""

import logging
from datetime import datetime, timedelta
from pathlib import Path

from analysis.db.view import View
from analysis.export.existing import ExistingExport
from analysis.publication import Publication
from analysis.site.downloads import download_in
from analysis.site.editions import editions_in
from analysis.site.errata import edition_that_holds
from analysis.site.words import size
from mcp_rollcall.routines.ledger import Ledger
from scanner.formats.files import files_under
from scanner.formats.scans import Scan
from scanner.settings.file import SETTINGS_FILE

log = logging.getLogger(__name__)

_RECENT = timedelta(days=30)
_MANY_RECENT_SCANS = 7  # more than weekly scans give


def citable_edition(
    home: Path, view: View, publication: Publication, ledger: Ledger, last_release: ExistingExport
) -> str | None:
    """The name of the edition that readers should go on citing, or None if a new edition and release are due.

    There is one only with `freeze = "monthly"`, if the last release is of an earlier scan in the newest scan's month,
    and neither it nor its edition needs a correction. `export` may still make a release, since only it sees whether the
    released rows have changed.
    """
    if not publication.freezes_monthly or not last_release.has_settings(publication):
        return None
    released = last_release.scans[-1]
    newest = view.scans[-1]
    if released.id == newest.id or _month(released) != _month(newest):
        return None
    if last_release.version in ledger.erased or not download_in(home / "releases" / last_release.version, None):
        return None
    return edition_that_holds(home / "report", view, released.id)


def _month(scan: Scan) -> str:
    return str(scan.manifest["started_at"][: len("2026-09")])


def suggest_freezing(home: Path, publication: Publication, newest: Scan) -> None:
    """Warn if many recent scans have an edition and a release each, unless the publisher has chosen that."""
    if publication.freeze:
        return
    since = datetime.fromisoformat(newest.manifest["started_at"]) - _RECENT
    editions = editions_in(home / "report").values()
    recent = {edition["scans"][-1] for edition in editions if datetime.fromisoformat(edition["started_at"]) > since}
    if len(recent) >= _MANY_RECENT_SCANS:
        log.warning(
            "%s scans of the last %s days have a release each, and releases/ takes %s. To keep one a month, put "
            'freeze = "monthly" under [publication] in %s. With freeze = "always", this is not said again.',
            len(recent),
            _RECENT.days,
            size(sum(path.stat().st_size for path in files_under(home / "releases"))),
            home / SETTINGS_FILE,
        )
