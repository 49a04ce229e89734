"""Every table, in the order of the docs."""

from scanner.formats.table import Table
from scanner.formats.tables import clients, endpoints, features, history, lists, registry, scans, verdicts

_MODULES = (scans, endpoints, verdicts, clients, features, lists, registry, history)

TABLES = {table.name: table for module in _MODULES for table in vars(module).values() if isinstance(table, Table)}
STORED_TABLES = [table for table in TABLES.values() if table.is_stored]
