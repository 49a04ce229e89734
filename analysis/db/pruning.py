"""Find the scans that a query's conditions rule out, so that their files are neither checked nor opened."""

import json
from collections.abc import Iterator
from contextlib import suppress

import duckdb

from analysis.db.macros import SHARED_QUERIES
from analysis.db.parsing import Node, names_in, nodes_in, syntax_tree
from scanner.formats.tables import TABLES

# These functions give the same answer when they are asked ahead of the query.
_DETERMINISTIC = "max min arg_max arg_min max_by min_by starts_with ~~ + - to_days trunc".split()


def scans_read(db: duckdb.DuckDBPyConnection, sql: str) -> dict[str, set[str]]:
    """For each table that is read only under conditions on its scan, the ids of those scans. `db` has `scans`."""
    nodes = list(nodes_in(syntax_tree(sql)))
    if _may_read_tables_unseen(sql, nodes):
        return {}
    limits: dict[int, set[str]] = {}  # by the identity of a table's node
    for node in nodes:
        if node.get("type") == "SELECT_NODE" and not node["sample"]:
            limits |= _limits_in(db, node)

    uses = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    read_whole = {"scans", *(_name(node) for node in uses if id(node) not in limits)}
    found: dict[str, set[str]] = {}
    for node in uses:
        if _name(node) not in read_whole:
            found.setdefault(_name(node), set()).update(limits[id(node)])
    return found


def _may_read_tables_unseen(sql: str, nodes: list[Node]) -> bool:
    """Whether a shared view, a table function or a name that the query redefines could hide what it reads."""
    names = names_in(sql)
    defined = {each["key"].lower() for node in nodes for each in node.get("cte_map", {}).get("map", ())}
    return (
        any(name in names and not shared.is_scalar for name, shared in SHARED_QUERIES.items())
        or any(node.get("type") == "TABLE_FUNCTION" for node in nodes)
        or not defined.isdisjoint(TABLES)
    )


def _limits_in(db: duckdb.DuckDBPyConnection, select: Node) -> dict[int, set[str]]:
    """The scans to which one SELECT's conditions limit its tables, by the identity of each table's node."""
    tables = list(_joined_by_scan(select["from_table"]))
    if not tables:
        return {}
    columns = "*" if "scans" in map(_name, tables) else "scan_id"
    found = [_scans_where(db, condition, columns) for condition in _conditions(select["where_clause"])]
    known = [ids for ids in found if ids is not None]
    if not known:
        return {}
    return dict.fromkeys(map(id, tables), set.intersection(*known))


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
    """The conditions that a WHERE clause joins with AND."""
    if where is None:
        return []
    if where["type"] == "CONJUNCTION_AND":
        return [each for child in where["children"] for each in _conditions(child)]
    return [where]


def _scans_where(db: duckdb.DuckDBPyConnection, condition: Node, columns: str) -> set[str] | None:
    """The ids of the scans that meet a condition, or None if those columns of `scans` cannot tell."""
    for node in nodes_in(condition):
        if node.get("sample") or ("function_name" in node and node["function_name"] not in _DETERMINISTIC):
            return None
        if node.get("type") == "BASE_TABLE" and _name(node) != "scans":
            return None
    tree = syntax_tree(f'SELECT scan_id FROM (SELECT {columns} FROM scans) AS "scans alone" WHERE true')
    assert tree
    tree["statements"][0]["node"]["where_clause"] = condition
    with suppress(duckdb.Error):
        sql = db.execute("SELECT json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]
        return {id_ for (id_,) in db.execute(sql).fetchall()}
    return None
