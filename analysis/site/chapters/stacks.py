"""Readiness by what servers are built and hosted on."""

from dataclasses import replace

from analysis.db.dataset import Rows
from analysis.site import exhibits
from analysis.site.chapters.change import COHORTS
from analysis.site.exhibits import Column, counted, exhibit, ready_share
from analysis.site.labels import label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, where
from analysis.site.words import count, mid_sentence, number

_MOST_CURVES = 12


def page(results: Results) -> Page:
    families = results["sdk_families"]
    known = [row for row in families if row["family"] != "unrecognised"]
    finding = "This scan recognised the SDK of no open endpoint."
    if known:
        finding = f"We recognise the SDK of {number(sum(row['total'] for row in known))} of "
        finding += f"{count(sum(row['total'] for row in families), 'open endpoint')}."
        lagging = max(known, key=lambda row: row["not_ready"])
        if lagging["not_ready"]:
            most = f"{label(lagging['family'])} has the most endpoints that are not ready: "
            finding = f"Of the SDKs that we know, {most}{number(lagging['not_ready'])}. {finding}"
    sdks = [_by(families, "sdk_families", "family", "SDK", "Recognised from the wording of errors and other traits.")]
    sdks += [_trend(results), _waits(results["time_to_ready"])] if results.has_history else []
    others = [
        _by(results["platforms"], "platforms", "platform", "platform", "Recognised from headers and default domains."),
        _by(
            results["frameworks"],
            "frameworks",
            "framework",
            "framework",
            "A framework sits on an SDK, or replaces one.",
        ),
    ]
    sections = [Section("sdks", "SDKs", figures=sdks), Section("hosting", "Platforms and frameworks", figures=others)]
    return Page("stacks.html", "SDKs and platforms", "What are servers built on?", finding, sections)


def _by(rows: Rows, id_: str, key: str, noun: str, note: str) -> Exhibit:
    top = next((row for row in rows if row[key] != "unrecognised"), None)
    finding = f"No {noun} was recognised." if rows else ""
    if top:
        finding = f"On the commonest {noun} that we recognise, {label(top[key])}, {ready_share(top)} are ready."
    drawing = exhibits.readiness(rows, noun[0].upper() + noun[1:], key)
    drawing = drawing if top else replace(drawing, chart=None)
    return exhibit(id_, drawing, finding, f"Open endpoints on each {noun}.", note)


def _trend(results: Results) -> Exhibit:
    rows = results["sdk_trend"]
    lines = {label(family): where(rows, family=family) for family in dict.fromkeys(row["family"] for row in rows)}
    names = sorted(lines, key=lambda name: -lines[name][-1]["total"])
    top = next((name for name in names if name != label("unrecognised")), None)
    return exhibit(
        "sdk_trend",
        exhibits.curves({name: lines[name] for name in names[:_MOST_CURVES]}, "First SDK", results["trend"], "ready"),
        f"Among those that began on {top}, the share ready {exhibits.moved(lines[top])}." if top else "",
        "Open servers, by the first SDK that each showed. So an upgrade stays in its curve.",
        f"These are the {_MOST_CURVES} largest." if len(names) > _MOST_CURVES else "",
        "How fast do the users of each SDK upgrade?",
    )


def _waits(rows: Rows) -> Exhibit:
    ends = {(row["family"], row["cohort"]): row for row in rows if row["family"] != "all"}
    halves = {(row["family"], row["cohort"]): row["days"] for row in reversed(rows) if row["share"] >= 0.5}
    shown = [row | {"half": halves.get(key)} for key, row in sorted(ends.items(), key=lambda item: -item[1]["total"])]
    columns: list[Column] = [
        ("First SDK", lambda row: f"{label(row['family'])}, {mid_sentence(COHORTS[row['cohort']])}"),
        counted("Servers", "total"),
        ("Half were ready by", lambda row: "not yet" if row["half"] is None else f"day {number(row['half'])}"),
        ("Ready by the end", lambda row: f"{exhibits.estimate(row)}, day {number(row['days'])}"),
    ]
    return exhibit(
        "time_to_ready.sdk",
        exhibits.table(shown, columns),
        "",
        "Servers whose readiness was ever decided, with those still waiting and those that ended first "
        "(Aalen-Johansen).",
        "Days count from the first scan that has the server.",
        "How long until half of an SDK's servers are ready?",
    )
