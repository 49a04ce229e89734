"""The figures. Each is one .sql file here: its name is the id, and its first line the question.

Each further line of the header is `-- key: value`, with a key of `_KEYS`. In the question and the query, `$revision`
stands for the revision that the report is about.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from string import Template

from analysis.db.macros import names_behind
from analysis.db.parsing import columns_in
from analysis.privacy.policy import has_private_rows, private_columns
from checks.errors import RollcallError

# key: the values that it takes
_KEYS = {
    "note": r".+",  # a remark for readers, printed above the published SQL
    "scans": r"all",  # it reads every scan; without this key, only the newest
    "counts": r"opt-outs|the whole source",  # it counts opt-outs, which an export lacks, or rows that a subset lacks
    "rows": r"public",  # it sees only what is public, whoever the audience is
    "reveals": r"\w+(, \w+)*",  # private columns whose totals betray nobody
    "guarded": r".+",  # the query for the guarded audience, which may read this one as `figure`
    "revision": r"\d{4}-\d\d-\d\d",  # the only one that it can be about
}


@dataclass(frozen=True)
class Figure:
    id: str
    title: str
    header: dict[str, list[str]]
    sql: str

    def first_line(self, revision: str) -> str:
        return Template(self.title).safe_substitute(revision=revision)

    def question(self, revision: str) -> str:
        return self.first_line(revision).partition("?")[0] + "?"

    def query(self, revision: str, *, guarded: bool = False) -> str:
        sql = self.sql
        if guarded and "guarded" in self.header:
            sql = f"WITH figure AS (\n{sql}\n)\n" + "\n".join(self.header["guarded"])
        return Template(sql).safe_substitute(revision=revision)

    @property
    def spans_scans(self) -> bool:
        return "scans" in self.header

    @property
    def revealed(self) -> tuple[str, ...]:
        return tuple(name for line in self.header.get("reveals", ()) for name in line.split(", "))

    @cached_property
    def _names(self) -> set[str]:
        """The tables and macros that it reads, also through a macro."""
        return names_behind(self.sql)

    @cached_property
    def private_columns(self) -> set[str]:
        return columns_in(self.sql) & private_columns(self._names)

    @property
    def reads_private(self) -> bool:
        return "rows" not in self.header and bool(has_private_rows(self._names) or self.private_columns)

    @property
    def counts_opt_outs(self) -> bool:
        return "opt-outs" in self.header.get("counts", ())

    @property
    def is_carried(self) -> bool:
        """Whether an export lacks rows that it needs, and so carries its result."""
        return self.reads_private or self.counts_opt_outs


def parse_figure(id_: str, text: str) -> Figure:
    if not (parts := re.fullmatch(r"-- (.+\?.*)\n((?:--.*\n)*)((?s:.+))", text)):
        raise RollcallError(f"the figure {id_}.sql must begin with its question, as a comment")
    header: dict[str, list[str]] = {}
    for line in parts[2].splitlines():
        key, _, value = line.removeprefix("-- ").partition(": ")
        if key not in _KEYS or not re.fullmatch(_KEYS[key], value):
            raise RollcallError(
                f"the header of {id_}.sql has the unknown line {line!r}; the keys are {', '.join(_KEYS)}"
            )
        header.setdefault(key, []).append(value)
    return Figure(id_, parts[1], header, parts[3].strip().removesuffix(";"))


_FILES = {file.name.removesuffix(".sql"): file for file in files(__name__).iterdir() if file.name.endswith(".sql")}
FIGURES = {id_: parse_figure(id_, _FILES[id_].read_text("utf-8")) for id_ in sorted(_FILES)}
