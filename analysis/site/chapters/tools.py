"""What tools cost, how they change, and how well they are defined."""

from analysis.db.dataset import Rows
from analysis.history.tool_lists import TOOLS_UNSEEN
from analysis.site.exhibits import Column, counted, exhibit, shares
from analysis.site.labels import label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import NO_VALUE, count, of, percent, share, share_of, size

_CHANGES = {
    "any": "Any change",
    "added": "A tool was added",
    "removed": "A tool was removed",
    "breaking": "A call may now fail, or a parameter is gone",
    "additive": "A schema grew, harmlessly",
    "annotations": "Annotations changed",
    "wording": "A description was reworded",
    "digits_only": "Only numbers in the wording changed",
    "unclassified": "A change that we cannot class",
}
_BREAKS = {
    "confirmed": "The next scan confirmed it",
    "waiting": "It awaits the next scan",
    "unconfirmed": "The next scan differed again",
}


def page(results: Results) -> Page:
    cost, drift = results["context_cost"], results["tool_drift"]
    findings = [
        f"The median server lists {count(row['median_tools'], 'tool')}, and the median list takes "
        f"{size(row['median'])} of a model's context."
        for row in cost[:1]
    ]
    findings += [f"Between scans, {percent(row['server_share'])} of servers changed a tool." for row in drift[:1]]
    unseen = results["tools_unseen"]
    is_read = results["tool_quality"]
    nothing = (
        "This scan did not record how large lists of tools are." if is_read else "This scan read no list of tools."
    )
    sections = [
        Section("cost", "Context cost", ["All of this comes from the lists alone: no tool was called."], [_cost(cost)]),
        Section("drift", "Drift", figures=[_drift(drift, unseen), _breaks(results["tool_breaks"]), _unseen(unseen)]),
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


def _same_version(row: Row) -> str:
    if not row["version_known"]:
        return NO_VALUE
    return share_of(row["same_version_share"], row["same_version"], row["version_known"])


def _unseen_lists(rows: Rows) -> str:
    """How many lists were not read whole, as a sentence. Empty if all were."""
    if not rows:
        return ""
    missed = sum(row["n"] for row in rows)
    return f"Over all scans, {of(missed, rows[0]['total'])} lists were not read whole, so changes there may be missed."


def _drift(rows: Rows, unseen: Rows) -> Exhibit:
    by_server = [
        row | {"n": row["servers"], "total": row["all_servers"], "share": row["server_share"], "lists": share(row)}
        for row in sorted(rows, key=lambda row: -row["servers"])
    ]
    findings = ["No list of tools that was read twice had changed."]
    if rows:
        findings = [f"{share(by_server[0])} of servers changed a tool in some way, in {share(rows[0])} of lists."]
        if rows[0]["version_known"]:
            findings.append(f"Of the changed lists with a version, {_same_version(rows[0])} kept it.")
    columns: list[Column] = [("Lists", lambda row: str(row["lists"])), ("Lists under the same version", _same_version)]
    return exhibit(
        "tool_drift",
        shares(by_server, "Change", lambda row: _CHANGES[row["change"]], *columns),
        " ".join([*findings, _unseen_lists(unseen)]).strip(),
        "Servers whose tools were read twice or more, each counted once; and their lists after the first.",
        "One list can change in several ways. A change is no sign of ill intent.",
    )


def _breaks(rows: Rows) -> Exhibit:
    findings = ["No server's tools were read twice, so no break could be seen."]
    if rows:
        confirmed, waiting, unconfirmed = rows
        findings = [f"{share(confirmed)} of servers broke or removed a tool, as the next scan confirmed."]
        if confirmed["version_known"]:
            findings.append(f"Of those with a version, {_same_version(confirmed)} kept it.")
        if waiting["n"]:
            findings.append(f"On {count(waiting['n'], 'more server')}, a break awaits the next scan.")
        if unconfirmed["n"]:
            findings.append(f"On {count(unconfirmed['n'], 'more server')}, the next scan did not confirm it.")
    return exhibit(
        "tool_breaks",
        shares(rows, "Break", lambda row: _BREAKS[row["status"]], ("Same version", _same_version)),
        " ".join(findings),
        "Servers whose tools were read twice or more.",
        "Each server counts once, however often it flips back and forth.",
    )


def _unseen(rows: Rows) -> Exhibit:
    return exhibit(
        "tools_unseen",
        shares(rows, "Reason", lambda row: TOOLS_UNSEEN[row["reason"]].capitalize(), counted("Servers", "servers")),
        _unseen_lists(rows) or "No open server's list of tools was missed or cut short.",
        "Open servers, once for each scan, without those that declare no tools.",
        "A change that lasts shows when the list is next read.",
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
