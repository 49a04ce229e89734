"""A TOML file of settings, as people type one: a scan's at the top, and a publication's in a table of its own."""

import difflib
import tomllib
from collections.abc import Mapping
from datetime import date
from enum import EnumType
from pathlib import Path
from typing import Any

import msgspec

from checks.errors import RollcallError

SETTINGS_FILE = "rollcall.toml"
PUBLICATION = "publication"
_SPELLINGS = {"license": "licence", "creators": "creator"}


def read_table(file: Path, kinds: Mapping[str, Any], table: str | None = None) -> dict[str, Any]:
    """The keys of one table, or those above all tables, each with the type that `kinds` gives it."""
    try:
        saved = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise RollcallError(f"cannot read {file}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise RollcallError(f"{file} is not UTF-8 text; save it as that") from error
    except tomllib.TOMLDecodeError as error:
        raise RollcallError(f"{file} is not valid TOML: {error}") from error
    tables = {key.lower(): saved.pop(key) for key in [*saved] if isinstance(saved[key], dict)}
    if unknown := tables.keys() - {PUBLICATION}:
        raise RollcallError(f"{file} has the table [{min(unknown)}]; only [{PUBLICATION}] is known")
    values: dict[str, Any] = {}
    section = tables.get(table, {}) if table else saved
    for key, value in section.items():
        name = key.lower().strip("-").replace("-", "_")
        name = _SPELLINGS.get(name, name)
        if name not in kinds:
            advice = f"a scan's settings go above [{PUBLICATION}], and a release's below it"
            if close := difflib.get_close_matches(name, kinds, n=1, cutoff=0.75):
                advice = f"did you mean {close[0]}?"
            raise RollcallError(f"{file} has no setting {key!r} there; {advice}")
        if name in values:
            raise RollcallError(f"{file} sets {name} twice")
        values[name] = convert_value(value, kinds[name], file.parent, f"{file}: {key}")
    return values


def convert_value(value: Any, kind: Any, base: Path, place: str) -> Any:
    """Convert a value to its setting's type. A path is relative to `base`, and one item stands for a list of one."""
    if isinstance(value, str) and getattr(kind, "__origin__", None) is tuple:
        value = [value]
    if isinstance(value, date) and kind is str:  # a revision or a version, typed without quotes
        value = value.isoformat()
    if isinstance(value, str) and isinstance(kind, EnumType):
        value = value.lower()
    try:
        return msgspec.convert(value, kind, strict=False, dec_hook=lambda _, text: base / Path(text).expanduser())
    except msgspec.ValidationError as error:
        raise RollcallError(f"{place} has a value that does not fit: {error}") from error
