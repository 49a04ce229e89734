"""The publication's details, for `export` and `run`."""

from pathlib import Path
from typing import Any, get_type_hints

from analysis.publication import Publication
from scanner.settings.file import PUBLICATION, read_table


def read_publication(file: Path | None, **given: Any) -> Publication:
    """The [publication] table of a settings file, overridden by the flags that were given."""
    saved = read_table(file, get_type_hints(Publication), PUBLICATION) if file else {}
    return Publication(**saved | {name: value for name, value in given.items() if value})
