"""What stands behind each figure: its rows as CSV, its SQL, and what keeps that SQL from giving those rows."""

from collections.abc import Iterator, Sequence
from textwrap import wrap

from analysis.db.dataset import Dataset, Rows
from analysis.db.query import csv_lines, plain
from analysis.figures import FIGURES, Figure
from analysis.pins import Pin, pinned_sql
from analysis.site.parts import Site
from analysis.site.results import Results, where
from checks.text import printable

_WITHHELD = "It rests on withheld rows, so its SQL gives other numbers on the export."
_GUARDED = "Its SQL gives the Origin and authorization totals before they were made coarser for publishing."
_OPTED_OUT = "The export lacks the servers that opted out, so its SQL may give other numbers there."
_FROM_AN_EXPORT = "It comes from an export, which lacks servers that opted out, so it may differ from the scans' own."
_WITH_PRIVATE_RESULTS = ("authorization", "failed_rules", "feature_adoption", "feature_curves", "july_2026")


def caveats(figure: str, results: Results) -> list[str]:
    aggregates = results.aggregates
    if figure not in FIGURES:
        return []
    is_withheld = FIGURES[figure].is_withheld
    has_opt_outs = any(row["n"] for row in where(results["data_quality"], measure="opted_out"))
    notices = {
        _WITHHELD: is_withheld,
        _OPTED_OUT: has_opt_outs and FIGURES[figure].spans_scans and not is_withheld,
        _GUARDED: results.is_guarded and figure in _WITH_PRIVATE_RESULTS,
        _FROM_AN_EXPORT: figure in (aggregates["differs_from_scans"] or {}).get("figures", ()),
    }
    return [notice for notice, applies in notices.items() if applies]


def files(site: Site, results: Results, scan_ids: Sequence[str]) -> Iterator[tuple[str, str]]:
    aggregates = results.aggregates
    pin = Pin(
        scan_ids,
        (aggregates["subset"] or {}).get("where"),
        is_public_only=bool(aggregates["left_out"]),
        joined_series=results.scan["series"] if len(aggregates["series"]["names"]) > 1 else None,
    )
    nothing = Dataset([])
    for figure in (figure for figure in FIGURES.values() if results.shows(figure.id)):
        rows = results[figure.id]
        columns = list(rows[0]) if rows else nothing.ready_for(figure.sql).sql(figure.sql).columns
        yield f"figures/{figure.id}.csv", _csv(columns, rows)
        yield f"figures/{figure.id}.sql", _heading(figure, site, results) + pinned_sql(figure, pin)
    if cohorts := aggregates["cohorts"]:
        rows = [
            {key: value for key, value in cohort.items() if key != "figures"} | cohort["figures"]["readiness"][0]
            for cohort in cohorts
        ]
        yield "figures/cohorts.csv", _csv(list(rows[0]), rows)


def _csv(columns: Sequence[str], rows: Rows) -> str:
    return "".join(line + "\n" for line in csv_lines(columns, (plain(list(row.values())) for row in rows)))


def _heading(figure: Figure, site: Site, results: Results) -> str:
    """It does not begin with dashes, which a command line would take for a flag."""
    notes = [site.scope.subtitle + ".", *site.scope.warnings, *caveats(figure.id, results)]
    if results.aggregates["subset"]:
        notes.append("On the export, the filter sees public columns alone.")
    if figure.spans_scans:
        notes.append("Later scans revise the history, so in plain DuckDB use the export that has these scans alone.")
    notes.append(
        f'Run it with mcp-rollcall query "$(cat {figure.id}.sql)" SCANS, or on the export after its setup.sql.'
    )
    lines = [f"-- {line}" for note in notes for line in wrap(printable(" ".join(note.split())), 116)]
    return "\n".join([f"/* {figure.id} */", *figure.notes, "--", *lines, ""])
