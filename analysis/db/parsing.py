"""Find what some SQL reads, with DuckDB's own parser. In doubt, it counts as reading all that it names."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, NamedTuple

import duckdb

from analysis.db.files import connect

Node = dict[str, Any]

PINNED_SCANS = "pinned_scans"  # the list of scans with which the SQL of a view begins
_CATALOGUES = ("information_schema", "pg_", "duckdb_", "sqlite_", "pragma")
_MATCHES = "COMPARE_EQUAL COMPARE_IN ~~ ~~* contains starts_with ends_with regexp_matches regexp_full_match".split()
_MISMATCHES = "COMPARE_NOTEQUAL COMPARE_NOT_IN !~~ !~~*".split()
_parser = cache(connect)


def syntax_tree(sql: str) -> Node | None:
    """The syntax tree of a SELECT, or None for any other statement."""
    with suppress(RecursionError):
        tree: Node = json.loads(_parser().cursor().execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
        return None if tree["error"] else tree
    return None


def nodes_in(tree: object) -> Iterator[Node]:
    """Every object in a tree of JSON values."""
    waiting = [tree]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict):
            yield each
            waiting += each.values()
        elif isinstance(each, list):
            waiting += each


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


@lru_cache(maxsize=256)
def names_in(sql: str, *, qualified: bool = True) -> frozenset[str]:
    """The words that may name a table or a macro. Without `qualified`, those like `main.tools` do not count."""
    if (tree := syntax_tree(sql)) is None:
        return frozenset(words_in(sql))
    texts = []
    for node in nodes_in(tree):
        if qualified or not node.get("schema_name"):
            texts += [value for key, value in node.items() if key.endswith("_name") and isinstance(value, str)]
        if node.get("type") == "TABLE_FUNCTION":  # whose arguments may name a table
            texts.append(json.dumps(node["function"]).replace("\\n", " ").replace("\\t", " "))
    return frozenset(words_in(" ".join(texts)) & words_in(sql))


def columns_in(sql: str) -> set[str]:
    return {node["column_names"][-1].lower() for node in nodes_in(syntax_tree(sql)) if "column_names" in node}


def lists_tables(sql: str) -> bool:
    """Whether it asks the database which tables there are."""
    return {"show", "tables"} <= words_in(sql) or any(name.startswith(_CATALOGUES) for name in names_in(sql))


def reads_no_rows(sql: str) -> bool:
    """Whether it only describes tables, or lists them."""
    sources = [each["node"].get("from_table", {}) for each in (syntax_tree(sql) or {}).get("statements", ())]
    return bool(sources) and all(each.get("show_type", "SUMMARY") != "SUMMARY" for each in sources)


def pinned_scans(sql: str) -> list[str]:
    """The ids of the scans that the SQL of a view is about. Other SQL has none."""
    pins = [node for node in nodes_in(syntax_tree(sql)) if node.get("key") == PINNED_SCANS]
    return [node["literal"]["text"] for node in nodes_in(pins) if node.get("class") == "CONSTANT"]


def tables_read(db: duckdb.DuckDBPyConnection, sql: str) -> dict[str, set[str]] | None:
    """The columns of each table that its optimised plan reads, or None if `db` cannot plan it. Nothing is run."""
    with suppress(RecursionError, duckdb.Error):
        plan = json.loads(db.execute("SELECT json_serialize_plan(?, optimize := true)", [sql]).fetchall()[0][0])
        if plan["error"]:
            return None
        read: dict[str, set[str]] = {}
        for node in nodes_in(plan):
            if node.get("type") == "LOGICAL_GET" and (table := node.get("function_data", {}).get("table")):
                places = {column["index"] for column in node["column_indexes"]}
                read.setdefault(table, set()).update(name for at, name in enumerate(node["names"]) if at in places)
        return read
    return None


class Comparison(NamedTuple):
    """A comparison of a column to a text."""

    column: str
    text: str
    is_negated: bool


def comparisons_in(sql: str) -> Iterator[Comparison]:
    """Each comparison of a column to a text, as in `host <> 'a'`, `host IN ('a')` or `host LIKE 'a%'`."""
    for node in nodes_in(syntax_tree(sql)):
        operator = node.get("function_name") or node.get("type")
        if operator not in _MATCHES and operator not in _MISMATCHES:
            continue
        parts = list(nodes_in(node))
        columns = [part["column_names"][-1].lower() for part in parts if "column_names" in part]
        if len(columns) == 1 and not any(part.get("class") in ("SUBQUERY", "CASE") for part in parts):
            texts = (part["text"] for part in parts if part.get("kind") == "STRING")
            yield from (Comparison(columns[0], text, operator in _MISMATCHES) for text in texts)
