"""Every released format version still opens, whole; and damage is noticed, but a kill never looks like it."""

import contextlib
import json
import random
import shutil
from pathlib import Path

import jsonschema
import polars as pl
import pytest

import mcp_rollcall
from checks.errors import RollcallError
from scanner.formats import records
from scanner.formats.folder import ScanFolder
from scanner.formats.scans import damage_in, scans_in
from scanner.formats.tables import STORED_TABLES, TABLES
from scanner.formats.version import FORMAT_VERSION
from scanner.formats.visits import from_record, to_record
from scanner.grading.parquet import TYPES
from scanner.grading.regrade import regrade
from tests.support.command import cli, one_line_error
from tests.support.files import ROOT, bytes_in, flip, read_json
from tests.support.scanning import VERDICTS, Scanned


def copy_of_format(version, tmp_path):
    return shutil.copytree(ROOT / f"tests/fixtures/format-{version}", tmp_path / "scan")


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def any_format(request, tmp_path):
    return copy_of_format(request.param, tmp_path)


@pytest.fixture
def folder(tmp_path):
    return copy_of_format(FORMAT_VERSION, tmp_path)


def test_it_opens_with_every_table_and_column_of_today(any_format):
    scans = mcp_rollcall.open_scan(any_format)
    counts = scans.query("SELECT access, count(*) FROM endpoints GROUP BY ALL")
    assert dict(counts.rows()) == {"open": 4, "auth_required": 1, "not_mcp": 1}
    short_type = "replace(column_type, 'TIMESTAMP WITH TIME ZONE', 'TIMESTAMPTZ')"
    for table in TABLES.values():
        described = scans.query(f"SELECT column_name, {short_type} FROM (DESCRIBE {table.name})")
        assert described.rows() == [(column.name, column.kind) for column in table.columns]
    for file in any_format.glob("*.parquet"):
        today = {column.name: TYPES[column.kind] for column in TABLES[file.stem].columns}
        assert pl.read_parquet_schema(file).items() <= today.items()


def test_regrade_gives_the_same_verdicts_restores_tables_and_keeps_the_old_ones(any_format):
    before = Scanned(any_format)
    raw = bytes_in(any_format / "raw")
    endpoints = before.table("endpoints")
    findings = before.table("findings")["endpoint_id", "rule", "level", "outcome"]
    endpoints.with_columns(readiness=pl.lit("ready")).write_parquet(any_format / "endpoints.parquet")
    (any_format / "tools.parquet").unlink()
    assert "4 endpoints changed" in cli("regrade", any_format).stdout
    after = Scanned(any_format)
    assert after.table("endpoints")[VERDICTS].equals(endpoints[VERDICTS])
    assert findings.join(after.table("findings"), on=findings.columns, how="anti").is_empty()
    assert after.table("readiness")["readiness"].to_list() == endpoints["readiness"].to_list()
    assert (after.table("tools").height, after.table("entries").filter(status="active").height) == (16, 7)
    (kept,) = (any_format / "previous").iterdir()
    assert set(pl.read_parquet(kept / "endpoints.parquet")["readiness"]) == {"ready"}
    assert bytes_in(any_format / "raw") == raw
    files = {path.relative_to(any_format).as_posix() for path in raw} | {table.file for table in STORED_TABLES}
    assert (after.manifest["format_version"], after.manifest["checksums"].keys()) == (FORMAT_VERSION, files)


def test_a_later_format_is_refused_by_name(folder):
    (folder / "scan.json").write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    for opening in (mcp_rollcall.open_scan, regrade):
        with pytest.raises(RollcallError, match=f"format version {FORMAT_VERSION + 1}, .*; upgrade"):
            opening(folder)


def test_raw_lines_follow_their_schema_also_when_migrated(any_format):
    schema = jsonschema.Draft202012Validator(read_json(ROOT / "scanner/formats/raw.schema.json"))
    visits = [to_record(from_record(line)) for line in records.read_records(any_format / "raw/visits")]
    listings = list(records.unpack((any_format / "raw/listings.jsonl.gz").read_bytes()))
    assert (len(visits), len(listings)) == (6, 7)
    for line in visits + listings:
        schema.validate(line)


