"""Each scan's edition stays as it was published. The errata say which of its figures would be different today."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.db.dataset import Rows
from analysis.figures import FIGURES
from analysis.figures.aggregates import aggregate
from analysis.site.chapters.overview import headline
from analysis.site.folder import EDITIONS
from analysis.site.parts import Exhibit, Page, Section, Site
from analysis.site.results import Results, Row
from analysis.site.words import NO_VALUE, count, day, number, percent
from checks.errors import RollcallError
from scanner.formats.scans import Scan

RECORD = "edition.json"
_ERRATA = "errata.json"
_MOST_SHOWN = 12
_NUMBERS_THAT_NAME_A_ROW = ("days", "top", "at_least")
_PRIVATE = re.compile(r"(?:origin|auth)\.|resource_metadata$")


def address_of(scan: Scan) -> str:
    return f"{EDITIONS}/{re.sub(r'[^A-Za-z0-9_-]', '_', scan.id)}/"


def _tables_of(scan: Scan) -> str:
    tables = sorted(item for item in scan.checksums.items() if item[0].endswith(".parquet"))
    return json.dumps([scan.id, scan.status, tables])


def _grading(tables: Iterable[str]) -> str:
    """It changes when the tables of these scans may have."""
    return hashlib.sha256(f"[{', '.join(tables)}]".encode()).hexdigest()


def record(site: Site, scans: Sequence[Scan], *, guarded: bool) -> tuple[str, str]:
    facts = {"scans": [scan.id for scan in scans], "started_at": scans[-1].manifest["started_at"], "guarded": guarded}
    return RECORD, json.dumps(facts | {"grading": _grading(map(_tables_of, scans)), "finding": site.finding}, indent=2)


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise RollcallError(f"{path} is damaged; restore it from the published site") from error


def review(out: Path, scans: Sequence[Scan]) -> tuple[list[Page], tuple[str, str]]:
    """The pages of editions and of errata, and errata.json. An edition is worked out again once for each grading."""
    known: dict[str, Any] = {}
    with suppress(OSError, RollcallError):
        known = _read(out / _ERRATA)
    found = {path.parent.name: _read(path) for path in (out / EDITIONS).glob(f"[!.]*/{RECORD}")}
    editions = dict(sorted(found.items(), key=lambda item: (item[1]["started_at"], item[0]), reverse=True))
    errata: dict[str, Row] = {name: {} for name in editions}
    tables = {scan.id: _tables_of(scan) for scan in scans}
    for name, edition in reversed(editions.items()):  # oldest first: each builds on what the last left in the cache
        ids = set(edition["scans"])
        its = [scan for scan in scans if scan.id in ids]
        is_withdrawn = not its or its[-1].id != edition["scans"][-1]
        erratum: Row = {"grading": _grading(tables[scan.id] for scan in its), "withdrawn": is_withdrawn, "figures": {}}
        if known.get(name, {}).get("grading") == erratum["grading"]:
            erratum = known[name]
        elif erratum["grading"] != edition["grading"] and not is_withdrawn:
            then, now = _read(out / EDITIONS / name / "aggregates.json"), aggregate(its, guarded=edition["guarded"])
            erratum["figures"] = _changed_figures(then["figures"], now["figures"])
            erratum["finding"] = headline(Results(now))
        errata[name] = erratum
    pages = [_editions_page(editions, errata), _errata_page(editions, errata)]
    return pages, (_ERRATA, json.dumps(errata, indent=2) + "\n")


def _changed_figures(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """A change in a withheld total could betray one server's result, so it is noted without its values."""
    changed = {}
    for id_ in (id_ for id_ in then if id_ in now):
        if cells := _changed_cells(then[id_]["rows"], now[id_]["rows"]):
            shown = [c for c in cells if id_ != "authorization" and not any(map(_PRIVATE.match, c["row"]))]
            kept = shown[-_MOST_SHOWN:] if FIGURES[id_].spans_scans else shown[:_MOST_SHOWN]
            changed[id_] = {"question": then[id_]["question"], "cells": kept, "more": len(shown) - len(kept)}
            changed[id_]["withheld"] = len(shown) < len(cells)
    return changed


