"""Run the figures' queries, and gather their rows as aggregates.json."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from analysis.db.dataset import Dataset, Rows
from analysis.db.parsing import columns_in
from analysis.db.query import servers_in
from analysis.db.view import View
from analysis.figures import FIGURES, Figure
from analysis.figures.cohorts import Cohort, members_by_handshake
from analysis.privacy.policy import Audience
from checks.errors import RollcallError
from checks.protocol.revisions import HEADLINE
from scanner.formats.scans import Scan

SCHEMA_VERSION = 1
_PUBLIC_FACTS = ("scan_id", "status", "synthetic", "started_at", "finished_at", "series")
_PUBLIC_FACTS_OF_METHOD = ("tool_version", "plan_version", "ruleset_version")
_PUBLIC_OPTIONS = ("depth", "timeout", "host_rate", "robots", "sample", "seed", "vantage")
# Columns that say which server a row is, or where it runs. Any other can change when the server upgrades.
_IDENTIFYING_COLUMNS = {"scan_id", "endpoint_id", "server_id", "url", "https", "host", "domain", "publisher", "name"}
_IDENTIFYING_COLUMNS |= {"platform", "edge"}


def public_facts(scan: Scan) -> dict[str, Any]:
    """What may be said about a scan: no location, contact, network or exclusion."""
    manifest = scan.manifest
    options = manifest["options"]
    facts = {key: manifest.get(key) for key in (*_PUBLIC_FACTS, *_PUBLIC_FACTS_OF_METHOD)}
    if scan.revisions != [HEADLINE]:
        facts["revisions"] = scan.revisions
    public_options = {key: options.get(key) for key in _PUBLIC_OPTIONS}
    if scan.is_pilot:
        public_options["per_host"] = options["per_host"]
    return facts | {"source": {"kind": manifest["source"]["kind"]}, "options": public_options}


def _why_not_compared(scan: Scan, view: View) -> str | None:
    if view.revision not in scan.revisions:
        return f"it never asked in {view.revision}"
    return scan.why_not_comparable(view.scans[-1])


def compared_scans(view: View) -> list[Scan]:
    """The scans that a report on the view's newest one draws on."""
    if view.revision not in (newest := view.scans[-1]).revisions:
        asked = " and ".join(newest.revisions)
        raise RollcallError(f"scan {newest.id} never asked in {view.revision}, so it has figures only for {asked}")
    return [scan for scan in view.scans if not _why_not_compared(scan, view)]


def report_view(view: View, *, has_cohorts: bool = False) -> View:
    """The view that a report is about. One on some servers has no withheld result, which it could betray."""
    is_narrowed = view.subset is not None or has_cohorts
    return replace(view, scans=compared_scans(view), audience=Audience.PUBLIC if is_narrowed else view.audience)


def figure_view(figure: Figure, view: View) -> tuple[View, str]:
    """The view and the query that give a figure's rows in a report."""
    narrowed = replace(
        view,
        audience=Audience.PUBLIC if "rows" in figure.header else view.audience,
        revealed=figure.revealed if view.audience is Audience.GUARDED else (),
        only=None if figure.spans_scans else view.scans[-1:],
    )
    return narrowed, figure.query(view.revision, guarded=narrowed.audience is Audience.GUARDED)


def is_figure_omitted(figure: Figure, view: View) -> bool:
    """Whether the view lacks something without which the figure would mislead."""
    if view.revision not in figure.header.get("revision", [view.revision]):
        return True
    if view.subset is not None and "the whole source" in figure.header.get("counts", ()):
        return True
    if view.audience is Audience.OWNER or (view.audience is Audience.GUARDED and "guarded" in figure.header):
        return False
    return not figure.private_columns <= set(figure.revealed)


def _may_use_carried(figure: Figure, view: View) -> bool:
    """Whether the result that an export carries of a figure is the one that this view asks for."""
    is_of_another_revision = view.revision != HEADLINE and "readiness" in columns_in(figure.sql)
    return view.audience is not Audience.PUBLIC and not is_of_another_revision


def figures_of(dataset: Dataset, view: View, figures: Iterable[Figure]) -> dict[str, Rows]:
    """The rows of each of these figures, by its id."""
    opened: dict[object, Dataset] = {}

    def work_out(figure: Figure, view: View) -> Rows:
        narrowed, query = figure_view(figure, view)
        key = tuple(scan.id for scan in narrowed.shown), narrowed.audience, narrowed.revealed
        return opened.setdefault(key, dataset.through(narrowed)).rows(query)

    def rows(figure: Figure) -> Iterator[dict[str, Any]]:
        """A figure's rows. An export carries each scan's part of a figure whose rows it lacks."""
        scans = view.scans if figure.spans_scans else view.scans[-1:]
        carried = [scan.manifest.get("figures", {}).get(figure.id) for scan in scans]
        if not _may_use_carried(figure, view) or all(part is None for part in carried):
            yield from work_out(figure, view)
            return
        for scan, part in zip(scans, carried, strict=True):
            yield from work_out(figure, replace(view, scans=[scan])) if part is None else part

    in_order = sorted(figures, key=lambda figure: figure.spans_scans)
    return {figure.id: [] if is_figure_omitted(figure, view) else list(rows(figure)) for figure in in_order}


