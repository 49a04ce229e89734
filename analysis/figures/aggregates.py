"""Run the figures' queries, and gather their rows as aggregates.json."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from analysis.db.dataset import Dataset, Rows
from analysis.figures import FIGURES, Figure
from analysis.subset import EVERYTHING, Cohort, Subset, servers_in, servers_where
from scanner.formats.scans import Scan

SCHEMA_VERSION = 1
_PUBLIC_FACTS = ("scan_id", "status", "synthetic", "started_at", "finished_at", "series")
_PUBLIC_FACTS_OF_METHOD = ("tool_version", "plan_version", "ruleset_version")
_PUBLIC_OPTIONS = ("depth", "timeout", "host_rate", "robots", "sample", "seed", "vantage")


def figures_of(scan: Scan, figures: Iterable[Figure], *, guarded: bool = False) -> dict[str, Rows]:
    dataset = Dataset([scan]).narrowed(guarded=guarded)
    return {figure.id: _rows(dataset, figure) for figure in figures}


def _rows(dataset: Dataset, figure: Figure) -> Rows:
    """An export carries each scan's part of a figure whose rows it withholds."""
    stored = [scan.manifest.get("figures", {}).get(figure.id) for scan in dataset.scans]
    if dataset.is_public_only or all(rows is None for rows in stored):
        return dataset.rows(figure.guarded_sql or figure.sql if dataset.is_guarded else figure.sql)
    parts = zip(dataset.scans, stored, strict=True)
    return [row for scan, rows in parts for row in (_rows(dataset.narrowed([scan]), figure) if rows is None else rows)]


def _left_out(*, of_some_servers: bool) -> list[str]:
    """Of a report with a filter or with cohorts."""
    return [id_ for id_, each in FIGURES.items() if each.guarded_sql or (of_some_servers and each.is_of_whole_source)]


def _figures(dataset: Dataset, left_out: Sequence[str], *, guarded: bool = False) -> dict[str, Rows]:
    @cache
    def view(spans_scans: bool, guarded: bool) -> Dataset:
        return dataset.narrowed(None if spans_scans else dataset.scans[-1:], guarded=guarded)

    return {
        id_: [] if id_ in left_out else _rows(view(figure.spans_scans, guarded and figure.is_withheld), figure)
        for id_, figure in sorted(FIGURES.items(), key=lambda item: item[1].spans_scans)
    }


def public_facts(scan: Scan) -> dict[str, Any]:
    """What may be said about a scan: no location, contact, network or exclusion."""
    manifest, options = scan.manifest, scan.manifest["options"]
    return {key: manifest.get(key) for key in (*_PUBLIC_FACTS, *_PUBLIC_FACTS_OF_METHOD)} | {
        "source": {"kind": manifest["source"]["kind"]},
        "options": {key: options.get(key) for key in _PUBLIC_OPTIONS},
    }


def aggregate(
    scans: Sequence[Scan], subset: Subset = EVERYTHING, series: dict[str, Any] | None = None, *, guarded: bool = False
) -> dict[str, Any]:
    """The newest scan's figures, and the history of its series."""
    newest = scans[-1]
    reasons = {scan.id: scan.kind_apart_from(newest) for scan in scans}
    whole = Dataset([scan for scan in scans if not reasons[scan.id]])
    chosen = None if subset.where is None else servers_where(whole, subset.where)
    is_narrowed = subset != EVERYTHING
    left_out = _left_out(of_some_servers=chosen is not None) if is_narrowed else []
    figures = _figures(whole.narrowed(servers=chosen, public_only=is_narrowed), left_out, guarded=guarded)
    rows = whole.narrowed([newest]).rows("SELECT server_id FROM lineage") if is_narrowed else []
    current = {row["server_id"] for row in rows}
    return {
        "schema_version": SCHEMA_VERSION,
        "scan": public_facts(newest) | {"is_sample": newest.is_sample},
        "series": series or {"names": [newest.series], "others": []},
        "subset": chosen and {"where": subset.where, "endpoints": len(chosen & current), "of": len(current)},
        "left_out": sorted(left_out),
        "guarded": guarded or bool(newest.manifest.get("guarded")),
        "differs_from_scans": _difference_of_export(whole, is_narrowed),
        "not_compared": [{"scan_id": id_, "reason": reason} for id_, reason in reasons.items() if reason],
        "figures": {id_: {"question": FIGURES[id_].question, "rows": rows} for id_, rows in figures.items()},
        "cohorts": [_cohort(whole, cohort, chosen, current) for cohort in subset.cohorts],
    }


def _cohort(whole: Dataset, cohort: Cohort, chosen: set[str] | None, current: set[str]) -> dict[str, Any]:
    """A member is matched if the newest scan has it. Those that have left still count in the cohort's past."""
    members = servers_in(whole, cohort)
    servers = {server for member in members for server in member if chosen is None or server in chosen}
    dataset = whole.narrowed(servers=servers, public_only=True)
    return {
        "name": cohort.name,
        "listed": len(members),
        "matched": sum(bool(member & current) for member in members),
        "endpoints": len(servers & current),
        "figures": _figures(dataset, _left_out(of_some_servers=True)),
    }


def _difference_of_export(dataset: Dataset, is_narrowed: bool) -> dict[str, Any] | None:
    """The totals that an export carries show how many endpoints it lacks, and how many of those had been observed."""
    exported = [scan for scan in dataset.scans if scan.is_exported]
    if not exported:
        return None
    counts = dataset.rows("SELECT scan_id, count(*) AS n FROM endpoints GROUP BY scan_id")
    kept, lacking, observed = {row["scan_id"]: row["n"] for row in counts}, {}, {}
    for scan in exported:
        quality = scan.manifest.get("figures", {}).get("data_quality", [])
        for row in (row for row in quality if row["measure"] == "opted_out"):
            lacking[scan.id] = row["total"] - kept.get(scan.id, 0)
            observed[scan.id] = lacking[scan.id] - row["n"]
    newest = dataset.scans[-1].id

    def may_differ(figure: Figure) -> object:
        if figure.is_withheld and not is_narrowed:
            return False
        if figure.spans_scans:
            return any(lacking.values()) and len(dataset.scans) > 1
        return (lacking if is_narrowed else observed).get(newest)

    why = (
        "An export leaves out of every scan the servers that opted out in any, so these figures may differ from those "
        f"of the scans. It lacks up to {max(lacking.values(), default=0)} endpoints a scan."
    )
    differing = [id_ for id_, figure in FIGURES.items() if may_differ(figure)]
    return {"figures": differing, "why": why} if differing else None
