"""The lists that a user names with `--cohort`: whether each can drop the handshake, and its own page on clients."""

from dataclasses import replace

from analysis.figures.cohorts import HandshakeNeed
from analysis.site import exhibits
from analysis.site.chapters import clients
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, exhibit
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row
from analysis.site.words import are, count, joined, listed, mid_sentence, number, of
from checks.util.text import printable

# For each answer: its name, and its colour.
ANSWERS = {
    HandshakeNeed.NEEDED: ("Need the handshake", style.ORANGE),
    HandshakeNeed.UNKNOWN: ("Cannot be told", style.HATCHED),
    HandshakeNeed.UNMATCHED: ("Not in the scan", style.GREY),
    HandshakeNeed.NOT_NEEDED: ("Work without it", style.BLUE),
}


def handshake_answer(name: str, counts: dict[str, int]) -> str:
    """Whether a client of this list can drop the handshake, and the counts behind that. They add up to the list."""
    needing = counts[HandshakeNeed.NEEDED]
    working = counts[HandshakeNeed.NOT_NEEDED]
    unknown = counts[HandshakeNeed.UNKNOWN]
    unmatched = counts[HandshakeNeed.UNMATCHED]
    members = sum(counts.values())
    if needing:
        answer = f"The list “{name}” cannot drop the handshake yet."
    elif working == members:
        answer = f"The list “{name}” can drop the handshake."
    else:
        answer = f"It is not known whether the list “{name}” can drop the handshake."
    if unmatched == members:
        return f"{answer} The scan has none of its members."
    parts = [f"{count(needing, 'needs', 'need') if needing else 'none is known to need'} it"]
    if working:
        parts.append(f"{count(working, 'works', 'work')} without it")
    if unknown:
        parts.append(f"{number(unknown)} cannot be told")
    matched = f"Of its {number(members)} members, {are(members - unmatched)}"
    if not unmatched:
        matched = f"Each of its {number(members)} members is" if members > 1 else "Its one member is"
    return f"{answer} {matched} in the scan: {listed(parts)}."


def sections(results: Results) -> list[Section]:
    """The overview's section on the lists, if there are any."""
    if not results.cohorts:
        return []
    links = [(f"Which clients can use {name}?", prefix + clients.PATH) for prefix, name, _ in results.cohorts]
    return [Section("lists", "Your lists", figures=[_figure(results)], links=links)]


def _figure(results: Results) -> Exhibit:
    rows = [cohort | {"name": printable(cohort["name"])} for cohort in results.aggregates["cohorts"]]

    def members(answer: HandshakeNeed) -> Column:
        return ANSWERS[answer][0], lambda row: number(row["handshake"][answer])

    def ready(row: Row) -> str:
        endpoints = row["figures"]["readiness"][0]
        return f"{of(endpoints['ready'], endpoints['total'])} open" if endpoints["total"] else "none is open"

    columns: list[Column] = [
        ("List", lambda row: row["name"]),
        ("Matched", lambda row: of(row["matched"], row["listed"])),
    ]
    columns += [members(answer) for answer in (HandshakeNeed.NEEDED, HandshakeNeed.NOT_NEEDED, HandshakeNeed.UNKNOWN)]
    columns.append(("Ready endpoints", ready))
    bars = []
    for row in rows:
        parts = {name: row["handshake"][answer] for answer, (name, _) in ANSWERS.items()}
        value = f"needed by {of(row['handshake'][HandshakeNeed.NEEDED], row['listed'])}"
        bars.append(Bar(row["name"], value, parts, row["listed"]))
    return exhibit(
        "cohorts",
        exhibits.table(rows, columns, exhibits.bars(bars, dict(ANSWERS.values()))),
        joined(*(handshake_answer(row["name"], row["handshake"]) for row in rows)),
        "The members of each list: its URLs, hosts or registry entries.",
        "A member needs the handshake if it speaks only the old protocol, or if the tested client works with it only "
        "through the handshake. It need not be ready to work without. One that needs credentials or did not answer "
        "cannot be told. `report` names the members in the terminal. The lists are not published, so this figure has "
        "no SQL; aggregates.json has every figure for each list.",
        "Can a client of each list drop the handshake?",
    )


def pages(results: Results) -> list[Page]:
    """The page on clients, for each list. Its figures have ids of their own, and so a CSV but no SQL."""
    found = []
    for cohort, (prefix, name, its_results) in zip(results.aggregates["cohorts"], results.cohorts, strict=True):
        page = _of_one_list(clients.page(its_results), prefix, name)
        answer = handshake_answer(name, cohort["handshake"])
        found.append(replace(page, finding=f"{answer} In {name}, {mid_sentence(page.finding)}"))
    return found


def _of_one_list(page: Page, prefix: str, name: str) -> Page:
    def renamed(figure: Exhibit) -> Exhibit:
        return replace(figure, id=prefix + figure.id, denominator=f"{figure.denominator} Only members of {name} count.")

    return replace(
        page,
        path=prefix + page.path,
        name=f"List: {name}",
        title=f"Which clients can use the servers in {name}?",
        headline="",
        lead=page.lead and renamed(page.lead),
        sections=[replace(section, figures=list(map(renamed, section.figures))) for section in page.sections],
        details=list(map(renamed, page.details)),
    )
