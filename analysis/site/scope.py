"""Which scan and which servers the site is about."""

from textwrap import shorten

from analysis.site.labels import SOURCES
from analysis.site.method_text import pilot_caveat
from analysis.site.parts import SiteScope
from analysis.site.results import Results
from analysis.site.words import count, day, listed, number, of


def scope_of(results: Results) -> SiteScope:
    """What every page and image must say about its data."""
    scan = results.scan
    subset = results.aggregates["subset"]
    source = "a synthetic ecosystem" if scan["synthetic"] else SOURCES.get(scan["source"]["kind"], "a list")
    date = day(scan["started_at"])
    if results.is_pilot:
        kind = "pilot scan"
    elif scan["is_sample"]:
        kind = "sample"
    else:
        kind = "census"
    subtitle = f"{'A subset of a' if subset else 'A'} {kind} of {source}, {date}"
    remarks = []
    if scan["synthetic"]:
        remarks.append("Synthetic data")
    if subset:
        remarks.append(f"Where {shorten(subset['where'], 50, placeholder=' …')}")
    if results.is_pilot:
        remarks.append("Pilot")
    elif scan["is_sample"]:
        remarks.append("Sample")
    if results.is_quick:
        remarks.append("Quick scan")
    if scan["status"] != "complete":
        remarks.append(f"{scan['status'].capitalize()} scan")
    warnings = _warnings_on_the_scan(results) + _warnings_on_the_selection(results)
    return SiteScope(subtitle, " · ".join([*remarks, date]), warnings, [f"{remark}." for remark in remarks])


def _warnings_on_the_scan(results: Results) -> list[str]:
    scan = results.scan
    warnings = []
    if scan["synthetic"]:
        warnings.append("Synthetic data: these servers were invented. Nothing here describes the real registry.")
    if scan["status"] == "partial":
        warnings.append("Partial scan: some endpoints or entries are missing, so the shares may be off.")
    if scan["status"] == "suspect":
        warnings.append(
            "Suspect scan: the fault may lie with the scanner's own network or its list, so the shares may be far off."
        )
    if results.is_pilot:
        warnings.append(f"A pilot scan: it {pilot_caveat(scan['options'])}.")
    elif scan["is_sample"]:
        warnings.append(
            f"A random sample of {number(scan['options']['sample'])} endpoints. Only shares of endpoints estimate the "
            "whole; the other units describe the sample alone."
        )
    if results.is_quick:
        warnings.append("A quick scan: it decides access, era and readiness, and little else.")
    return warnings


def _warnings_on_the_selection(results: Results) -> list[str]:
    series = results.aggregates["series"]
    subset = results.aggregates["subset"]
    warnings = []
    if len(series["names"]) > 1:
        warnings.append(f"The series {' and '.join(series['names'])} are joined, so a change may be one of the list.")
    if others := ", ".join(f"{each['name']} ({each['scans']} of the scans)" for each in series["others"]):
        warnings.append(f"This is the series {results.scan['series']}. Left out: {others}; --series picks another.")
    if subset:
        warnings.append(
            f"A subset: the {of(subset['endpoints'], subset['of'])} endpoints where {subset['where']}. "
            "The filter is shown as it was typed, and may name a server."
        )
    if results.outcome_columns:
        warnings.append(
            f"The filter reads {listed(results.outcome_columns)}, which can change when a server upgrades. Servers "
            "that upgraded may have left the subset, so its shares are no rate of adoption, and nothing is shown over "
            "time. The report without a filter follows the users of each SDK."
        )
    elif subset and results.has_history:
        warnings.append("The history follows the servers whose latest row matches.")
    if results.is_narrowed:
        warnings.append("Origin and authorization results are left out, since a subset could betray a server's own.")
    if differs := results.aggregates["differs_from_scans"]:
        figures = count(len(differs["figures"]), "figure")
        warnings.append(f"{differs['why']} This concerns {figures}, each marked in its notes.")
    return warnings
