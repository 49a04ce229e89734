"""Turn the rows of a figure over time into lines and a table."""

from collections.abc import Mapping, Sequence

from analysis.db.dataset import Rows
from analysis.site.charts import Chart, Lines, Point
from analysis.site.exhibits import Column, Drawing, counted, in_percent, table
from analysis.site.findings import estimate
from analysis.site.results import Row, where
from analysis.site.words import count, interval, joined, number, share_of

MOST_ROWS = 24  # of a table with a row for each scan or day
ARRIVAL_GROUPS = {"arrived": "Listed later", "already_there": "Listed in the first scan"}
_ARRIVAL_GROUPS_IN_PROSE = {"arrived": "listed after the first scan", "already_there": "listed in the first scan"}


def points(rows: Rows, column: str = "share", band: tuple[str, str] | None = None) -> list[Point]:
    """A line's points from a row for each scan. `band` names the columns that bound its shading."""
    line = []
    for row in rows:
        share = row[column]
        if row["is_sample"] and column == "share" and "wilson_low" in row:
            line.append(Point(row["started"], share, sample_interval=(row["wilson_low"], row["wilson_high"])))
        elif row["is_sample"]:
            line.append(Point(row["started"], share, sample_interval=(share, share)))
        elif band:
            line.append(Point(row["started"], share, band=(row[band[0]], row[band[1]])))
        else:
            line.append(Point(row["started"], share))
    return [point for point in line if point.share is not None]


def with_samples(rows: Rows, trend: Rows) -> Rows:
    """The rows, each with whether its scan `is_sample`."""
    samples = {row["scan_id"] for row in trend if row["is_sample"]}
    return [row | {"is_sample": row["scan_id"] in samples} for row in rows]


def chart(lines: Mapping[str, list[Point]], scans: Rows, key: str = "", *, in_panels: bool = False) -> Lines | None:
    """The lines that have a point, with a mark at each of the `scans` whose method changed."""
    lines = {name: line for name, line in lines.items() if line}
    if len({point.x for line in lines.values() for point in line}) < 2:
        return None
    marked = sorted({row["started"] for row in scans if row["marks"]})
    if in_panels and len(lines) > 1:
        key = joined(key, "Each panel has its own scale, and its latest share in the corner.")
    if marked:
        key = joined(key, "A dashed upright line marks a change in our own method.")
    if any(point.is_sample for line in lines.values() for point in line):
        key = joined(key, "A hollow point is a sample, and a stroke through it is its 95% interval.")
    return Lines(lines, marked, in_panels=in_panels and len(lines) > 1, key=key)


def by_scan(rows: Rows, columns: Sequence[Column], drawn: Chart | None) -> Drawing:
    """A chart whose table has a row for each scan, or for the first and the newest of many."""
    has_one_scan_a_day = len({row["started"][:10] for row in rows}) == len(rows)

    def when(row: Row) -> str:
        time = str(row["started"][:10] if has_one_scan_a_day else row["started"])
        remarks = ["sample" if row.get("is_sample") else "", row.get("depth", ""), row.get("status", "")]
        unusual = ", ".join(remark for remark in remarks if remark not in ("", "census", "complete"))
        return f"{time} ({unusual})" if unusual else time

    note = ""
    if len(rows) > MOST_ROWS:
        note = f"The table has the first scan and the newest {MOST_ROWS - 1}; the CSV has all {number(len(rows))}."
        rows = [rows[0], *rows[1 - MOST_ROWS :]]
    return table(rows, [("Scan (UTC)", when), *columns], drawn, note)


def first_and_latest(lines: Mapping[str, Rows], heading: str, drawn: Chart | None, part: str = "n") -> Drawing:
    """A chart whose table says where each line began and ended. `part` is the column that is counted."""

    def end(row: Row) -> str:
        return f"{share_of(row['share'], row[part], row['total'])} on {row['started'][:10]}"

    ends = [(name, end(rows[0]), end(rows[-1])) for name, rows in lines.items()]
    return Drawing((heading, "First", "Latest"), ends, drawn, "The CSV has every scan.")


def estimated_curves(rows: Rows, start: float, event: str, outcome: str) -> Drawing:
    """A curve for each of the `ARRIVAL_GROUPS`, from the share `start` on day 0, with its 95% band.

    The rows name that group in their column `cohort`, which has nothing to do with the lists of `--cohort`. `event` and
    `outcome` are the headings of the table's count and of its share.
    """
    lines = {}
    shown = []
    for cohort, name in ARRIVAL_GROUPS.items():
        if its_rows := where(rows, cohort=cohort):
            lines[name] = [Point(row["days"], row["share"], (row["low"], row["high"])) for row in its_rows]
            if its_rows[0]["days"] > 0:
                lines[name].insert(0, Point(0, start, (start, start)))
            stride = 1 + len(its_rows) * 2 // MOST_ROWS
            spaced_rows = its_rows[::-stride]  # counted from the end, so that the last day is among them
            shown += [row | {"line": name} for row in reversed(spaced_rows)]
    columns: list[Column] = [("Servers", lambda row: f"{row['line']}, day {row['days']}")]
    columns += [counted("Still followed", "at_risk"), counted(event, "n"), in_percent(outcome)]
    columns.append(("95% band", lambda row: interval(row, "low", "high")))
    drawn = None
    if any(row["days"] for row in rows):
        drawn = Lines(lines, days_title="Days since first seen", key="The shading is the 95% band.")
    note = "The table has some of the days; the CSV has all." if len(shown) < len(rows) else ""
    return table(shown, columns, drawn, note)


def last_estimates(rows: Rows, claim: str) -> str:
    """A sentence on the end of each cohort's curve. `claim` has a place for the time, as in "are alive after {}"."""
    sentences = []
    for cohort, name in _ARRIVAL_GROUPS_IN_PROSE.items():
        if curve := where(rows, cohort=cohort):
            row = curve[-1]
            servers = count(row["total"], "server")
            sentences.append(
                f"Of the {servers} {name}, an estimated {estimate(row)} {claim.format(count(row['days'], 'day'))}."
            )
    return " ".join(sentences)
