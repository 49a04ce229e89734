"""The macros and views that the figures build on, read from the .sql files here. Every query can use them.

Each statement follows those that it uses, and the comment above it is its documentation. `-- summary: N` says that a
view's rows for a scan depend only on that scan and the N before it, so that they can be cached.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from analysis.db.parsing import names_in
from checks.clients.sdks import SDKS
from checks.observation.features import OFFICIAL_EXTENSIONS
from checks.traits import SDK_PRODUCTS

_ENTRY = re.compile(r"((?:--.*\n)+?)(?:-- summary: (\d)\n)?(CREATE (?:MACRO|VIEW) main\.(.+?) AS\s((?s:.+)))")
_VALUES = {
    "official_extensions": OFFICIAL_EXTENSIONS,
    "sdk_products": SDK_PRODUCTS,
    "modern_clients": [sdk.id for sdk in SDKS if sdk.discovery],
}


@dataclass(frozen=True)
class SharedQuery:
    """One macro or view."""

    heading: str  # with parameters for a macro, and without for a view
    meaning: str
    statement: str
    body: str
    looks_back: int | None  # None unless it is a summary

    @property
    def name(self) -> str:
        return self.heading.partition("(")[0]

    @property
    def is_view(self) -> bool:
        return "(" not in self.heading

    @property
    def is_scalar(self) -> bool:
        return not self.is_view and not self.body.startswith("TABLE ")

    @property
    def query(self) -> str:
        return f"SELECT {self.body}" if self.is_scalar else self.body.removeprefix("TABLE ")


def _read() -> Iterator[SharedQuery]:
    for file in sorted((file for file in files(__name__).iterdir() if file.name.endswith(".sql")), key=str):
        text = Template(file.read_text("utf-8")).substitute(_VALUES)
        for entry in filter(str.strip, text.split(";\n\n")):
            if not (match := _ENTRY.fullmatch(entry.strip().removesuffix(";"))):
                raise ValueError(f"{file.name} has a statement that is no commented macro or view: {entry[:80]}")
            comment, looks_back, statement, heading, body = match.groups()
            meaning = " ".join(line.removeprefix("-- ") for line in comment.splitlines())
            yield SharedQuery(heading, meaning, statement, body, int(looks_back) if looks_back else None)


SHARED_QUERIES = {each.name: each for each in _read()}
SUMMARIES = [name for name, each in SHARED_QUERIES.items() if each.looks_back is not None]


def names_behind(sql: str) -> set[str]:
    """The names in some SQL, and in the views and macros that it uses."""
    names = set(names_in(sql))
    for name, shared in reversed(SHARED_QUERIES.items()):  # each comes after those that it uses
        if name in names:
            names |= names_in(shared.query)
    return names
