"""What history reads from each scan."""

import json
from collections.abc import Collection
from typing import Any

import duckdb
from msgspec import Struct

from analysis.stored import Files, connect, damaged
from scanner.formats.scans import Scan
from scanner.formats.tables import TABLES

Row = tuple[Any, ...]


class Seen(Struct, gc=False):
    endpoint_id: str
    url: str | None
    host: str
    access: str
    readiness: str | None
    protocol_version: str | None
    sdk_family: str | None
    server_version: str | None
    tool_count: int | None
    lists_truncated: bool | None
    catalogue_hash: str | None


class Claim(Struct, gc=False):
    """An entry lists an endpoint."""

    endpoint_id: str | None
    name: str | None
    version: str | None
    declared_transport: str | None
    published_at: str | None


class Reader:
    def __init__(self, files: Files) -> None:
        self.files, self._db = files, connect().execute("SET threads = 1")  # one scan is too small to share out

    def has(self, scan: Scan, table: str) -> bool:
        return TABLES[table].file in scan.checksums

    def rows(self, scan: Scan, table: str, columns: str, **among: Collection[str]) -> list[Row]:
        tests = (f"{column} IN (SELECT unnest(from_json(?, '[\"VARCHAR\"]')))" for column in among)
        conditions = " AND ".join(["true", *tests])
        sql = f"SELECT {columns} FROM ({self.files.select(TABLES[table], [scan])}) WHERE {conditions}"
        try:
            return self._db.execute(sql, [json.dumps(list(values)) for values in among.values()]).fetchall()
        except duckdb.Error as error:
            raise damaged(error) from error

    def endpoints(self, scan: Scan) -> dict[str, Row]:
        """As the fields of `Seen`."""
        return {row[0]: row for row in self.rows(scan, "endpoints", ", ".join(Seen.__struct_fields__))}

    def claims(self, scan: Scan) -> list[Row]:
        """As the fields of `Claim`."""
        return self.rows(scan, "listings", ", ".join(Claim.__struct_fields__) + "::TIMESTAMP::VARCHAR")
