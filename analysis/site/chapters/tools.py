"""The page for someone who builds on a server's tools: how often they change, and what they cost."""

from analysis.db.dataset import Rows
from analysis.history.tool_lists import TOOLS_UNSEEN
from analysis.site import exhibits
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, counted, exhibit, shares
from analysis.site.labels import label
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import (
    count,
    day,
    joined,
    month,
    number,
    of,
    percent,
    round_percent,
    share,
    share_of,
    size,
    some_of,
)

_PATH = "tools.html"
_NAME = "Tools"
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
_BREAKING = ("removed", "breaking")
_BREAKS = {
    "confirmed": "The next scan confirmed it",
    "waiting": "It awaits the next scan",
    "unconfirmed": "The next scan differed again",
}
_WHAT_TOOLS_ARE = (
    "A tool is an action that a server offers to a model, such as a search. We read the lists, and call none."
)
_WHY_COST_MATTERS = (
    "The model is given each tool's definition, which takes room in its context before any work is done."
)
_WHY_CHANGE_MATTERS = (
    "A remote server can change its tools at any time, and no client can stay on an old version. New wording changes "
    "what the model is told. A removed tool or parameter breaks whatever relied on it. A change is no sign of ill "
    "intent."
)


def page(results: Results) -> Page:
    """With a history the story is how tools change. With one scan it is what they cost."""
    cost = _cost(results["context_cost"], results)
    drift = _drift(results)
    details = [_breaks(results["tool_breaks"]), _unseen(results["tools_unseen"]), _quality(results["tool_quality"])]
    if not results.has_history or not results["tool_drift"]:
        headline = ""
        bands = results["context_cost"]
        if bands and bands[0]["total"] > 1 and not results.is_quick:
            headline = f"A typical server's tools take {size(bands[0]['median'])} of a model's context"
        advice = Advice("If you run a server", "Offer few tools, describe each, and say what it returns.")
        return Page(
            _PATH,
            _NAME,
            "What do a server's tools cost?",
            cost.finding,
            headline=headline,
            lead=cost,
            why=[_WHAT_TOOLS_ARE, _WHY_COST_MATTERS],
            advice=[advice],
            details=[drift, *details],
        )
    advice_for_each = (
        Advice(
            "If you depend on a server",
            "Compare its tools from day to day, and do not rely on its version number to tell you. "
            "`mcp-rollcall history` lists each change that we saw.",
        ),
        Advice(
            "If you run one", "Add a new tool before you remove the old, and raise your version when a tool changes."
        ),
    )
    return Page(
        _PATH,
        _NAME,
        "Can you rely on a server's tools?",
        drift.finding,
        [Section("cost", "What tools cost", [_WHY_COST_MATTERS], [cost])],
        headline=_headline_on_change(results),
        lead=drift,
        why=[_WHAT_TOOLS_ARE, _WHY_CHANGE_MATTERS],
        advice=advice_for_each,
        details=details,
    )


def _headline_on_change(results: Results) -> str:
    changed = results.row("tool_drift", change="any")
    if changed["all_servers"] < 2:
        return ""
    since = month(results["trend"][0]["started"])
    headline = f"Since {since}, {round_percent(changed['server_share'])} of servers have changed a tool"
    confirmed = results.row("tool_breaks", status="confirmed")
    if confirmed["n"]:
        return f"{headline}, and {round_percent(confirmed['share'])} are confirmed to have broken one"
    return headline


def _cost(rows: Rows, results: Results) -> Exhibit:
    def band(row: Row) -> str:
        if row["below"] is None:
            return f"{size(row['at_least'])} or more"
        if row["at_least"] == 0:
            return f"Under {size(row['below'])}"
        return f"{size(row['at_least'])} to {size(row['below'])}"

    if rows:
        finding = (
            f"The median server lists {count(rows[0]['median_tools'], 'tool')}, and the median list takes "
            f"{size(rows[0]['median'])}."
        )
        if rows[0]["total"] >= 10:
            finding += f" Nine lists in ten take {size(rows[0]['p90'])} or less."
    elif results["tool_quality"]:
        finding = "This scan did not record how large lists of tools are."
    else:
        finding = "This scan read no list of tools."
    return exhibit(
        "context_cost",
        shares(rows, "Size of the list", band),
        finding,
        "Open endpoints whose whole list of tools was read.",
        "Sizes are bytes of compact JSON. How many tokens that makes depends on the model.",
    )


def _same_version(row: Row) -> str:
    return share_of(row["same_version_share"], row["same_version"], row["version_known"])


