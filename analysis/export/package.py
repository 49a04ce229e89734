"""An export's datapackage.json: each column's type and meaning, and each table's keys."""

from pathlib import Path
from typing import Any

from analysis.export.release import Release
from analysis.privacy.policy import PUBLIC_TABLES
from analysis.publication import Publication
from scanner.formats.files import checksum
from scanner.formats.table import (
    BLANK,
    COUNT,
    COUNTS,
    DAY,
    FLAG,
    NUMBER,
    TEXT,
    TEXTS,
    TIME,
    Column,
    Narrowed,
    Table,
    unlinked,
)
from scanner.formats.tables import TABLES

# Frictionless reads Parquet through pandas, and takes neither its lists for arrays nor its maps for objects.
_FIELD_TYPES = {TEXT: "string", FLAG: "boolean", COUNT: "integer", NUMBER: "number"}
_FIELD_TYPES |= {TIME: "datetime", DAY: "date", TEXTS: "any", COUNTS: "any"}
_MISSING_NUMBERS = ["", "nan"]  # pandas has NaN for a null among numbers


def publisher_fields(about: Publication) -> dict[str, Any]:
    """The fields that follow from the publisher's settings. One that they left open is None."""
    licence = {"name": about.licence_id} if about.licence_id else {}
    return {
        "title": about.title,
        "id": f"https://doi.org/{about.doi}" if about.doi else None,
        "homepage": about.url or None,
        "licenses": [licence | {"path": about.licence_url}] if about.licence else None,
        "contributors": [{"title": name, "role": "author"} for name in about.creator] or None,
    }


def data_package(release: Release, out: Path) -> dict[str, Any]:
    """The content of datapackage.json, for the tables in `out`."""
    about = release.publication
    optional = publisher_fields(about) | {"replaces": release.replaces}
    return {
        "name": "mcp-rollcall-scans",
        "title": about.title,
        "version": release.version,
        "description": " ".join([*release.warnings, "See METHOD.md.", release.privacy, *about.gaps]),
        **{key: value for key, value in optional.items() if value},
        "resources": [
            {
                "name": table.name,
                "path": table.file,
                "description": f"One row is {unlinked(table.row)}.",
                "format": "parquet",
                "bytes": (out / table.file).stat().st_size,
                "hash": f"sha256:{checksum(out / table.file)}",
                "schema": _schema(release, table),
            }
            for table in PUBLIC_TABLES
        ],
    }


def _schema(release: Release, table: Table) -> dict[str, Any]:
    """A table's fields and keys."""

    def key(of: Table) -> list[str]:
        return [release.name_of(column) for name in of.key for column in of.columns if column.name == name]

    # A key that holds all of another table's refers to that table.
    parents = [TABLES[name] for name in ("scans", "endpoints", "servers", "rules", "feature_catalogue", "clients")]
    references = [
        {"fields": key(parent), "reference": {"resource": parent.name, "fields": key(parent)}}
        for parent in parents
        if parent is not table and set(parent.key) <= set(table.key)
    ]
    schema: dict[str, Any] = {
        "fields": [_field(release, column) for column in table.public_columns],
        "primaryKey": key(table),
    }
    if references:
        schema["foreignKeys"] = references
    return schema


def _field(release: Release, column: Column) -> dict[str, Any]:
    """A column's type and meaning, with a note on how this kind of export narrows it."""
    forms = [column.public, column.anonymous if release.is_anonymous else None]
    if BLANK in forms:  # nothing is left of the public form
        forms = [BLANK]
    notes = [form.note for form in forms if isinstance(form, Narrowed)]
    field: dict[str, Any] = {
        "name": release.name_of(column),
        "type": _FIELD_TYPES[column.kind],
        "duckdbType": column.kind,
        "description": ". ".join([unlinked(column.meaning), *notes]),
    }
    if column.kind in (COUNT, NUMBER):
        field["missingValues"] = _MISSING_NUMBERS
    return field
