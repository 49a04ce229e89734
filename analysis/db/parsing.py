"""What some SQL reads, by DuckDB's own parser. In doubt, it needs all that it names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import duckdb

from analysis.db.files import connect
from analysis.db.macros import SHARED
from scanner.formats.tables import TABLES

Node = dict[str, Any]

PINNED_SCANS = "pinned_scans"  # the list of scans with which the SQL of a view begins
_CATALOGUES = ("information_schema", "pg_", "duckdb_", "sqlite_", "pragma")
# These give the same answer when they are asked ahead of the query.
_STEADY = {"max", "min", "arg_max", "arg_min", "max_by", "min_by", "starts_with", "~~", "+", "-", "to_days", "trunc"}
_MATCHES = "COMPARE_EQUAL COMPARE_IN ~~ ~~* contains starts_with ends_with regexp_matches regexp_full_match".split()
_MISMATCHES = "COMPARE_NOTEQUAL COMPARE_NOT_IN !~~ !~~*".split()
_parser = cache(connect)


def _parsed(sql: str) -> Node | None:
    """The syntax tree of a SELECT, or None for any other statement."""
    with suppress(RecursionError):
        tree: Node = json.loads(_parser().cursor().execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
        return None if tree["error"] else tree
    return None


def _nodes(tree: object) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        if isinstance(each := waiting.pop(), dict):
            yield each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


@lru_cache(maxsize=256)
def names_in(sql: str, *, qualified: bool = True) -> frozenset[str]:
    """The words that may name a table or a macro. Without `qualified`, those like `main.tools` do not count."""
    if (tree := _parsed(sql)) is None:
        return frozenset(words_in(sql))
    texts = []
    for node in _nodes(tree):
        if qualified or not node.get("schema_name"):
            texts += [value for key, value in node.items() if key.endswith("_name") and isinstance(value, str)]
        if node.get("type") == "TABLE_FUNCTION":  # whose arguments may name a table
            texts.append(json.dumps(node["function"]).replace("\\n", " ").replace("\\t", " "))
    return frozenset(words_in(" ".join(texts)) & words_in(sql))


def columns_in(sql: str) -> set[str]:
    return {node["column_names"][-1].lower() for node in _nodes(_parsed(sql)) if "column_names" in node}


def lists_tables(sql: str) -> bool:
    """Whether it asks the database which tables there are."""
    return {"show", "tables"} <= words_in(sql) or any(name.startswith(_CATALOGUES) for name in names_in(sql))


def reads_no_rows(sql: str) -> bool:
    """Whether it only describes tables, or lists them."""
    sources = [each["node"].get("from_table", {}) for each in (_parsed(sql) or {}).get("statements", ())]
    return bool(sources) and all(each.get("show_type", "SUMMARY") != "SUMMARY" for each in sources)


def pinned_scans(sql: str) -> list[str]:
    """The ids of the scans that the SQL of a view is about. Other SQL has none."""
    pins = [node for node in _nodes(_parsed(sql)) if node.get("key") == PINNED_SCANS]
    return [node["literal"]["text"] for node in _nodes(pins) if node.get("class") == "CONSTANT"]


def scans_read(db: duckdb.DuckDBPyConnection, sql: str) -> dict[str, set[str]]:
    """For each table that is read only under conditions on its scan, the ids of those scans. `db` has `scans`."""
    nodes, names = list(_nodes(_parsed(sql))), names_in(sql)
    own = {each["key"].lower() for node in nodes for each in node.get("cte_map", {}).get("map", ())}
    reads_more = any(name in names and not each.is_scalar for name, each in SHARED.items())
    if reads_more or own & TABLES.keys() or any(node.get("type") == "TABLE_FUNCTION" for node in nodes):
        return {}
    limits: dict[int, set[str]] = {}
    for select in (node for node in nodes if node.get("type") == "SELECT_NODE" and not node["sample"]):
        tables = list(_joined_by_scan(select["from_table"]))
        columns = "*" if "scans" in map(_name, tables) else "scan_id"
        found = [_scans_where(db, each, columns) for each in _conditions(select["where_clause"])] if tables else []
        if known := [ids for ids in found if ids is not None]:
            limits |= dict.fromkeys(map(id, tables), set.intersection(*known))
    uses = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    whole = {"scans", *(_name(node) for node in uses if id(node) not in limits)}
    return {
        name: {scan for node in uses if _name(node) == name for scan in limits[id(node)]}
        for name in set(map(_name, uses)) - whole
    }


def _name(table: Node) -> str:
    return str(table.get("table_name", "")).lower()


def _joined_by_scan(source: Node) -> Iterator[Node]:
    """The tables whose rows count only if their own `scan_id` meets the conditions."""
    if source["sample"]:
        return
    if source["type"] == "BASE_TABLE" and not source["column_name_alias"]:
        if _name(source) in TABLES and "scan_id" in TABLES[_name(source)].key:
            yield source
    elif source["type"] == "JOIN" and source["ref_type"] == "REGULAR" and "scan_id" in source["using_columns"]:
        if source["join_type"] in ("INNER", "LEFT"):
            yield from _joined_by_scan(source["left"])
        if source["join_type"] == "INNER":
            yield from _joined_by_scan(source["right"])


def _conditions(where: Node | None) -> list[Node]:
    if where and where["type"] == "CONJUNCTION_AND":
        return [each for child in where["children"] for each in _conditions(child)]
    return [where] if where else []


def _scans_where(db: duckdb.DuckDBPyConnection, condition: Node, columns: str) -> set[str] | None:
    """The ids of the scans that meet a condition, or None if those columns of `scans` cannot tell."""
    for node in _nodes(condition):
        if node.get("function_name", "max") not in _STEADY or node.get("sample"):
            return None
    tree = _parsed(f'SELECT scan_id FROM (SELECT {columns} FROM scans) AS "scans alone" WHERE true')
    assert tree
    tree["statements"][0]["node"]["where_clause"] = condition
    if any(node.get("type") == "BASE_TABLE" and _name(node) != "scans" for node in _nodes(condition)):
        return None
    with suppress(duckdb.Error):
        sql = db.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]
        return {id_ for (id_,) in db.execute(sql).fetchall()}
    return None


def tables_read(db: duckdb.DuckDBPyConnection, sql: str) -> dict[str, set[str]] | None:
    """The columns of each table that its optimised plan reads, or None if `db` cannot plan it. Nothing is run."""
    with suppress(RecursionError, duckdb.Error):
        plan = json.loads(db.execute("SELECT json_serialize_plan(?, optimize := true)", [sql]).fetchall()[0][0])
        if plan["error"]:
            return None
        read: dict[str, set[str]] = {}
        for node in _nodes(plan):
            if node.get("type") == "LOGICAL_GET" and (table := node.get("function_data", {}).get("table")):
                places = {column["index"] for column in node["column_indexes"]}
                read.setdefault(table, set()).update(name for at, name in enumerate(node["names"]) if at in places)
        return read
    return None


class Comparison(NamedTuple):
    column: str
    text: str
    is_negated: bool


def comparisons_in(sql: str) -> Iterator[Comparison]:
    """Each comparison of a column to a text, as in `host <> 'a'`, `host IN ('a')` or `host LIKE 'a%'`."""
    for node in _nodes(_parsed(sql)):
        operator = node.get("function_name") or node.get("type")
        if operator not in _MATCHES and operator not in _MISMATCHES:
            continue
        parts = list(_nodes(node))
        columns = [part["column_names"][-1].lower() for part in parts if "column_names" in part]
        if len(columns) == 1 and not any(part.get("class") in ("SUBQUERY", "CASE") for part in parts):
            texts = (part["text"] for part in parts if part.get("kind") == "STRING")
            yield from (Comparison(columns[0], text, operator in _MISMATCHES) for text in texts)
