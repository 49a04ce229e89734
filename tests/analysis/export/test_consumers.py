"""An export opens in the tools that its card names."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import mcp_rollcall
from analysis.privacy.policy import PUBLIC_TABLES
from scanner.formats.scans import find_scans
from tests.support.exports import ANONYMOUS_KEY, exported
from tests.support.files import ROOT, blocks, read_json

pytestmark = pytest.mark.slow

KEYS = {"named": None, "anonymous": ANONYMOUS_KEY}
LOAD_EVERY_CONFIG = """
import datasets, json, sys
rows = {}
for folder in sys.argv[1:]:
    configs = datasets.get_dataset_config_names(folder)
    rows[folder] = {name: len(datasets.load_dataset(folder, name, split="train").to_list()) for name in configs}
print(json.dumps(rows))
"""


@pytest.fixture(scope="module")
def exports(demo, tmp_path_factory):
    """Two scans give every table rows, and Frictionless reads slowly."""
    folder = tmp_path_factory.mktemp("consumers")
    for kind, key in KEYS.items():
        exported(find_scans([demo[0] / "scans"])[:2], folder / kind, key=key)
    exported(find_scans([ROOT / "tests/fixtures/format-1"]), folder / "sparse")
    return folder


def row_counts(folder):
    return {table.name: pl.read_parquet(folder / table.file).height for table in PUBLIC_TABLES}


@pytest.mark.parametrize("kind", [*KEYS, "sparse"])
@pytest.mark.needs_extra_software
def test_frictionless_validates_every_row_by_the_command_on_the_card(exports, kind):
    (command,) = re.findall(r"^    (frictionless .*)", (exports / kind / "README.md").read_text(), re.M)
    program, *arguments = shlex.split(command)
    program = Path(sys.executable).with_name(program)
    done = subprocess.run([program, *arguments, "--json"], cwd=exports / kind, capture_output=True, text=True)
    report = json.loads(done.stdout)
    assert report["valid"], [error["message"] for task in [report, *report["tasks"]] for error in task["errors"][:2]]
    assert {task["name"]: task["stats"].get("rows", 0) for task in report["tasks"]} == row_counts(exports / kind)


@pytest.mark.needs_extra_software
def test_datasets_loads_every_config_of_the_card(exports, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    folders = [exports / kind for kind in (*KEYS, "sparse")]
    done = subprocess.run([sys.executable, "-c", LOAD_EVERY_CONFIG, *folders], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = {str(folder): {name: n for name, n in row_counts(folder).items() if n} for folder in folders}
    assert json.loads(done.stdout) == expected
    assert [len(tables) == len(PUBLIC_TABLES) for tables in expected.values()] == [True, True, False]


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.needs_extra_software
def test_pandas_polars_and_plain_duckdb_read_every_table(exports, kind):
    import pandas as pd

    for resource in read_json(exports / kind / "datapackage.json")["resources"]:
        file = exports / kind / resource["path"]
        fields = resource["schema"]["fields"]
        relation = duckdb.connect().read_parquet(str(file))
        assert relation.types == [duckdb.sqltype(field["duckdbType"]) for field in fields]
        assert pd.read_parquet(file).shape == pl.read_parquet(file).shape == (len(relation.fetchall()), len(fields))


@pytest.mark.parametrize("kind", KEYS)
def test_descriptions_point_only_to_what_is_shipped(exports, kind):
    shipped = {path.name for path in (exports / kind).iterdir()}
    for name in ("README.md", "METHOD.md", "datapackage.json", "setup.sql"):
        text = (exports / kind / name).read_text()
        assert set(re.findall(r"[\w/-]+\.md\b", text)) <= shipped
        assert not re.findall(r"\. Null[.\"]|\]\((?!https)|raw/", text)


@pytest.mark.filterwarnings("ignore::mcp_rollcall.WithheldWarning")
def test_every_documented_query_gives_rows_on_an_anonymous_export_unless_it_is_marked_private(demo, tmp_path):
    exported(find_scans([demo[0] / "scans"]), tmp_path, key=KEYS["anonymous"])
    scans = mcp_rollcall.open_scan(tmp_path)
    queries = blocks("docs/research/queries.md", "sql")
    private = [query for query in queries if query.startswith("-- Private")]
    assert [query for query in queries if scans.query(query).is_empty()] == private
    for query in private:
        with pytest.warns(mcp_rollcall.WithheldWarning):
            scans.query(query)
