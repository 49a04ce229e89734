"""The page for a sceptic: how the figures were made, and how to make them again."""

from collections.abc import Collection

from analysis.site import exhibits
from analysis.site.chapters import rules
from analysis.site.exhibits import exhibit, shares
from analysis.site.labels import DATA_QUALITY, GUARDED
from analysis.site.method_text import method
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results
from analysis.site.words import count, day, some_of
from checks.protocol.revisions import REVISIONS

_LIMITS = (
    "Only listed servers with a URL are seen. Private servers, and packages that run on a user's own machine, are not.",
    "Every endpoint counts the same, whether it has one user or a million.",
    "Walled servers may be readier than open ones, or less ready. The bounds on the overview allow for both.",
)
_AGAIN = (
    "Each chart links to its own values as CSV, to the full result behind it, and to the SQL that gives that. The SQL "
    "names its scans. On those scans:",
    '`mcp-rollcall query "$(cat readiness.sql)" SCANS --format csv`',
    "Or with DuckDB alone, in the folder of the export:",
    "`duckdb -init setup.sql < readiness.sql`",
    "The export withholds each server's Origin and authorization results, and lacks the servers that opted out. A "
    "figure that rests on such rows says so in its notes.",
)
_GUARDED = (
    f"So that no server's own can be inferred, their totals are coarser here. {GUARDED} A scan's totals stay as they "
    "were first published, and one that differs from another scan's in only a few hosts is left out."
)


def page(results: Results, placed: Collection[str]) -> Page:
    again = [*_AGAIN, _GUARDED] if results.is_guarded else _AGAIN
    details = [_quality(results), rules.coverage(results)]
    files = [("Every figure as JSON", "aggregates.json"), ("This report as Markdown", "report.md")]
    rest = [
        exhibits.bare_table(id_, figure["question"], results[id_])
        for id_, figure in results.aggregates["figures"].items()
        if results[id_] and id_ not in (*placed, *(figure.id for figure in details))
    ]
    specification = [(f"The {results.revision} specification", REVISIONS[results.revision].text)]
    sections = [
        Section("method", "How servers were tested", method(results.scan, results.revision), links=specification),
        Section("limits", "What a scan cannot see", _LIMITS),
        Section("again", "Check a figure yourself", again, links=files),
    ]
    finding = (
        f"The figures describe {count(results['access'][0]['total'], 'endpoint')}, as a scan saw them on "
        f"{day(results.scan['started_at'])}. It only read: it had no credentials, and called no tool."
    )
    return Page("method.html", "Method", "How was this measured?", finding, sections, details=[*details, *rest])


def _quality(results: Results) -> Exhibit:
    rows = results["data_quality"]
    lost = results.row("data_quality", measure="our_fault")
    finding = ""
    if lost["total"]:
        finding = (
            f"{some_of(lost['n'], lost['total'], 'listed endpoint', ('was', 'were'))} lost to the scanner's own faults."
        )
    return exhibit(
        "data_quality",
        shares(rows, "Measure", lambda row: DATA_QUALITY[row["measure"]]),
        finding,
        "Open endpoints, all endpoints or findings, as each row says. A finding is one rule on one endpoint.",
    )
