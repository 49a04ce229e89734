"""An export's README.md: a dataset card, with the front matter that Hugging Face reads."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from analysis.db.files import connect, read_parquet
from analysis.export.release import ABOUT, CFF_LICENCES, Release, as_yaml
from analysis.privacy.policy import PRIVATE_ROWS, PUBLIC_TABLES, withheld_columns
from analysis.publication import Publication
from scanner.formats.table import COUNT, COUNTS, FLAG, NUMBER, TEXT, TIME, Table, unlinked
from scanner.formats.tables import TABLES

_CARD_LICENCES = {"ODbL-1.0": "odbl", "ODC-By-1.0": "odc-by", "PDDL-1.0": "pddl"}
_FEATURE_TYPES = {TEXT: "string", FLAG: "bool", COUNT: "int32", NUMBER: "float64", TIME: "timestamp[us, tz=UTC]"}
_OTHER_TOOLS = """pandas and polars read each table as it is. With Hugging Face's `datasets`, and Frictionless:

    datasets.load_dataset("path/of/this/folder", "endpoints")
    frictionless validate datapackage.json --skip-errors byte-count

`datasets` can load neither an empty table, which has no config, nor the map `scans.funnel`, which is in `scans.json` \
too. Frictionless cannot count the bytes of a Parquet file."""


def card(release: Release, out: Path) -> str:
    """The text of README.md, for the tables in `out`."""
    about = release.publication
    scans = release.scans
    configs = [_config(table) for table in _tables_with_rows(out)]
    front = as_yaml({"pretty_name": about.title, **_licence(about), "tags": ["mcp", "census"], "configs": configs})
    facts = {
        "Version": release.version + (f", which replaces {release.replaces}" if release.replaces else ""),
        "Scans": f"{len(scans)}, from {scans[0].manifest['started_at'][:10]} to {release.day}",
        "Creators": "; ".join(about.creator),
        "Licence": f"[{about.licence_id or about.licence}]({about.licence_url})" if about.licence else None,
        "Home": about.url,
        "DOI": about.doi,
    }
    tables = [f"| `{table.name}` | {unlinked(table.row)} |" for table in PUBLIC_TABLES]
    return "\n\n".join(
        [
            f"---\n{front}\n---",
            f"# {about.title}",
            *(f"**{warning}**" for warning in release.warnings),
            ABOUT,
            "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact),
            *about.gaps,
            "## Use",
            "In this folder, with DuckDB:",
            '    duckdb -init setup.sql -c "SELECT access, count(*) FROM endpoints GROUP BY ALL"',
            _OTHER_TOOLS,
            "`datapackage.json` gives each column's meaning and each table's keys, `METHOD.md` how each scan was made, "
            "and `SHA256SUMS` the checksums. Every table but `servers` holds all scans, so group by `scan_id`.",
            "\n".join(["| Table | One row is |", "|---|---|", *tables]),
            "## What it leaves out",
            release.privacy,
            "Withheld does not mean zero. After `setup.sql`, these tables and rows read as empty and these columns as "
            "null, so a count of them is 0. `mcp-rollcall query` says when SQL reads one; plain DuckDB cannot.",
            _withheld(release),
            "Also withheld are the rules that the publisher added, with their findings; the listings that gave no "
            "endpoint; and how a wall asked for credentials, so its `access_reason` is `credentials` or `payment`.",
            "Each server was seen from one place, without credentials, and no tool was called. Behind a wall, nothing "
            "is known of a server's readiness. A later release may correct verdicts and leave out servers that have "
            "opted out since, so cite " + ("a release." if release.follows else "the version."),
        ]
    )


def _licence(about: Publication) -> dict[str, str | None]:
    """The licence as Hugging Face's front matter names it."""
    if about.licence_id in CFF_LICENCES:
        return {"license": _CARD_LICENCES.get(about.licence_id, about.licence_id.lower())}
    if about.licence:
        return {"license": "other", "license_name": "other", "license_link": about.licence_url}
    return {}


def _config(table: Table) -> dict[str, Any]:
    """A table for `datasets`. It has no type for a map, so a table with one spells out its other columns."""
    config: dict[str, Any] = {"config_name": table.name, "data_files": table.file}
    readable = [column for column in table.public_columns if column.kind != COUNTS]
    if readable != table.public_columns:
        config["columns"] = [column.name for column in readable]
        config["features"] = [{"name": column.name, "dtype": _FEATURE_TYPES[column.kind]} for column in readable]
    return config


def _tables_with_rows(out: Path) -> list[Table]:
    db = connect()
    first_row = "SELECT 1 FROM {} LIMIT 1"
    return [table for table in PUBLIC_TABLES if db.execute(first_row.format(read_parquet(out / table.file))).fetchall()]


def _withheld(release: Release) -> str:
    """A table of all that reads as empty or null."""
    lines = ["| Table | Withheld |", "|---|---|"]
    for table in TABLES.values():
        parts = []
        if not table.public:
            parts.append("The whole table")
        elif columns := withheld_columns(table, anonymous=release.is_anonymous):
            parts.append(f"Columns: {_listed(columns)}")
        if table.name in PRIVATE_ROWS:
            column, ids = PRIVATE_ROWS[table.name]
            parts.append(f"Rows whose `{column}` is {_listed(ids)}")
        if parts:
            lines.append(f"| `{table.name}` | {'. '.join(parts)} |")
    return "\n".join(lines)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
