"""Find the editions whose figures would differ today, and write the pages that list editions and errata.

After a regrade, an opt-out or an upgrade, `run` computes each edition's figures again. `errata.html` lists the editions
that would read differently today, and `errata/<edition>.csv` has every changed value. If the newest scan's figures
changed, they get a new edition at `editions/<scan_id>-r2/`.

An edition whose scan is no longer published is withdrawn. In `public/`, an old, corrected or withdrawn edition has a
notice that leads to the current one.
"""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from analysis.db.view import View
from analysis.figures.aggregates import aggregate
from analysis.site.chapters.overview import quotable_finding
from analysis.site.edition_diff import as_csv, changed_values, in_short
from analysis.site.editions import EDITIONS, count_erasures, editions_in, read_json, scan_keys, title_of
from analysis.site.parts import Page, Section
from analysis.site.render import sentences
from analysis.site.results import Results, Row
from analysis.site.words import agree, count, listed, number
from checks.errors import RollcallError
from checks.protocol.revisions import HEADLINE
from checks.tools.digests import text_hash

ERRATA = "errata.json"


def review(out: Path, view: View, current: str | None = None) -> tuple[list[Page], dict[str, str | Path]]:
    """The pages of editions and of errata, and the errata's files. An erratum is a figure that would differ today."""
    editions = editions_in(out)
    found = _Errata(out, view)
    # Oldest first: each builds on what the last left in the cache.
    errata = {name: found.of(name, edition) | {"current": name == current} for name, edition in editions.items()}
    newest_first = dict(reversed(editions.items()))
    index = json.dumps({name: errata[name] for name in newest_first}, indent=2) + "\n"
    return [_editions_page(newest_first, errata), _errata_page(newest_first, errata)], found.files | {ERRATA: index}


def edition_that_holds(out: Path, view: View, scan_id: str) -> str | None:
    """The name of an edition about this scan and the view's revision whose figures still hold, if there is one."""
    errata = _Errata(out, view)
    for name, edition in reversed(editions_in(out).items()):
        if _subject(edition) == (scan_id, view.revision) and _still_holds(errata.of(name, edition)):
            return name
    return None


def correction_of(name: str, editions: dict[str, Any], errata: dict[str, Any]) -> str | None:
    """The name of another edition about the same scan and revision whose figures still hold, if there is one."""
    for other, edition in editions.items():
        if other != name and _subject(edition) == _subject(editions[name]) and _still_holds(errata[other]):
            return other
    return None


class _Errata:
    """Compares editions with what a view would give today. Results in errata.json are reused while their keys match."""

    def __init__(self, out: Path, view: View) -> None:
        self.files: dict[str, str | Path] = {}  # a CSV of the changes, for each edition so far that has any
        self._out = out
        self._view = view
        self._keys = scan_keys(view)
        self._known: dict[str, Row] = {}
        with suppress(OSError, RollcallError):
            self._known = read_json(out / ERRATA)

    def of(self, name: str, edition: Row) -> Row:
        """An edition's entry in errata.json."""
        scans = [scan for scan in self._view.scans if scan.id in edition["scans"]]
        key = text_hash(" ".join(self._keys[scan.id] for scan in scans))
        file = f"errata/{name}.csv"
        known = self._known.get(name, {})
        if known.get("grading") == key:
            if not known["figures"]:
                return known
            if (self._out / file).is_file():
                self.files[file] = self._out / file
                return known

        is_withdrawn = not scans or scans[-1].id != edition["scans"][-1]
        erratum: Row = {"grading": key, "withdrawn": is_withdrawn, "figures": {}}
        if is_withdrawn or key == edition["grading"]:
            return erratum
        view = replace(self._view, scans=scans, revision=edition.get("revision", HEADLINE))
        then = read_json(self._out / EDITIONS / name / "aggregates.json")
        now = aggregate(view)
        if changes := changed_values(then, now):
            erratum["figures"] = in_short(changes, then)
            erratum["finding"] = quotable_finding(Results(now))
            erratum["cause"] = _cause(edition, then, view)
            self.files[file] = as_csv(changes)
        return erratum


def _still_holds(erratum: Row) -> bool:
    return not erratum["figures"] and not erratum["withdrawn"]


def _subject(edition: Row) -> tuple[str, str]:
    """The scan and the revision that an edition is about."""
    return edition["scans"][-1], edition.get("revision", HEADLINE)


def _cause(edition: Row, then: dict[str, Any], view: View) -> str:
    """A sentence on what has happened to an edition's scans since it was published."""
    lost = len(edition["scans"]) - len(view.scans)
    opted_out = len(view.hidden_servers) - edition.get("left_out", 0)
    causes = []
    if count_erasures(view.scans) > edition.get("erasures", 0):
        causes.append("servers were erased at their operator's request")
    if opted_out:
        causes.append("servers opted out" if opted_out > 0 else "servers that had opted out came back")
    if lost:
        causes.append(f"{count(lost, 'earlier scan')} {agree(lost, 'was', 'were')} withdrawn")
    if then["scan"]["ruleset_version"] != view.scans[-1].manifest["ruleset_version"]:
        causes.append("the scans were graded again by newer rules")
    return f"Since it was published, {listed(causes) or 'a verdict or a query was corrected'}."


def _editions_page(editions: dict[str, Any], errata: dict[str, Any]) -> Page:
    sections = []
    for name, edition in editions.items():
        erratum = errata[name]
        links = [("Read this edition", f"{EDITIONS}/{name}/index.html")]
        standing = "The current edition. " if erratum["current"] else ""
        if not _still_holds(erratum):
            standing = "Withdrawn. It said: " if erratum["withdrawn"] else "Corrected since. It said: "
            links.append(("Its errata", f"errata.html#{name}"))
        sections.append(Section(name, title_of(edition), [standing + sentences(edition["finding"])[0]], links=links))
    finding = f"This site has {count(len(editions), 'edition')}. Each keeps its address and its numbers, and a "
    finding += "correction gets a new address, so cite an edition rather than the current page."
    return Page("editions.html", "Editions", "What did earlier editions say?", finding, sections, layout="list.html")


def _errata_page(editions: dict[str, Any], errata: dict[str, Any]) -> Page:
    sections = []
    for name, edition in editions.items():
        erratum = errata[name]
        title = title_of(edition)
        links = [("As it was published", f"{EDITIONS}/{name}/index.html")]
        if erratum["withdrawn"]:
            text = "Its scan is no longer among those published. Do not rely on this edition."
            sections.append(Section(name, title, [text], links=links))
        elif figures := erratum["figures"]:
            texts = [f"{erratum['cause']} That changes {count(len(figures), 'figure')}."]
            said = sentences(edition["finding"])[0]
            now = sentences(erratum["finding"])[0]
            texts += ["Its headline stands."] if said == now else [f"It said: {said}", f"It would now say: {now}"]
            if any(figure["withheld"] for figure in figures.values()):
                texts.append("A total of withheld results changed too. The file does not set its values side by side.")
            if corrected := correction_of(name, editions, errata):
                links.insert(0, ("The corrected edition", f"{EDITIONS}/{corrected}/index.html"))
            sections.append(Section(name, title, texts, links=[*links, ("Every change (CSV)", f"errata/{name}.csv")]))
    finding = "No published figure has needed a correction."
    if sections:
        finding = f"{count(len(sections), 'edition')} of {number(len(editions))} would read differently today. The "
        finding += "editions stay as they were published, and the current site has what still holds."
    return Page("errata.html", "", "What has been corrected?", finding, sections, layout="list.html")