def _unseen_lists(rows: Rows) -> str:
    """How many lists were not read whole, as a sentence. Empty if all were."""
    if not rows:
        return ""
    missed = some_of(sum(row["n"] for row in rows), rows[0]["total"], "list", ("was", "were"))
    return f"{missed} not read whole, over all scans, so changes there may be missed."


def _drift(results: Results) -> Exhibit:
    """The changes by the number of servers that made them, so that one that flips back and forth counts once."""

    def servers(row: Row) -> str:
        return share_of(row["server_share"], row["servers"], row["all_servers"])

    rows = sorted(
        results["tool_drift"], key=lambda row: (row["change"] != "any", row["change"] not in _BREAKING, -row["servers"])
    )
    bars = []
    for row in rows:
        part = "Can break a client" if row["change"] in _BREAKING else "Other"
        bars.append(Bar(_CHANGES[row["change"]], servers(row), {part: row["servers"]}, row["all_servers"]))
    finding = "No server's tools were read twice, so no change could be seen."
    if results["tool_breaks"]:
        finding = "No list of tools that was read twice had changed."
    if rows:
        finding = _drift_finding(rows[0], results)
        broke = _servers_with_breaks(results)
        total = rows[0]["all_servers"]
        bars.insert(
            1, Bar("Any break or removal", share_of(broke / total, broke, total), {"Can break a client": broke}, total)
        )
    columns: list[Column] = [("Change", lambda row: _CHANGES[row["change"]]), ("Servers", servers), ("Lists", share)]
    columns.append(("Of those, under the same version", _same_version))
    fills = {"Can break a client": style.ORANGE, "Other": style.BLUE}
    chart = exhibits.bars(bars, fills, has_legend=False, key="Orange marks the changes that can break a client.")
    note = "The table also counts lists: each that was read after an earlier one."
    return exhibit(
        "tool_drift",
        exhibits.table(rows, columns, chart),
        finding,
        "Servers whose tools were read twice or more. One can make several kinds of change.",
        joined(note, _unseen_lists(results["tools_unseen"])),
        "How many servers have made each kind of change to a tool?",
    )


def _servers_with_breaks(results: Results) -> int:
    return sum(row["n"] for row in results["tool_breaks"])


def _drift_finding(any_change: Row, results: Results) -> str:
    changed = some_of(any_change["servers"], any_change["all_servers"], "server", ("has", "have"))
    finding = f"{changed} changed a tool in some way since {day(results['trend'][0]['started'])}."
    broke = _servers_with_breaks(results)
    if not broke:
        return f"{finding} None broke or removed one."
    confirmed = results.row("tool_breaks", status="confirmed")["n"]
    confirmation = (
        f"a later scan confirmed that for {number(confirmed)}" if confirmed else "no later scan confirmed that"
    )
    return f"{finding} Of those, {number(broke)} broke or removed one, and {confirmation}."


def _breaks(rows: Rows) -> Exhibit:
    sentences = ["No server's tools were read twice, so no break could be seen."]
    if rows:
        confirmed, waiting, unconfirmed = rows
        servers = some_of(confirmed["n"], confirmed["total"], "server", ("has", "have"))
        sentences = [f"{servers} broken or removed a tool, as the next scan confirmed."]
        if confirmed["version_known"]:
            kept = of(confirmed["same_version"], confirmed["version_known"])
            sentences.append(f"Of those with a version number, {kept} kept it.")
        if waiting["n"]:
            sentences.append(f"On {count(waiting['n'], 'more server')}, a break awaits the next scan.")
        if unconfirmed["n"]:
            sentences.append(f"On {count(unconfirmed['n'], 'more server')}, the next scan did not confirm it.")
    return exhibit(
        "tool_breaks",
        shares(rows, "Break", lambda row: _BREAKS[row["status"]], ("Same version", _same_version), fill=style.ORANGE),
        joined(*sentences),
        "Servers whose tools were read twice or more.",
        "Each server counts once, however often it flips back and forth.",
        "How many breaks lasted, and did the version number say so?",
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
    claims = {"described": "{} of tools have a description.", "output_schema": "{} say what they return."}
    sentences = [text.format(percent(row["share"])) for key, text in claims.items() for row in where(rows, quality=key)]
    mean: Column = ("Each endpoint once", lambda row: percent(row["endpoint_mean"]))
    return exhibit(
        "tool_quality",
        shares(rows, "Quality", lambda row: label(row["quality"]), mean),
        joined(*sentences),
        "Listed tools for which it could be told.",
        question="How well are tools defined?",
    )