def aggregate(asked: View, cohorts: Sequence[Cohort] = (), series: dict[str, Any] | None = None) -> dict[str, Any]:
    """The newest scan's figures, and the history of its series."""
    view = report_view(asked, has_cohorts=bool(cohorts))
    newest = asked.scans[-1]
    dataset = Dataset(view.scans)
    subset: dict[str, Any] | None = None
    current = set()
    if view.subset is not None or cohorts:
        in_newest = dataset.through(View(view.scans, only=[newest]))
        current = {row["server_id"] for row in in_newest.rows("SELECT server_id FROM lineage")}
    if isinstance(view.subset, str):
        chosen = servers_in(dataset, view)
        subset = {"where": view.subset, "endpoints": len(chosen & current), "of": len(current)}
        subset["outcome_columns"] = sorted(columns_in(f"SELECT (\n{view.subset}\n)") - _IDENTIFYING_COLUMNS)
        view = replace(view, subset=chosen)
    figures = figures_of(dataset, view, FIGURES.values())
    reasons = {scan.id: _why_not_compared(scan, asked) for scan in asked.scans}
    return {
        "schema_version": SCHEMA_VERSION,
        "revision": view.revision,
        "scan": public_facts(newest) | {"is_sample": newest.is_sample},
        "series": series or {"names": [newest.series], "others": []},
        "subset": subset,
        "left_out": [id_ for id_, figure in FIGURES.items() if is_figure_omitted(figure, view)],
        "guarded": view.audience is Audience.GUARDED or bool(newest.manifest.get("guarded")),
        "differs_from_scans": _difference_of_export(dataset, view),
        "not_compared": [{"scan_id": id_, "reason": reason} for id_, reason in reasons.items() if reason],
        "figures": {
            id_: {"question": FIGURES[id_].question(view.revision), "rows": rows} for id_, rows in figures.items()
        },
        "cohorts": [_cohort(dataset, view, cohort, current) for cohort in cohorts],
    }


def _cohort(dataset: Dataset, view: View, cohort: Cohort, current: set[str]) -> dict[str, Any]:
    """A cohort's figures. A member is matched if the newest scan has it; one that has left still counts in the past."""
    servers = cohort.servers
    if view.subset is not None:
        servers = servers.intersection(view.subset)
    by_handshake = members_by_handshake(dataset, view, cohort)
    return {
        "name": cohort.name,
        "listed": len(cohort.members),
        "matched": sum(bool(member & current) for member in cohort.members.values()),
        "endpoints": len(servers & current),
        "figures": figures_of(dataset, replace(view, subset=servers), FIGURES.values()),
        "handshake": {str(answer): len(members) for answer, members in by_handshake.items()},
    }


def _difference_of_export(dataset: Dataset, view: View) -> dict[str, Any] | None:
    """For a report made from an export: the figures that may differ from the scans' own, and why; or None.

    An export lacks the servers that opted out. The totals that it carries show how many endpoints that is.
    """
    exported = [scan for scan in dataset.scans if scan.is_exported]
    if not exported:
        return None
    counts = dataset.rows("SELECT scan_id, count(*) AS n FROM endpoints GROUP BY scan_id")
    kept = {row["scan_id"]: row["n"] for row in counts}
    lacking = {}
    lacking_observed = {}
    for scan in exported:
        for row in scan.manifest.get("figures", {}).get("data_quality", []):
            if row["measure"] == "opted_out":
                lacking[scan.id] = row["total"] - kept.get(scan.id, 0)
                lacking_observed[scan.id] = lacking[scan.id] - row["n"]
    newest = dataset.scans[-1].id

    def may_differ(figure: Figure) -> bool:
        is_carried = all(figure.id in scan.manifest.get("figures", {}) for scan in exported)
        if is_carried and _may_use_carried(figure, view):
            return False
        if figure.spans_scans:
            return any(lacking.values()) and len(dataset.scans) > 1
        if view.audience is Audience.PUBLIC or figure.counts_opt_outs:
            return bool(lacking.get(newest))
        return bool(lacking_observed.get(newest))

    why = (
        "An export leaves out of every scan the servers that opted out in any, so these figures may differ from those "
        f"of the scans. It lacks up to {max(lacking.values(), default=0)} endpoints a scan."
    )
    differing = [id_ for id_, figure in FIGURES.items() if may_differ(figure)]
    return {"figures": differing, "why": why} if differing else None