def rewrite(folder, change):
    for segment in records.segments(folder):
        segment.write_bytes(b"".join(map(records.pack, change(list(records.unpack(segment.read_bytes()))))))


def test_a_probe_that_an_older_scan_never_sent_is_not_probed(tmp_path):
    def without_origin(visits):
        return [visit | {"exchanges": [e for e in visit["exchanges"] if e["probe"] != "origin"]} for visit in visits]

    folder = copy_of_format(1, tmp_path)
    rewrite(folder / "raw/visits", without_origin)
    assert regrade(folder).changed["endpoints"] == 0
    assert set(Scanned(folder).table("findings").filter(rule="origin.validated")["outcome"]) == {"not_probed"}


@pytest.mark.parametrize("part, count", [("visits", "5 of 6 endpoints"), ("registry", "0 of 7 entries")])
def test_damaged_raw_data_of_format_1_never_replaces_good_tables(tmp_path, part, count):
    folder = copy_of_format(1, tmp_path)
    rewrite(folder / "raw" / part, lambda lines: lines[1:])
    with pytest.raises(RollcallError, match=count):
        regrade(folder)
    assert (len(Scanned(folder).rows), Scanned(folder).manifest["format_version"]) == (6, 1)


def test_a_flipped_bit_in_each_file_is_noticed_and_the_file_named(folder):
    rng = random.Random(1)
    (scan,) = scans_in(folder)
    assert len(scan.checksums) > 15 and not damage_in(scan)
    for name in scan.checksums:
        place = rng.randrange((folder / name).stat().st_size)
        flip(folder / name, place)
        mend = "restore it from a copy" if name.startswith("raw/") else f"`mcp-rollcall regrade {folder}` rebuilds it"
        assert damage_in(scan) == [f"{folder / name} is damaged; {mend}"]
        with pytest.raises(RollcallError, match=f"{name} is damaged"):
            if name.startswith("raw/"):
                regrade(folder)
            else:
                mcp_rollcall.open_scan(folder).query(f"FROM {name.removesuffix('.parquet')}")
        flip(folder / name, place)


@pytest.mark.slow
def test_the_mend_that_is_named_works_and_one_damaged_scan_holds_up_no_other(tmp_path):
    lost, mendable = (copy_of_format(FORMAT_VERSION, tmp_path).rename(tmp_path / name) for name in ("a", "b"))
    flip(lost / "raw/listings.jsonl.gz")
    flip(mendable / "findings.parquet")
    assert "findings.parquet is damaged" in one_line_error("report", mendable, "--out", tmp_path / "report")
    assert "listings.jsonl.gz is damaged" in one_line_error("regrade", tmp_path)
    assert f"{mendable}: " in cli("verify", tmp_path, expect=2).stdout


class Killed(BaseException):
    pass


def test_a_commit_that_is_cut_off_at_any_rename_leaves_the_old_scan_or_the_new(folder, monkeypatch):
    def ready_counts():
        scans = mcp_rollcall.open_scan(folder)
        tables = ("endpoints", "readiness")
        return {scans.query(f"SELECT count(*) FROM {name} WHERE readiness = 'ready'").item() for name in tables}

    def dying(real):
        def step(*arguments):
            if not next(steps, False):
                raise Killed
            return real(*arguments)

        return step

    scan = ScanFolder(folder)
    seen = []
    tables = {name: pl.read_parquet(folder / name) for name in ("endpoints.parquet", "readiness.parquet")}
    for allowed in range(5):
        steps = iter([True] * allowed)
        before = ready_counts()
        with scan.locked(), monkeypatch.context() as patch:
            ready = scan.new_scratch() / "tables"
            ready.mkdir()
            for name, table in tables.items():
                table.head(allowed).with_columns(readiness=pl.lit("ready")).write_parquet(ready / name)
            patch.setattr(Path, "rename", dying(Path.rename))
            patch.setattr(Path, "replace", dying(Path.replace))
            with contextlib.suppress(Killed):
                scan.commit(scan.manifest(), ready)
        assert not damage_in(scans_in(folder)[0])
        assert ready_counts() in (before, {allowed})
        seen.append(ready_counts())
    assert seen == [{2}, {2}, {2}, {3}, {4}]
    with scan.locked():
        assert [path.name for path in folder.glob(".*")] == [".lock"]
