"""The files that make an export a release: its card, citation, method, data package and set-up."""

import json
from pathlib import Path

from analysis.db.files import all_columns, no_rows
from analysis.db.macros import SHARED_QUERIES
from analysis.export.card import card
from analysis.export.package import data_package
from analysis.export.release import ABOUT, CFF_LICENCES, Release, as_yaml
from analysis.figures.aggregates import public_facts
from analysis.site.method_text import method
from checks.protocol.revisions import HEADLINE
from scanner.formats.table import Table
from scanner.formats.tables import TABLES

DESCRIPTIONS = ("README.md", "CITATION.cff", "METHOD.md", "datapackage.json", "setup.sql")


def write_descriptions(release: Release, out: Path) -> None:
    """Write the descriptions beside the tables in `out`."""
    paragraphs = dict.fromkeys(
        paragraph for scan in release.scans for paragraph in method(public_facts(scan), HEADLINE)
    )
    texts = {
        "README.md": card(release, out),
        "METHOD.md": "\n\n".join(["# Method", *release.warnings, release.privacy, *paragraphs]),
        "datapackage.json": json.dumps(data_package(release, out), indent=2),
        "setup.sql": _setup(release),
    }
    if release.publication.creator and not release.follows:  # an interim dataset cannot be cited
        texts["CITATION.cff"] = _citation(release)
    for name, text in texts.items():
        (out / name).write_text(text + "\n", encoding="utf-8")


def _citation(release: Release) -> str:
    """The text of CITATION.cff."""

    def author(name: str) -> dict[str, str]:
        family, _, given = (part.strip() for part in name.partition(","))
        return {"family-names": family, "given-names": given} if family and given else {"name": name.strip()}

    about = release.publication
    licence = {"license": about.licence_id} if about.licence_id in CFF_LICENCES else {"license-url": about.licence_url}
    return as_yaml(
        {
            "cff-version": "1.2.0",
            "message": "If you use this dataset, please cite it with its version.",
            "type": "dataset",
            "title": about.title,
            "abstract": " ".join([*release.warnings, ABOUT]),
            "authors": list(map(author, dict.fromkeys(about.creator))),
            "version": release.version,
            "date-released": release.day,
            **licence,
            "url": about.url,
            "doi": about.doi,
        }
    )


def _setup(release: Release) -> str:
    """The text of setup.sql."""

    def view(table: Table) -> str:
        columns = all_columns(table, anonymous=release.is_anonymous)
        rows = f"\n    UNION ALL BY NAME SELECT {columns} FROM '{table.file}'" if table.public else ""
        return f"CREATE OR REPLACE VIEW {table.name} AS {no_rows(table)}{rows}"

    heading = (
        "-- The tables and macros of `mcp-rollcall query`, for plain DuckDB.\n"
        "-- What is withheld reads as empty or null, which is not zero: README.md lists it.\n"
        "-- Run it in this folder, or after SET file_search_path = 'this folder'.\n"
        "SET TimeZone = 'UTC'"
    )
    shared = (each.statement.replace("CREATE", "CREATE OR REPLACE", 1) for each in SHARED_QUERIES.values())
    return ";\n".join([heading, *map(view, TABLES.values()), *shared]) + ";"
