"""What stands behind each figure: its rows as CSV, its SQL, and what keeps that SQL from giving those rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import wrap

from analysis.db.dataset import Dataset, Rows
from analysis.db.query import csv_lines, json_value
from analysis.db.view import LeftOut, View
from analysis.figures import FIGURES, Figure
from analysis.figures.aggregates import figure_view
from analysis.site.parts import Site
from analysis.site.results import Results, where
from checks.util.text import printable


def caveats(id_: str, results: Results, view: View) -> list[str]:
    """Why a figure's SQL may not give its rows again."""
    if id_ not in FIGURES:
        return []
    figure = FIGURES[id_]
    notices = []
    has_opt_outs = any(row["n"] for row in where(results["data_quality"], measure="opted_out"))
    if figure.reads_private:
        notices.append("The export withholds some of its rows, so its SQL may give other numbers there.")
    elif has_opt_outs and (figure.spans_scans or figure.counts_opt_outs):
        notices.append("The export lacks the servers that opted out, so its SQL may give other numbers there.")
    if view.hidden_servers:
        notices.append("It leaves out servers that have opted out since, which its SQL still counts on the scans.")
    if id_ in (results.aggregates["differs_from_scans"] or {}).get("figures", ()):
        notices.append(
            "It comes from an export, which lacks servers that opted out, so it may differ from the scans' own."
        )
    return notices


def files(site: Site, results: Results, view: View) -> Iterator[tuple[str, str]]:
    """The CSV and the SQL of each figure, and the values of each chart."""
    nothing = Dataset([])

    def figure_csv(figure: Figure, rows: Rows) -> str:
        return _csv(list(rows[0]) if rows else nothing.ready_for(figure.sql).sql(figure.sql).columns, rows)

    for figure in (figure for figure in FIGURES.values() if results.has(figure.id)):
        narrowed, query = figure_view(figure, replace(view, left_out=LeftOut()))
        yield f"figures/{figure.id}.csv", figure_csv(figure, results[figure.id])
        yield f"figures/{figure.id}.sql", f"{_heading(figure, site, results, view)}{narrowed.sql(query)};\n"
    if cohorts := results.aggregates["cohorts"]:
        rows = [
            {key: cohort[key] for key in ("name", "listed", "matched", "endpoints")}
            | cohort["figures"]["readiness"][0]
            | cohort["handshake"]
            for cohort in cohorts
        ]
        yield "figures/cohorts.csv", _csv(list(rows[0]), rows)
    for each in site.figures.values():
        if each.chart:
            drawn = list(each.chart.table())
            yield f"charts/{each.id}.csv", _csv(list(drawn[0]), drawn)
    shown = {each.figure for each in site.figures.values()}
    for prefix, _, its_results in results.cohorts:
        for figure in (figure for figure in FIGURES.values() if prefix + figure.id in shown):
            yield f"figures/{prefix}{figure.id}.csv", figure_csv(figure, its_results[figure.id])


def _csv(columns: Sequence[str], rows: Rows) -> str:
    return "".join(line + "\n" for line in csv_lines(columns, (json_value(list(row.values())) for row in rows)))


def _heading(figure: Figure, site: Site, results: Results, view: View) -> str:
    """The comment above a figure's SQL. It does not begin with dashes, which a command line would take for a flag."""
    notes = [figure.first_line(view.revision), *figure.header.get("note", ()), site.scope.subtitle + "."]
    notes += [*site.scope.warnings, *caveats(figure.id, results, view)]
    if view.subset is not None:
        notes.append("On the export, the filter sees public columns alone.")
    if figure.spans_scans:
        notes.append("Later scans revise the history, so in plain DuckDB use the export that has these scans alone.")
    notes.append(
        f'Run it with mcp-rollcall query "$(cat {figure.id}.sql)" SCANS, or on the export after its setup.sql.'
    )
    lines = [f"-- {line}" for note in notes for line in wrap(printable(" ".join(note.split())), 116)]
    return "\n".join([f"/* {figure.id} */", *lines, ""])
