"""The `report` command."""

from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from analysis.db.selection import one_series
from checks.protocol.revisions import HEADLINE
from checks.util.text import printable
from mcp_rollcall.cli import flags
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.help import Command
from mcp_rollcall.cli.terminal import print_figures, say

_THESE_SCANS = Path("-")  # the value of a bare --lookup
# The figures that are also printed, with their titles.
_SUMMARY = {
    "access": "Access",
    "readiness": "Ready, by unit",
    "protocol.era": "Era",
    "protocol.version": "Newest version demonstrated",
    "levers": "Endpoints that are not ready",
    "client_reach.tested": "Tested clients",
    "cohorts": "Named lists",
}


class ReportCommand(Command):
    """Lets --lookup come without a value, which Typer has no setting for."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        filled = []
        for argument, following in pairwise([*args, "--"]):
            is_bare = argument == "--lookup" and following.startswith("--")
            filled.append(f"--lookup={_THESE_SCANS}" if is_bare else argument)
        return super().parse_args(ctx, filled)


def report(
    scans: flags.Scans,
    out: Annotated[Path, option("DIR", "Where to write the report.")] = Path("data/report"),
    allow_partial: flags.AllowPartial = False,
    series: Annotated[
        list[str] | None,
        option("NAME", "Use the scans of this series. Repeat it to join several. Default: the registry's."),
    ] = None,
    where: Annotated[
        str | None, option("SQL", "Count only the endpoints that meet this condition on the table `endpoints`.")
    ] = None,
    cohort: Annotated[
        list[str] | None,
        option("NAME=FILE", "Also report on your own list of servers: a file of URLs or registry names. Repeatable."),
    ] = None,
    lookup: Annotated[
        Path | None,
        option(
            "[EXPORT]",
            "Add a page on which owners can find their server. It searches this export, which must name the servers; "
            "with no value, these scans.",
        ),
    ] = None,
    revision: Annotated[str, option("DATE", "The protocol revision to count readiness for.")] = HEADLINE,
) -> None:
    """Write a website about the newest scan, with trends over the others.

    It also writes report.md and aggregates.json, and prints a summary. This report is for you, and can include private
    results: `run` writes the one to publish.
    """
    from analysis.db.view import View
    from analysis.figures.aggregates import compared_scans, report_view
    from analysis.publication import check_revision
    from analysis.site import write_report
    from analysis.site.chapters import clients
    from analysis.site.prose import without_marks
    from mcp_rollcall.cli.cohorts import print_members, read_cohorts
    from mcp_rollcall.routines.lookup import named_export
    from scanner.settings import make_settings

    check_revision(revision)
    chosen = one_series(scans, series or (), allow_partial=allow_partial)
    view = View(chosen.scans, revision, where)
    cohorts = read_cohorts(cohort or [], compared_scans(view))
    say(*chosen.notes)
    with ExitStack() as stack:
        if lookup == _THESE_SCANS:
            lookup = stack.enter_context(named_export(chosen.scans, make_settings({}, None).exclude))
        site = write_report(view, out, cohorts, chosen.series, lookup)
    for line in (site.scope.subtitle, *site.scope.warnings, site.finding):
        print(printable(line))
    for id_, title in _SUMMARY.items():
        if (figure := site.figures.get(id_)) and figure.rows:
            print(f"\n{title}")
            print_figures(figure.columns, [list(map(without_marks, row)) for row in figure.rows])
    cohort_pages = [page for page in site.chapters if page.path.endswith(f"-{clients.PATH}")]
    for each, page in zip(cohorts, cohort_pages, strict=True):
        print(f"\n{printable(without_marks(page.finding))}")
        print_members(each, report_view(view, has_cohorts=True))
        print(f"More: {out / page.path}")
    print(f"\nThe whole report: {out / 'index.html'}")
