"""The editions of a site. An edition stays as it was published, and a correction is a new one."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.db.view import View
from analysis.history.cache import key_of
from analysis.privacy.policy import Audience
from analysis.site.edition_diff import changed_values
from analysis.site.parts import Site
from analysis.site.results import Results, Row
from analysis.site.words import day
from checks.errors import RollcallError
from checks.protocol.revisions import HEADLINE
from checks.tools.digests import text_hash
from scanner.formats.scans import Scan

EDITIONS = "editions"  # the folder, in the site
RECORD = "edition.json"  # in each edition: what it was made of


def edition_for(out: Path, view: View, results: Results) -> tuple[str, int]:
    """The name and the number of the edition that has these results. It is a new one if none so far has them."""
    subject = view.scans[-1].id
    if view.revision != HEADLINE:
        subject += f"-{view.revision}"
    first = re.sub(r"[^A-Za-z0-9_-]", "_", subject)
    name = first
    number = 1
    while _has_other_results(out / EDITIONS / name, results):
        number += 1
        name = f"{first}-r{number}"
    return name, number


def _has_other_results(edition: Path, results: Results) -> bool:
    if not (edition / RECORD).exists():
        return False
    return bool(changed_values(read_json(edition / "aggregates.json"), results.aggregates))


def scan_keys(view: View) -> dict[str, str]:
    """The cache key of each scan. While those of an edition's scans stay the same, so do its figures."""
    return {scan.id: key_of(scan, replace(view, revision=HEADLINE).inputs_of(scan)) for scan in view.scans}


def count_erasures(scans: Sequence[Scan]) -> int:
    return sum(len(scan.manifest.get("forgotten", ())) for scan in scans)


def record(site: Site, view: View, number: int) -> tuple[str, str]:
    """The name and the content of the file that says what an edition was made of."""
    facts = {
        "scans": [scan.id for scan in view.scans],
        "started_at": view.scans[-1].manifest["started_at"],
        "number": number,
        "revision": view.revision,
        "guarded": view.audience is Audience.GUARDED,
        "grading": text_hash(" ".join(scan_keys(view).values())),
        "erasures": count_erasures(view.scans),
        "left_out": len(view.hidden_servers),
        "finding": site.finding,
    }
    return RECORD, json.dumps(facts, indent=2)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise RollcallError(f"{path} is damaged; restore it from the published site") from error


def editions_in(site: Path) -> dict[str, Any]:
    """The record of each edition, by the name of its folder, oldest first."""
    found = {path.parent.name: read_json(path) for path in (site / EDITIONS).glob(f"[!.]*/{RECORD}")}
    return dict(sorted(found.items(), key=lambda item: (item[1]["started_at"], item[1].get("number", 1), item[0])))


def scan_and_number(site: Path, name: str) -> tuple[Row, int]:
    """The public facts of an edition's scan, and the edition's number among those about that scan."""
    folder = site / EDITIONS / name
    return read_json(folder / "aggregates.json")["scan"], read_json(folder / RECORD).get("number", 1)


def title_of(edition: Row) -> str:
    """An edition's date, and which correction it is."""
    corrections = edition.get("number", 1) - 1
    return day(edition["started_at"]) + (f", correction {corrections}" if corrections else "")
