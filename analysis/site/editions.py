"""Each scan's edition stays as it was published. The errata say which of its figures would be different today."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.db.dataset import Rows
from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.figures.aggregates import aggregate
from analysis.history.cache import key_of
from analysis.privacy.policy import WITHHELD, Audience
from analysis.site.chapters.overview import headline
from analysis.site.parts import Exhibit, Page, Section, Site
from analysis.site.results import Results, Row
from analysis.site.words import NO_VALUE, count, day, number, percent
from checks.digests import text_hash
from checks.errors import RollcallError
from checks.revisions import HEADLINE

EDITIONS, RECORD = "editions", "edition.json"
_ERRATA = "errata.json"
_MOST_SHOWN = 12
_NUMBERS_THAT_NAME_A_ROW = ("days", "top", "at_least")


def address_of(view: View) -> str:
    name = view.scans[-1].id if view.revision == HEADLINE else f"{view.scans[-1].id}-{view.revision}"
    return f"{EDITIONS}/{re.sub(r'[^A-Za-z0-9_-]', '_', name)}/"


def _keys(view: View) -> dict[str, str]:
    """The cache key of each scan. While those of an edition's scans stay the same, so do its figures."""
    return {scan.id: key_of(scan, replace(view, revision=HEADLINE).inputs_of(scan)) for scan in view.scans}


def record(site: Site, view: View) -> tuple[str, str]:
    facts = {
        "scans": [scan.id for scan in view.scans],
        "started_at": view.scans[-1].manifest["started_at"],
        "revision": view.revision,
        "guarded": view.audience is Audience.GUARDED,
        "grading": text_hash(" ".join(_keys(view).values())),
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
    return dict(sorted(found.items(), key=lambda item: (item[1]["started_at"], item[0])))


def review(out: Path, view: View) -> tuple[list[Page], tuple[str, str]]:
    """The pages of editions and of errata, and errata.json. An erratum is a figure that would differ today."""
    known: dict[str, Any] = {}
    with suppress(OSError, RollcallError):
        known = read_json(out / _ERRATA)
    editions, errata, keys = editions_in(out), {}, _keys(view)
    for name, edition in editions.items():  # oldest first: each builds on what the last left in the cache
        scans = [scan for scan in view.scans if scan.id in edition["scans"]]
        is_withdrawn = not scans or scans[-1].id != edition["scans"][-1]
        key = text_hash(" ".join(keys[scan.id] for scan in scans))
        erratum: Row = {"grading": key, "withdrawn": is_withdrawn, "figures": {}}
        if known.get(name, {}).get("grading") == key:
            erratum = known[name]
        elif key != edition["grading"] and not is_withdrawn:
            now = aggregate(replace(view, scans=scans, revision=edition.get("revision", HEADLINE)))
            then = read_json(out / EDITIONS / name / "aggregates.json")
            erratum |= {"figures": _changed_figures(then["figures"], now["figures"]), "finding": headline(Results(now))}
        errata[name] = erratum
    editions = dict(reversed(editions.items()))
    pages = [_editions_page(editions, errata), _errata_page(editions, errata)]
    return pages, (_ERRATA, json.dumps({name: errata[name] for name in editions}, indent=2) + "\n")


def _changed_figures(then: dict[str, Any], now: dict[str, Any]) -> dict[str, Any]:
    """The changed values of each figure. Those of a withheld total could betray a server, so they are only noted."""
    changed = {}
    for id_ in (id_ for id_ in then if id_ in now):
        if cells := _changed_cells(then[id_]["rows"], now[id_]["rows"]):
            shown = [cell for cell in cells if WITHHELD.isdisjoint(cell["row"])]
            kept = shown[-_MOST_SHOWN:] if FIGURES[id_].spans_scans else shown[:_MOST_SHOWN]
            changed[id_] = {"question": then[id_]["question"], "cells": kept, "more": len(shown) - len(kept)}
            changed[id_]["withheld"] = len(shown) < len(cells)
    return changed


def _changed_cells(then: Rows, now: Rows) -> Rows:
    """The numbers that differ between two versions of a figure. A column that only one of them has does not count."""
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
        if errata[name]["figures"] or errata[name]["withdrawn"]:
            links.append(("Its errata", f"errata.html#{name}"))
        finding = f"Withdrawn. It said: {edition['finding']}" if errata[name]["withdrawn"] else edition["finding"]
        sections.append(Section(name, day(edition["started_at"]), [finding], links=links))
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
            texts = ["Since then, scans were graded again, servers or scans were taken out, or a query was corrected."]
            changes = [f"It said: {edition['finding']}", f"It would now say: {erratum['finding']}"]
            texts += changes if edition["finding"] != erratum["finding"] else ["Its headline stands."]
            tables = [_table(name, id_, figures[id_]) for id_ in sorted(figures, key=lambda id_: id_ != "readiness")]
            sections.append(Section(name, title, texts, tables, links))
    finding = "No published figure has needed a correction."
    if sections:
        finding = f"{count(len(sections), 'edition')} of {number(len(editions))} would read differently today. The "
        finding += "editions stay as they were published, and the current site has what still holds."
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