def _changed_cells(then: Rows, now: Rows) -> Rows:
    """A column that only one of them has is no correction."""
    columns = [column for column in (then or now or [{}])[0] if all(column in rows[0] for rows in (then, now) if rows)]
    columns = [column for column in columns if column not in ("scan_id", "base_id", "is_sample")]

    def key(row: Row) -> tuple[str, ...]:
        return tuple(str(row[c]) for c in columns if isinstance(row[c], str) or c in _NUMBERS_THAT_NAME_A_ROW)

    old, new = ({key(row): row for row in rows} for rows in (then, now))
    return [
        {"row": list(name), "column": column, "published": values[0], "now": values[1]}
        for name in old | new
        for column in columns
        if (values := [rows.get(name, {}).get(column) for rows in (old, new)])[0] != values[1]
        and column not in _NUMBERS_THAT_NAME_A_ROW
        and any(isinstance(value, int | float) for value in values)
    ]


def _editions_page(editions: dict[str, Any], errata: dict[str, Any]) -> Page:
    sections = []
    for name, edition in editions.items():
        links = [(f"The edition of {day(edition['started_at'])}", f"{EDITIONS}/{name}/index.html")]
        links += [("Its errata", f"errata.html#{name}")] * bool(errata[name]["figures"] or errata[name]["withdrawn"])
        sections.append(Section(name, day(edition["started_at"]), [edition["finding"]], links=links))
    finding = f"This site has {count(len(editions), 'edition')}, one for each published scan. Each stays as it was "
    finding += "published, so cite an edition rather than the current page."
    return Page("editions.html", "Editions", "What did earlier editions say?", finding, sections, layout="list.html")


def _errata_page(editions: dict[str, Any], errata: dict[str, Any]) -> Page:
    sections = []
    for name, edition in editions.items():
        erratum, title = errata[name], f"The edition of {day(edition['started_at'])}"
        links = [("As it was published", f"{EDITIONS}/{name}/index.html")]
        if erratum["withdrawn"]:
            text = "Its scan is no longer among those published. Do not rely on this edition."
            sections.append(Section(name, title, [text], links=links))
        elif figures := erratum["figures"]:
            texts = ["Its scans have since been graded again, or servers or scans were taken out of them."]
            changes = [f"It said: {edition['finding']}", f"It would now say: {erratum['finding']}"]
            texts += changes if edition["finding"] != erratum["finding"] else ["Its headline stands."]
            tables = [_table(name, id_, figures[id_]) for id_ in sorted(figures, key=lambda id_: id_ != "readiness")]
            sections.append(Section(name, title, texts, tables, links))
    finding = "No published figure has needed a correction."
    if sections:
        finding = f"{count(len(sections), 'edition')} of {number(len(editions))} would read differently today. The "
        finding += "editions stay as they were published, and the current site has the corrected history."
    return Page("errata.html", "Errata", "What has been corrected?", finding, sections, layout="list.html")


def _table(edition: str, id_: str, change: dict[str, Any]) -> Exhibit:
    def value(cell: Row, when: str) -> str:
        is_share = re.search("share|low|high|mean", cell["column"])
        return (percent if is_share else number)(cell[when]) if isinstance(cell[when], int | float) else NO_VALUE

    cells = change["cells"]
    rows = [(f"{', '.join(c['row'])}: {c['column']}", value(c, "published"), value(c, "now")) for c in cells]
    notes = {
        f"{count(change['more'], 'more value')} changed.": change["more"],
        "A total of withheld results changed. Its values are not set side by side here.": change["withheld"],
    }
    note = " ".join(note for note, applies in notes.items() if applies)
    columns = (f"Value in {id_}.csv", "Published", "Now")
    return Exhibit(f"{edition}.{id_}", change["question"], "", "", columns, rows, note=note)
