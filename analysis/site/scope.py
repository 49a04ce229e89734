"""Which scan and which servers the site is about."""

from textwrap import shorten

from analysis.site.labels import SOURCES
from analysis.site.parts import Scope
from analysis.site.results import Results
from analysis.site.words import count, day, number, of


def scope_of(results: Results) -> Scope:
    scan, subset = results.scan, results.aggregates["subset"]
    source = "a synthetic ecosystem" if scan["synthetic"] else SOURCES.get(scan["source"]["kind"], "a list")
    date = day(scan["started_at"])
    remarks = {
        "Synthetic data": scan["synthetic"],
        f"Where {subset and shorten(subset['where'], 50, placeholder=' …')}": subset,
        "Sample": scan["is_sample"],
        "Quick scan": scan["options"]["depth"] == "quick",
        f"{scan['status'].capitalize()} scan": scan["status"] != "complete",
        date: True,
    }
    return Scope(
        f"{'A subset of a' if subset else 'A'} {'sample' if scan['is_sample'] else 'census'} of {source}, {date}",
        " · ".join(remark for remark, applies in remarks.items() if applies),
        _of_the_scan(results) + _of_the_choice(results),
    )


def _of_the_scan(results: Results) -> list[str]:
    scan = results.scan
    notices = {
        "Synthetic data: these servers were invented. Nothing here describes the real registry.": scan["synthetic"],
        "Partial scan: some endpoints or entries are missing, so the shares may be off.": scan["status"] == "partial",
        "Suspect scan: the fault may lie with the scanner's own network or its list, so the shares may be far off.": (
            scan["status"] == "suspect"
        ),
        f"A random sample of {number(scan['options']['sample'])} endpoints. Only shares of endpoints estimate the "
        "whole; the other units describe the sample alone.": scan["is_sample"],
        "A quick scan: it decides access, era and readiness, and little else.": scan["options"]["depth"] == "quick",
    }
    return [notice for notice, applies in notices.items() if applies]


def _of_the_choice(results: Results) -> list[str]:
    aggregates = results.aggregates
    series, subset, notices = aggregates["series"], aggregates["subset"], []
    if len(series["names"]) > 1:
        notices.append(f"The series {' and '.join(series['names'])} are joined, so a change may be one of the list.")
    if others := ", ".join(f"{each['name']} ({each['scans']} of the scans)" for each in series["others"]):
        notices.append(f"This is the series {results.scan['series']}. Left out: {others}; --series picks another.")
    if subset:
        notices.append(
            f"A subset: the {of(subset['endpoints'], subset['of'])} endpoints where {subset['where']}. The history "
            "follows the servers whose latest row matches. The filter is shown as it was typed, and may name a server."
        )
    if results.is_narrowed:
        notices.append("Origin and authorization results are left out, since a subset could betray a server's own.")
    if differs := aggregates["differs_from_scans"]:
        notices.append(f"{differs['why']} This concerns {count(len(differs['figures']), 'figure')}, each marked.")
    return notices
