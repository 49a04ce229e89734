"""The files that make an export a release: its card, citation, method, data package and set-up."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.db.files import all_columns, no_rows
from analysis.db.macros import SHARED
from analysis.figures.aggregates import public_facts
from analysis.privacy.policy import PUBLIC_TABLES
from analysis.publication import Publication
from analysis.site.method import method
from checks.revisions import HEADLINE
from scanner.formats.files import checksum
from scanner.formats.scans import Scan
from scanner.formats.table import COUNT, COUNTS, DAY, FLAG, NUMBER, TEXT, TEXTS, TIME, Column, Narrowed, Table
from scanner.formats.tables import TABLES

DESCRIPTIONS = ("README.md", "CITATION.cff", "METHOD.md", "datapackage.json", "setup.sql")

_FIELD_TYPES = {TEXT: "string", FLAG: "boolean", COUNT: "integer", NUMBER: "number"}
_FIELD_TYPES |= {TIME: "datetime", DAY: "date", TEXTS: "array", COUNTS: "object"}
# The citation format has a closed list of licences, older than SPDX's. Any other is given by its URL.
_CITABLE = "CC0-1.0 CC-BY-4.0 CC-BY-SA-4.0 CC-BY-NC-4.0 ODbL-1.0 ODC-By-1.0 PDDL-1.0 MIT Apache-2.0".split()
_CARD_LICENCES = {"ODbL-1.0": "odbl", "ODC-By-1.0": "odc-by", "PDDL-1.0": "pddl"}
_ABOUT = (
    "Read-only scans of the remote servers in an MCP (Model Context Protocol) registry. They count what listed, "
    "reachable servers declare and do, not how much anything is used. Registry data is CC0."
)
_WITHHOLDING = (
    "Left out on purpose: URL paths and queries, bodies, headers, messages, the texts of tools, prompts and resources, "
    "addresses, every server that opted out, each endpoint's Origin and authorization results, and the counts that "
    "would betray them. scans.json holds those results as totals."
)
_NAMING = {
    False: "An endpoint is named by its host and its public registry entry, and a tool by its name.",
    True: "No host, publisher, entry, repository or tool is named. Keyed ids stand for them, and stay the same from "
    "release to release. Someone who probes the same servers can still match many by their counts and sizes, and the "
    "largest hosts by their size alone.",
}


@dataclass(frozen=True)
class Release:
    scans: Sequence[Scan]
    publication: Publication
    version: str
    replaces: str | None
    is_anonymous: bool

    @property
    def day(self) -> str:
        return str(self.scans[-1].manifest["started_at"][:10])

    @property
    def marks(self) -> list[str]:
        marks = [f"Scan {scan.id} is {scan.status}." for scan in self.scans if scan.status != "complete"]
        if any(scan.manifest.get("synthetic") for scan in self.scans):
            marks.insert(0, "Synthetic data: these servers were invented.")
        return marks

    @property
    def privacy(self) -> str:
        return f"{_WITHHOLDING} {_NAMING[self.is_anonymous]}"

    def name_of(self, column: Column) -> str:
        return column.anonymous_name if self.is_anonymous else column.name


def describe(release: Release, out: Path) -> None:
    """Write the descriptions beside the tables in `out`."""
    paragraphs = dict.fromkeys(
        paragraph for scan in release.scans for paragraph in method(public_facts(scan), HEADLINE)
    )
    texts = {
        "README.md": _card(release),
        "METHOD.md": "\n\n".join(["# Method", *release.marks, release.privacy, *paragraphs]),
        "datapackage.json": json.dumps(_package(release, out), indent=2),
        "setup.sql": _setup(release),
    }
    if release.publication.creator:
        texts["CITATION.cff"] = _citation(release)
    for name, text in texts.items():
        (out / name).write_text(text + "\n", encoding="utf-8")


def _yaml(fields: dict[str, Any]) -> str:
    """The fields that have a value, as YAML. Values are written as JSON, which is YAML too."""
    lines = []
    for key, value in fields.items():
        if isinstance(value, list) and value:
            lines += [f"{key}:", *(f"  - {json.dumps(item, ensure_ascii=False)}" for item in value)]
        elif value:
            lines.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines)


def _citation(release: Release) -> str:
    def author(name: str) -> dict[str, str]:
        family, _, given = (part.strip() for part in name.partition(","))
        return {"family-names": family, "given-names": given} if family and given else {"name": name.strip()}

    about = release.publication
    licence = {"license": about.licence_id} if about.licence_id in _CITABLE else {"license-url": about.licence_url}
    return _yaml(
        {
            "cff-version": "1.2.0",
            "message": "If you use this dataset, please cite it with its version.",
            "type": "dataset",
            "title": about.title,
            "abstract": " ".join([*release.marks, _ABOUT]),
            "authors": list(map(author, dict.fromkeys(about.creator))),
            "version": release.version,
            "date-released": release.day,
            **licence,
            "url": about.url,
            "doi": about.doi,
        }
    )


def _card(release: Release) -> str:
    about, scans = release.publication, release.scans
    licence = {"license": "other", "license_name": "other", "license_link": about.licence_url} if about.licence else {}
    if about.licence_id in _CITABLE:
        licence = {"license": _CARD_LICENCES.get(about.licence_id, about.licence_id.lower())}
    configs = [{"config_name": table.name, "data_files": table.file} for table in PUBLIC_TABLES]
    front = _yaml({"pretty_name": about.title, **licence, "tags": ["mcp", "census"], "configs": configs})
    facts = {
        "Version": release.version + (f", which replaces {release.replaces}" if release.replaces else ""),
        "Scans": f"{len(scans)}, from {scans[0].manifest['started_at'][:10]} to {release.day}",
        "Creators": "; ".join(about.creator),
        "Licence": about.licence and f"[{about.licence_id or about.licence}]({about.licence_url})",
        "Home": about.url,
        "DOI": about.doi,
    }
    tables = [f"| `{table.name}` | {table.row.replace('[server](history.md)', 'server')} |" for table in PUBLIC_TABLES]
    return "\n\n".join(
        [
            f"---\n{front}\n---",
            f"# {about.title}",
            *(f"**{mark}**" for mark in release.marks),
            _ABOUT,
            "\n".join(f"- {name}: {fact}" for name, fact in facts.items() if fact),
            *about.gaps,
            "## Use",
            "In this folder, with DuckDB:",
            '    duckdb -init setup.sql -c "SELECT access, count(*) FROM endpoints GROUP BY ALL"',
            "`datapackage.json` gives each column's meaning and each table's keys, `METHOD.md` how each scan was made, "
            "and `SHA256SUMS` the checksums. Every table but `servers` holds all scans, so group by `scan_id`.",
            "\n".join(["| Table | One row is |", "|---|---|", *tables]),
            "## What it leaves out",
            release.privacy,
            "Each server was seen from one place, without credentials, and no tool was called. Behind a wall, nothing "
            "is known of a server's readiness. A later release may correct verdicts and leave out servers that have "
            "opted out since, so cite the version.",
        ]
    )


def _setup(release: Release) -> str:
    def view(table: Table) -> str:
        columns = all_columns(table, anonymous=release.is_anonymous)
        rows = f"\n    UNION ALL BY NAME SELECT {columns} FROM '{table.file}'" if table.public else ""
        return f"CREATE OR REPLACE VIEW {table.name} AS {no_rows(table)}{rows}"

    heading = (
        "-- The tables and macros of `mcp-rollcall query`, for plain DuckDB. What is private reads as empty.\n"
        "-- Run it in this folder, or after SET file_search_path = 'this folder'.\n"
        "SET TimeZone = 'UTC'"
    )
    shared = (each.statement.replace("CREATE", "CREATE OR REPLACE", 1) for each in SHARED.values())
    return ";\n".join([heading, *map(view, TABLES.values()), *shared]) + ";"


def _package(release: Release, out: Path) -> dict[str, Any]:
    about = release.publication
    licence = {"name": about.licence_id} if about.licence_id else {}
    optional = {
        "id": about.doi and f"https://doi.org/{about.doi}",
        "homepage": about.url,
        "licenses": about.licence and [licence | {"path": about.licence_url}],
        "contributors": [{"title": name, "role": "author"} for name in about.creator],
        "replaces": release.replaces,
    }
    return {
        "name": "mcp-rollcall-scans",
        "title": about.title,
        "version": release.version,
        "description": " ".join([*release.marks, "See METHOD.md.", release.privacy, *about.gaps]),
        **{key: value for key, value in optional.items() if value},
        "resources": [
            {
                "name": table.name,
                "path": table.file,
                "description": f"One row is {table.row}.",
                "format": "parquet",
                "bytes": (out / table.file).stat().st_size,
                "hash": f"sha256:{checksum(out / table.file)}",
                "schema": _schema(release, table),
            }
            for table in PUBLIC_TABLES
        ],
    }


def _schema(release: Release, table: Table) -> dict[str, Any]:
    def field(column: Column) -> dict[str, str]:
        forms = (column.public, column.anonymous if release.is_anonymous else None)
        meaning = ". ".join([column.meaning, *(form.note for form in forms if isinstance(form, Narrowed))])
        return {"name": release.name_of(column), "type": _FIELD_TYPES[column.kind], "description": meaning}

    def key(of: Table) -> list[str]:
        return [release.name_of(column) for name in of.key for column in of.columns if column.name == name]

    # A key that holds all of another table's refers to that table.
    parents = [TABLES[name] for name in ("scans", "endpoints", "servers", "rules", "feature_catalogue")]
    references = [
        {"fields": key(parent), "reference": {"resource": parent.name, "fields": key(parent)}}
        for parent in parents
        if parent is not table and set(parent.key) <= set(table.key)
    ]
    schema = {"fields": list(map(field, table.public_columns)), "primaryKey": key(table)}
    return schema | ({"foreignKeys": references} if references else {})
