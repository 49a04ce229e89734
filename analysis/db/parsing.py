"""Which tables some SQL can read, and which of their scans. In doubt, it needs all that it names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

from analysis.db.macros import SHARED
from scanner.formats.tables import TABLES

Node = dict[str, Any]

# These give the same answer when they are asked ahead of the query.
_STEADY = {"max", "min", "arg_max", "arg_min", "max_by", "min_by", "starts_with", "~~", "+", "-", "to_days", "trunc"}


def _parsed(db: duckdb.DuckDBPyConnection, sql: str) -> Node | None:
    """Only SELECT statements can be."""
    with suppress(RecursionError):
        tree: Node = json.loads(db.execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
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


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def names_in(db: duckdb.DuckDBPyConnection, sql: str) -> set[str]:
    """Its words, but for columns, aliases and values. Given to a table function, those too may name a table."""
    if (tree := _parsed(db, sql)) is None:
        return _words(sql)
    texts = []
    for node in _nodes(tree):
        texts += [value for key, value in node.items() if key.endswith("_name") and isinstance(value, str)]
        if node.get("type") == "TABLE_FUNCTION":
            texts.append(json.dumps(node["function"]).replace("\\n", " ").replace("\\t", " "))
    return _words(" ".join(texts)) & _words(sql)


def scans_read(db: duckdb.DuckDBPyConnection, sql: str) -> dict[str, set[str]]:
    """The ids for each table that is read only under conditions on its scan. `db` has the table `scans`."""
    tree = _parsed(db, sql)
    nodes, names = list(_nodes(tree)), names_in(db, sql)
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
    """None if it takes more than those columns of `scans` to tell."""
    for node in _nodes(condition):
        if node.get("function_name", "max") not in _STEADY or node.get("sample"):
            return None
    tree = _parsed(db, f'SELECT scan_id FROM (SELECT {columns} FROM scans) AS "scans alone" WHERE true')
    assert tree
    tree["statements"][0]["node"]["where_clause"] = condition
    if any(node.get("type") == "BASE_TABLE" and _name(node) != "scans" for node in _nodes(condition)):
        return None
    with suppress(duckdb.Error):
        sql = db.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]
        return {id_ for (id_,) in db.execute(sql).fetchall()}
    return None
