"""Run the figures' queries, and gather their rows as aggregates.json."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from analysis.dataset import Dataset, Rows, Scan, read_sql

SCHEMA_VERSION = 1
ACROSS_SCANS = ("trend", "movement")
_WITHHELD = "-- Needs what an export withholds."
_PUBLIC_FACTS = ("scan_id", "status", "synthetic", "started_at", "finished_at")
_PUBLIC_FACTS_OF_METHOD = ("tool_version", "plan_version", "ruleset_version")


def figure_sql(name: str) -> str:
    return read_sql(f"figures/{name}.sql")


def figure_names() -> list[str]:
    names = (file.name.removesuffix(".sql") for file in files("analysis").joinpath("figures").iterdir())
    return sorted(name for name in names if name not in ACROSS_SCANS)


def withheld_figure_names() -> list[str]:
    """An export carries these as totals, because it lacks their rows."""
    return [name for name in figure_names() if _WITHHELD in figure_sql(name)]


def figures_of(scan: Scan, names: Sequence[str]) -> dict[str, Rows]:
    dataset, stored = Dataset([scan]), scan.manifest.get("figures", {})
    dataset.db.execute(read_sql("shared.sql"))
    return {name: stored[name] if name in stored else dataset.rows(figure_sql(name)) for name in names}


def movement(dataset: Dataset, old: Scan, new: Scan) -> Rows:
    return dataset.rows(figure_sql("movement"), {"old": old.id, "new": new.id})


def history(scans: Sequence[Scan]) -> Dataset:
    dataset = Dataset(scans, ["endpoints"])
    dataset.db.execute(read_sql("shared.sql"))
    return dataset


def public_facts(scan: Scan) -> dict[str, Any]:
    """What may be said about a scan: no location, contact, network or exclusion."""
    manifest, options = scan.manifest, scan.manifest["options"]
    return {key: manifest.get(key) for key in (*_PUBLIC_FACTS, *_PUBLIC_FACTS_OF_METHOD)} | {
        "source": {"kind": manifest["source"]["kind"]},
        "options": {key: options.get(key) for key in ("depth", "timeout", "host_rate", "robots", "sample", "seed")},
    }


def aggregate(scans: Sequence[Scan]) -> dict[str, Any]:
    """The newest scan's figures, and the trend over those that compare with it."""
    newest = scans[-1]
    comparable = [scan for scan in scans if scan.difference_from(newest) is None]
    figures: dict[str, Rows] = figures_of(newest, figure_names()) | {name: [] for name in ACROSS_SCANS}
    if len(comparable) > 1:
        dataset = history(comparable)
        figures |= {"trend": dataset.rows(figure_sql("trend")), "movement": movement(dataset, comparable[-2], newest)}
    return {
        "schema_version": SCHEMA_VERSION,
        "scan": public_facts(newest) | {"is_sample": newest.is_sample},
        "not_compared": [
            {"scan_id": scan.id, "reason": reason} for scan in scans if (reason := scan.difference_from(newest))
        ],
        "figures": {
            name: {"question": figure_sql(name).removeprefix("-- ").partition("?")[0] + "?", "rows": rows}
            for name, rows in figures.items()
        },
    }
