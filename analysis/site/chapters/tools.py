"""What tools cost, how they change, and how well they are defined."""

from analysis.db.dataset import Rows
from analysis.site.exhibits import Column, exhibit, shares
from analysis.site.labels import label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import count, percent, share, share_of, size

_CHANGES = {
    "any": "Any change",
    "added": "A tool was added",
    "removed": "A tool was removed",
    "breaking": "A valid call may now fail",
    "additive": "A schema grew, harmlessly",
    "annotations": "Annotations changed",
    "wording": "A description was reworded",
    "digits_only": "Only numbers in the wording changed",
    "unclassified": "A change that we cannot class",
}


def page(results: Results) -> Page:
    cost, drift = results["context_cost"], results["tool_drift"]
    findings = [
        f"The median server lists {count(row['median_tools'], 'tool')}, and the median list takes "
        f"{size(row['median'])} of a model's context."
        for row in cost[:1]
    ]
    findings += [f"From one scan to the next, {percent(row['share'])} of lists change." for row in drift[:1]]
    is_read = results["tool_quality"]
    nothing = (
        "This scan did not record how large lists of tools are." if is_read else "This scan read no list of tools."
    )
    sections = [
        Section("cost", "Context cost", ["All of this comes from the lists alone: no tool was called."], [_cost(cost)]),
        Section("drift", "Drift", figures=[_drift(drift)]),
        Section("definitions", "Definitions", figures=[_quality(results["tool_quality"])]),
    ]
    return Page(
        "tools.html", "Tools", "What do tools cost, and how do they change?", " ".join(findings) or nothing, sections
    )


def _cost(rows: Rows) -> Exhibit:
    def band(row: Row) -> str:
        if row["below"] is None:
            return f"{size(row['at_least'])} or more"
        return f"{size(row['at_least'])} to {size(row['below'])}" if row["at_least"] else f"Under {size(row['below'])}"

    return exhibit(
        "context_cost",
        shares(rows, "Size of the list", band),
        f"Nine lists in ten take {size(rows[0]['p90'])} or less." if rows else "",
        "Open endpoints whose whole list of tools was read.",
        "Sizes are bytes of compact JSON. How many tokens that makes depends on the model.",
    )


def _drift(rows: Rows) -> Exhibit:
    def silent(row: Row) -> str:
        return share_of(row["same_version_share"], row["same_version"], row["version_known"])

    finding = "No list of tools that was read twice had changed."
    if rows:
        finding = f"{share(rows[0])} of lists had changed."
        if rows[0]["version_known"]:
            finding += f" Of those with a version, {silent(rows[0])} kept it."
    return exhibit(
        "tool_drift",
        shares(rows, "Change", lambda row: _CHANGES[row["change"]], ("Same version", silent)),
        finding,
        "Lists of tools that were read after an earlier list of the same server.",
        "One list can change in several ways. A change is no sign of ill intent.",
    )


def _quality(rows: Rows) -> Exhibit:
    mean: Column = ("Each endpoint once", lambda row: percent(row["endpoint_mean"]))
    claims = {"described": "{} of tools have a description.", "output_schema": "{} say what they return."}
    findings = [text.format(percent(row["share"])) for key, text in claims.items() for row in where(rows, quality=key)]
    return exhibit(
        "tool_quality",
        shares(rows, "Quality", lambda row: label(row["quality"]), mean),
        " ".join(findings),
        "Listed tools for which it could be told.",
        question="How well are tools defined?",
    )
