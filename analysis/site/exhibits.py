"""The kinds of figure that several pages show: each turns rows into a chart and its table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from analysis.db.dataset import Rows
from analysis.figures import FIGURES
from analysis.site import charts
from analysis.site.charts import Bar, Point
from analysis.site.labels import label
from analysis.site.parts import Chart, Exhibit
from analysis.site.results import Row
from analysis.site.words import day, interval, number, of, percent, share, share_of
from checks.protocol.revisions import HEADLINE

Name = Callable[[Row], str]
Column = tuple[str, Name]

NOTHING = "Nothing to count in this scan."
MOST_ROWS = 24  # of a table with a row for each scan or day
_READINESS = {"ready": charts.SOLID, "ahead": charts.DOTTED, "unknown": charts.HATCHED, "not_ready": charts.PALE}


@dataclass(frozen=True)
class Drawing:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    chart: Chart | None = None
    note: str = ""


def exhibit(id_: str, drawing: Drawing, finding: str, denominator: str, note: str = "", question: str = "") -> Exhibit:
    """A figure as it is shown. It has the question of its SQL, unless it is given one, as it must for `$revision`."""
    return Exhibit(
        id_,
        question or FIGURES[id_.partition(".")[0]].question(HEADLINE),
        finding if finding or drawing.rows else NOTHING,
        denominator,
        drawing.columns,
        drawing.rows,
        drawing.chart,
        " ".join(filter(None, (note, drawing.note))) if drawing.rows else "",
    )


def table(rows: Rows, columns: Sequence[Column], chart: Chart | None = None, note: str = "") -> Drawing:
    return Drawing([name for name, _ in columns], [[cell(row) for _, cell in columns] for row in rows], chart, note)


def counted(heading: str, column: str) -> Column:
    return heading, lambda row: number(row[column])


def in_percent(heading: str, column: str = "share") -> Column:
    return heading, lambda row: percent(row[column])


def shares(rows: Rows, heading: str, name: Name, *extra: Column, fault: Name | None = None) -> Drawing:
    """One bar a row, for rows with n, total and share. If a long bar is bad news, `fault` names it in the chart."""
    known = [row for row in rows if row["share"] is not None]
    bars = [Bar((fault or name)(row), share(row), [("", row["share"])]) for row in known]
    chart = charts.bars(bars, {"": charts.WARM if fault else charts.SOLID})
    return table(
        rows, [(heading, name), counted("Count", "n"), counted("Of", "total"), in_percent("Share"), *extra], chart
    )


def largest(rows: Rows, sentence: str, name: Name) -> str:
    """The `sentence`, with the `name` and `share` of the row with the largest count. Empty if nothing was counted."""
    row = max(rows, key=lambda row: row["n"] or 0, default=None)
    return sentence.format(name=name(row), share=share(row)) if row and row["n"] else ""


def readiness_bars(rows: Rows, name: Name, value: Name) -> Chart | None:
    parts = [part for part in _READINESS if part in ("ready", "not_ready") or any(row[part] for row in rows)]
    return charts.bars(
        [Bar(name(row), value(row), [(label(part), row[part] / row["total"]) for part in parts]) for row in rows],
        {label(part): _READINESS[part] for part in parts},
    )


def ready_share(row: Row) -> str:
    return share_of(row["share"], row["ready"], row["total"])


def readiness(rows: Rows, heading: str, key: str) -> Drawing:
    """One stacked bar a row, for rows of open endpoints by readiness."""
    rows = [row for row in rows if row["total"]]
    columns = [(heading, lambda row: label(row[key])), ("Ready", lambda row: of(row["ready"], row["total"]))]
    columns += [in_percent("Share ready"), counted("Not ready", "not_ready")]
    columns += [counted(label(part), part) for part in ("ahead", "unknown") if any(row[part] for row in rows)]
    return table(rows, columns, readiness_bars(rows, lambda row: label(row[key]), ready_share))


def point(line: str, row: Row, column: str = "share") -> Point:
    ends = ("wilson_low", "wilson_high") if column == "share" and "wilson_low" in row else (column, column)
    return Point(line, row["started"], row[column], (row[ends[0]], row[ends[1]]) if row["is_sample"] else None)


def with_samples(rows: Rows, trend: Rows) -> Rows:
    samples = {row["scan_id"] for row in trend if row["is_sample"]}
    return [row | {"is_sample": row["scan_id"] in samples} for row in rows]


def marked(trend: Rows) -> list[str]:
    return [row["started"] for row in trend if row["marks"]]


def legend_of_marks(trend: Rows) -> str:
    notes = {
        "A dashed upright line marks a change in our own method.": marked(trend),
        "A hollow point is a sample, and a stroke through it is its 95% interval.": any(
            row["is_sample"] for row in trend
        ),
    }
    return " ".join(note for note, applies in notes.items() if applies)


def by_scan(rows: Rows, columns: Sequence[Column], chart: Chart | None, note: str = "") -> Drawing:
    """A row for each scan, or for the first and the newest of many."""
    is_daily = len({row["started"][:10] for row in rows}) == len(rows)

    def when(row: Row) -> str:
        remarks = ["sample" if row.get("is_sample") else "", row.get("depth", ""), row.get("status", "")]
        unusual = ", ".join(remark for remark in remarks if remark not in ("", "census", "complete"))
        return str(row["started"][: 10 if is_daily else 19]) + (f" ({unusual})" if unusual else "")

    if len(rows) > MOST_ROWS:
        note += f" The table has the first scan and the newest {MOST_ROWS - 1}; the CSV has all {number(len(rows))}."
        rows = [rows[0], *rows[1 - MOST_ROWS :]]
    return table(rows, [("Scan (UTC)", when), *columns], chart, note.strip())


def curves(lines: dict[str, Rows], heading: str, trend: Rows, part: str = "n") -> Drawing:
    """A small chart for each line, and a table of where each began and ended."""
    points = [point(name, row) for name, rows in lines.items() for row in with_samples(rows, trend)]

    def end(row: Row) -> str:
        return f"{share_of(row['share'], row[part], row['total'])} on {row['started'][:10]}"

    ends = [(name, end(rows[0]), end(rows[-1])) for name, rows in lines.items()]
    note = f"Each heading has the latest share, and the CSV has every scan. {legend_of_marks(trend)}".strip()
    return Drawing((heading, "First", "Latest"), ends, charts.small_multiples(points, marked(trend)), note)


def moved(rows: Rows, column: str = "share") -> str:
    """Such as "rose from 7.0% on 1 August 2026 to 36.2% on 1 December 2026"."""
    known = [row for row in rows if row[column] is not None]
    if len(known) < 2:
        return "could be measured in fewer than two scans"
    old, new = (f"{percent(row[column])} on {day(row['started'])}" for row in (known[0], known[-1]))
    if percent(known[0][column]) == percent(known[-1][column]):
        return f"was {old}, and the same on {day(known[-1]['started'])}"
    return f"{'rose' if known[-1][column] > known[0][column] else 'fell'} from {old} to {new}"


def steps(lines: dict[str, Rows], start: float, event: str, outcome: str) -> Drawing:
    """Estimated curves that begin at the share `start`, each with its 95% band."""
    origin = {"days": 0, "share": start, "low": start, "high": start}
    points = [
        Point(name, row["days"], row["share"], band=(row["low"], row["high"]))
        for name, rows in lines.items()
        for row in (rows if rows[0]["days"] == 0 else [origin, *rows])
    ]
    shown = [
        row | {"line": name}
        for name, rows in lines.items()
        for row in rows[::-1][:: 1 + len(rows) * 2 // MOST_ROWS][::-1]
    ]
    columns = [("Servers", lambda row: f"{row['line']}, day {row['days']}"), counted("Still followed", "at_risk")]
    chart = charts.lines(points, days="Days since first seen")
    columns += [counted(event, "n"), in_percent(outcome), ("95% band", lambda row: interval(row, "low", "high"))]
    note = "The shading is the 95% band."
    if len(shown) < sum(map(len, lines.values())):
        note += " The table has some of the days; the CSV has all."
    return table(shown, columns, chart, note)


def estimate(row: Row) -> str:
    """Such as "81.0% (95% band: 78.4% to 83.3%)"."""
    return f"{percent(row['share'])} (95% band: {interval(row, 'low', 'high')})"


def plain(id_: str, question: str, rows: Rows) -> Exhibit:
    """A figure that no page places."""
    cells = [[percent(cell) if name == "share" else str(cell) for name, cell in row.items()] for row in rows]
    return exhibit(id_, Drawing(list(rows[0]), cells), "", "As its SQL says.", question=question)
