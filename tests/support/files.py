"""The checkout's own files, and ways to read and damage what a command wrote."""

import gzip
import json
import re
from pathlib import Path

import polars as pl

ROOT = Path(__file__).parents[2]


def everything_in(folder):
    """The text of each file below a folder, unpacked."""

    def text(path):
        if path.suffix == ".parquet":
            return str(pl.read_parquet(path).to_dicts())
        data = path.read_bytes()
        if path.suffix == ".gz":
            data = gzip.decompress(data)
        return data.decode("latin-1")

    return {path.relative_to(folder).as_posix(): text(path) for path in folder.rglob("*") if path.is_file()}


def files_naming(name, folder):
    """The files below a folder whose text has this lower-case name in it."""
    return {file for file, text in everything_in(folder).items() if name in text.lower()}


def blocks(page, language):
    """The fenced code blocks of one language in a page of the checkout."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def flip(path, place=None):
    """Damage a file by flipping one bit, in the middle unless `place` is given."""
    data = bytearray(path.read_bytes())
    data[len(data) // 2 if place is None else place] ^= 4
    path.write_bytes(data)


def bytes_in(*folders):
    """The content of each file below these folders, except for locks."""
    paths = [path for folder in folders for path in folder.rglob("*")]
    return {path: path.read_bytes() for path in paths if path.is_file() and path.name != ".lock"}


def read_json(path):
    return json.loads(path.read_text())


def edit_manifest(folder, **changes):
    """Set these keys in a scan's scan.json."""
    file = folder / "scan.json"
    file.write_text(json.dumps(read_json(file) | changes))
