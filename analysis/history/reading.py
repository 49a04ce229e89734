"""What history reads from each scan."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import duckdb
from msgspec import Struct

from analysis.db.files import Files, connect, damage_error
from scanner.formats.scans import Scan
from scanner.formats.tables import TABLES

PackedListing = tuple[str | None, str | None, str]  # its endpoint, its entry, and its `Claim` as JSON


class EndpointRow(Struct, gc=False):
    """The columns of `endpoints` that history follows."""

    endpoint_id: str
    url: str | None
    host: str
    access: str
    access_reason: str
    readiness: str | None
    protocol_version: str | None
    sdk_family: str | None
    server_version: str | None
    tool_count: int | None
    lists_truncated: bool | None
    catalogue_hash: str | None
    instructions: str | None
    prompts: str | None


# A hash, `none` if the server was seen to have none, or null if the scan cannot tell.
_DERIVED_COLUMNS = {
    "instructions": "if(instructions_bytes = 0, 'none', instructions_hash)",
    "prompts": """CASE WHEN prompt_count = 0 AND prompts_hash IS NOT NULL THEN 'none'
        WHEN prompt_count IS NULL AND instructions_bytes IS NOT NULL AND NOT list_contains(capabilities, 'prompts')
        THEN 'none' ELSE prompts_hash END""",
}


class Claim(Struct, gc=False):
    """A registry entry's listing of an endpoint. Several entries may claim the same one."""

    endpoint_id: str | None
    name: str | None
    version: str | None
    declared_transport: str | None
    published_at: str | None


class Reader:
    """Reads the tables of one scan at a time, on a connection of its own."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self._db = connect().execute("SET threads = 1")  # one scan is too small to share out

    def has(self, scan: Scan, table: str) -> bool:
        return TABLES[table].file in scan.checksums

    def rows(self, scan: Scan, table: str, columns: str, **among: Collection[str]) -> list[tuple[Any, ...]]:
        """Some columns of a scan's table. Each keyword names a column, and the values that it may have."""
        tests = (f"{column} IN (SELECT unnest(from_json(?, '[\"VARCHAR\"]')))" for column in among)
        conditions = " AND ".join(["true", *tests])
        sql = f"SELECT {columns} FROM ({self.files.select(TABLES[table], [scan])}) WHERE {conditions}"
        return self._fetch(sql, [json.dumps(list(values)) for values in among.values()])

    def _fetch(self, sql: str, parameters: Sequence[str] = ()) -> list[tuple[Any, ...]]:
        try:
            return self._db.execute(sql, parameters).fetchall()
        except duckdb.Error as error:
            raise damage_error(error) from error

    def endpoints(self, scan: Scan) -> dict[str, str]:
        """Each `EndpointRow` as JSON. Most are only compared with the last scan's, and one text is quick to compare."""
        fields = [_DERIVED_COLUMNS.get(field, field) for field in EndpointRow.__struct_fields__]
        return dict(self.rows(scan, "endpoints", f"endpoint_id, {_packed(fields)}"))

    def client_versions(self, scan: Scan) -> dict[str, str]:
        return dict(self.rows(scan, "clients", "client, version"))

    def client_outcomes(self, scan: Scan) -> dict[str, str]:
        """Each endpoint's known outcomes as one text, which `known_outcomes` reads."""
        rows = self.files.select(TABLES["compatibility"], [scan])
        outcomes = "string_agg(client || '=' || outcome, ' ')"
        return dict(
            self._fetch(f"SELECT endpoint_id, {outcomes} FROM ({rows}) WHERE outcome <> 'unknown' GROUP BY ALL")
        )

    def listings(self, scan: Scan) -> list[PackedListing]:
        fields = [*Claim.__struct_fields__[:-1], "published_at::TIMESTAMP::VARCHAR"]
        return self.rows(scan, "listings", f"endpoint_id, name, {_packed(fields)}")


@lru_cache(maxsize=1024)  # most servers have one of a few texts
def known_outcomes(text: str) -> Mapping[str, str]:
    """The outcome for each client, from a text of `Reader.client_outcomes`."""
    return dict(pair.split("=", 1) for pair in text.split())


def _packed(columns: Sequence[str]) -> str:
    return f"json_array({', '.join(columns)})::VARCHAR"
