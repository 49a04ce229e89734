"""The figures on clients over time, for the page on clients."""

from analysis.db.dataset import Rows
from analysis.site import over_time
from analysis.site.exhibits import exhibit
from analysis.site.findings import moved_most
from analysis.site.labels import NO_API_CALLED, client_name
from analysis.site.parts import Exhibit
from analysis.site.results import Results, where
from analysis.site.words import joined, number, of


def figures(results: Results) -> list[Exhibit]:
    """A figure for the tested clients and one for the documented, where there are two scans to compare."""
    found = []
    for basis in ("tested", "documented"):
        rows = [row for row in where(results["client_trend"], basis=basis) if row["total"]]
        clients = sorted({row["client"] for row in rows}, key=client_name)
        lines = {client_name(client): where(rows, client=client) for client in clients}
        lines = {name: line for name, line in lines.items() if len(line) > 1}
        if lines and results.has_history:
            found.append(_trend(basis, lines, len(results["trend"])))
    return found


def _trend(basis: str, lines: dict[str, Rows], all_scans: int) -> Exhibit:
    rows = [row for line in lines.values() for row in line]
    is_tested = basis == "tested"
    finding = moved_most(lines)
    unknown_at_first = max(line[0]["unknown"] for line in lines.values())
    unknown_at_last = max(line[-1]["unknown"] for line in lines.values())
    if unknown_at_first or unknown_at_last:
        finding += (
            f" The most outcomes that were unknown for one client: {number(unknown_at_first)} at first, "
            f"and {number(unknown_at_last)} at the end."
        )
    if any(row["marks"] for row in rows):
        finding += " Our own method changed in between."
    key = "" if is_tested else NO_API_CALLED
    if any(row["unknown"] for row in rows):
        key = joined(key, "The shading adds those whose outcome is unknown.")
    notes = []
    if missing := all_scans - len({row["scan_id"] for row in rows}):
        notes.append(
            f"There is no point for {of(missing, all_scans)} scans: a scan has none if it is quick, was graded "
            "without clients, or has no open endpoint."
        )
    if any("client" in row["marks"] for row in rows):
        notes.append("A new version of a client is a change in our method.")
    question = "How has the share that each client can use moved?"
    if not is_tested:
        question = "How has the share within each API's documented limits moved?"
    points = {name: over_time.points(line, band=("share", "high")) for name, line in lines.items()}
    return exhibit(
        f"client_trend.{basis}",
        over_time.first_and_latest(lines, "Client", over_time.chart(points, rows, key, in_panels=True)),
        finding,
        "The endpoints that are open in each scan, including those whose outcome is unknown.",
        joined(*notes),
        question,
    )
