"""An export is a release: it can be cited and queried alone, is replaced whole, and betrays nobody."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

import mcp_rollcall
from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.export import export
from analysis.export import tables as export_tables
from analysis.figures.aggregates import aggregate
from analysis.privacy.left_out import left_out
from analysis.privacy.policy import Audience
from analysis.privacy.totals import with_new_totals
from analysis.publication import Publication
from checks.errors import RollcallError
from mcp_rollcall.routines.anonymous_key import anonymous_key
from scanner.formats.files import writing
from scanner.formats.scans import find_scans
from tests.support.command import cli
from tests.support.exports import ANONYMOUS_KEY, exported, plain_duckdb
from tests.support.files import ROOT, blocks, everything_in, read_json
from tests.support.handmade import endpoint, september, write_scan

ABOUT = ["--licence", "cc-by-4.0", "--creator", "Census, Synthetic", "--creator", 'The "demo": a group']


@pytest.fixture(scope="module")
def exports(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    scans = find_scans([demo[0] / "scans"])
    exported(scans, folder / "named")
    cli("export", demo[0] / "scans", "--out", folder / "anonymous", "--anonymous", "--key", folder / "key", *ABOUT)
    return folder


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::mcp_rollcall.WithheldWarning")  # some of the queries read private columns
@pytest.mark.parametrize("kind", ["named", "anonymous"])
def test_every_documented_query_runs_in_plain_duckdb_and_the_keys_hold(exports, kind):
    db = plain_duckdb(exports / kind)
    ours = mcp_rollcall.open_scan(exports / kind)
    for query in blocks("docs/research/queries.md", "sql"):
        assert len(db.sql(query).fetchall()) == ours.query(query).height
    for resource in read_json(exports / kind / "datapackage.json")["resources"]:
        table = pl.read_parquet(exports / kind / resource["path"])
        schema = resource["schema"]
        keys = table.select(schema["primaryKey"])
        assert table.columns == [field["name"] for field in schema["fields"]]
        assert keys.height and keys.is_unique().all() and not any(keys.null_count().row(0)), resource["name"]
        for key in schema.get("foreignKeys", ()):
            parent = pl.read_parquet(exports / kind / f"{key['reference']['resource']}.parquet")
            assert table.join(parent, on=key["fields"], how="anti").is_empty(), (resource["name"], key)


@pytest.mark.slow
def test_an_anonymous_export_names_nobody_and_shares_no_id_with_the_named_one(exports):
    text = "".join(text for name, text in everything_in(exports / "anonymous").items() if name != "rules.parquet")
    assert not re.findall(r"localhost|example[./]|\bget_note|server-\d", text)
    named = {id_ for text in everything_in(exports / "named").values() for id_ in re.findall(r"'([0-9a-f]{16})'", text)}
    assert len(named) > 1000 and named.isdisjoint(re.findall(r"[0-9a-f]{16}", text))
    assert (exports / "key").read_text().strip() not in text


@pytest.mark.slow
def test_an_anonymous_export_gives_the_same_figures_and_the_same_ids_next_time(demo, exports, tmp_path):
    named, anonymous = (aggregate(View(find_scans([exports / kind])))["figures"] for kind in ("named", "anonymous"))
    assert [id_ for id_ in named if named[id_] != anonymous[id_]] == []
    first = find_scans([demo[0] / "scans"])[:1]

    def ids(folder):
        return set(pl.read_parquet(folder / "endpoints.parquet")["endpoint_id", "host_id"].rows())

    exported(first, tmp_path / "same", key=anonymous_key(exports / "key"))
    exported(first, tmp_path / "other", key=anonymous_key(tmp_path / "key"))
    assert len(ids(tmp_path / "same") & ids(exports / "anonymous")) > 50
    assert not ids(tmp_path / "other") & ids(exports / "anonymous")
    with pytest.raises(RollcallError, match="is an anonymous export"):
        exported(find_scans([tmp_path / "same"]), tmp_path / "again")


@pytest.mark.slow
def test_the_publisher_is_cited_as_given_and_what_is_missing_is_said(exports):
    citation = (exports / "anonymous/CITATION.cff").read_text()
    assert '{"family-names": "Census", "given-names": "Synthetic"}' in citation and 'license: "CC-BY-4.0"' in citation
    card, package = ((exports / "named" / name).read_text() for name in ("README.md", "datapackage.json"))
    assert "No licence is given" in card and "No creator is named" in card and "Synthetic data" in card
    assert (
        not json.loads(package).keys() & {"licenses", "contributors"} and not (exports / "named/CITATION.cff").exists()
    )
    with pytest.raises(RollcallError, match="no SPDX id"):
        Publication(licence="free for all")


@pytest.mark.slow
def test_a_version_stands_for_one_content_and_says_what_it_replaces(tmp_path):
    scans = find_scans([september(tmp_path / "scan")])

    def release(*ids, **about):
        view = View(scans, left_out=left_out(Dataset(scans), ids))
        done = export(view, tmp_path / "out", Publication(**about), exact_version="version" in about)
        return done.version, done.replaces

    assert [release(), release(), release("a2")] == [("2026.9.1", None)] * 2 + [("2026.9.1-r2", "2026.9.1")]
    assert "2026.9.1-r2, which replaces 2026.9.1" in (tmp_path / "out/README.md").read_text()
    assert [release(), release(version="v1")] == [("2026.9.1-r3", "2026.9.1-r2"), ("v1", "2026.9.1-r3")]
    with pytest.raises(RollcallError, match="v1 was released with other content"):
        release("a2", version="v1")


@pytest.mark.parametrize("key", [None, ANONYMOUS_KEY])
def test_whoever_is_left_out_and_whatever_is_private_is_in_no_table(tmp_path, key):
    scans = find_scans([ROOT / "tests/fixtures/format-2"])
    exported(scans, tmp_path, "modern.localhost", key=key)
    tables = {file.stem: pl.read_parquet(file) for file in tmp_path.glob("*.parquet")}
    for name, column in (("endpoints", "endpoint_id"), ("listings", "endpoint_id"), ("servers", "server_id")):
        assert tables[name][column].n_unique() == 5
    assert all(
        set(t["endpoint_id"]) <= set(tables["endpoints"]["endpoint_id"]) for t in tables.values() if "endpoint_id" in t
    )
    assert tables["entries"].height == pl.read_parquet(scans[0].folder / "entries.parquet").height - 1
    assert not tables["findings"]["rule"].str.contains(r"^(origin|auth)\.").any()
    assert not {"url", "peer_address", "must_failures"} & {*tables["endpoints"].columns}
    assert ("dual.localhost" in str(tables["endpoints"].rows())) == (key is None)


@pytest.mark.parametrize("theirs", ["notes.txt", "README.md"])
def test_an_export_takes_no_folder_with_other_files(tmp_path, theirs):
    (tmp_path / theirs).write_text("mine")
    with pytest.raises(RollcallError, match="holds other files"):
        exported(find_scans([ROOT / "tests/fixtures/format-2"]), tmp_path)


def withheld_totals(folder, failing, passing):
    """Each of these hosts has one open endpoint and one wall, but the first, which has forty of each."""
    rows = {"endpoints": [], "findings": [], "features": [], "feature_catalogue": [{"feature": "auth.iss"}]}
    for host in range(failing + passing):
        for n in range(1 if host else 40):
            open_ = f"o{host}.{n}"
            wall = f"w{host}.{n}"
            fails = host < failing
            rows["endpoints"] += [
                endpoint(open_, f"h{host}"),
                endpoint(wall, f"h{host}", "auth_required", pkce_s256=fails),
            ]
            outcome = {"endpoint_id": open_, "level": "must", "outcome": "fail" if fails else "pass"}
            rows["findings"] += [outcome | {"rule": rule} for rule in ("origin.validated", "cache.ttl")]
            rows["features"].append({"endpoint_id": wall, "feature": "auth.iss", "present": fails})
    scans = find_scans([write_scan(folder / "scan", "2026-09-01", **rows)])
    guarded = View(scans, audience=Audience.GUARDED, totals=with_new_totals({}, scans))
    for view in (View(scans), guarded):  # the totals of an export are kept for the next, but only for one of its kind
        export(view, folder / "out", Publication())
    figures = aggregate(guarded)["figures"]
    assert aggregate(View(find_scans([folder / "out"])))["figures"] == figures
    assert [row["reason"] for row in figures["access_reasons"]["rows"]] == ["credentials"]
    places = {"failed_rules": "rule", "authorization": "measure", "feature_adoption": "feature"}
    return {row[key]: (row["n"], row["total"]) for id_, key in places.items() for row in figures[id_]["rows"]}


@pytest.mark.slow
@pytest.mark.parametrize("failing, passing, total", [(20, 5, (20, 25)), (19, 30, None), (25, 0, None)])
def test_guarded_totals_count_each_host_once_and_need_twenty(tmp_path, failing, passing, total):
    found = withheld_totals(tmp_path, failing, passing)
    assert found.pop("cache.ttl") == (failing + 39, failing + passing + 39)
    assert found == dict.fromkeys(("origin.validated", "pkce_s256", "auth.iss") if total else (), total)


@pytest.mark.needs_extra_software
@pytest.mark.parametrize("notebook", sorted(path.name for path in (ROOT / "notebooks").glob("*.ipynb")))
def test_a_notebook_runs_on_the_anonymous_export_alone(exports, notebook, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("ROLLCALL_DATASET", str(exports / "anonymous"))
    book = nbclient.execute(nbformat.read(ROOT / "notebooks" / notebook, 4), cwd=ROOT / "notebooks")
    outputs = [output for cell in book.cells if cell.cell_type == "code" for output in cell.outputs]
    assert [output.text for output in outputs if output.output_type == "stream"] == []
    assert sum("image/png" in output.data for output in outputs) >= 3
    assert not any("Empty DataFrame" in output.data["text/plain"] for output in outputs)
    assert "synthetic" in book.cells[0].source


def test_a_full_disk_is_named_whether_polars_or_duckdb_meets_it(tmp_path, monkeypatch):
    frame = pl.DataFrame({"n": [1]})
    for write in (frame.write_parquet, frame.lazy().sink_parquet):
        with pytest.raises(OSError, match="No space left on device"), writing(Path("/dev/full")) as file:
            write(file)
    real = export_tables._copy
    monkeypatch.setattr(export_tables, "_copy", lambda db, select, _: real(db, select, Path("/dev/full")))
    with pytest.raises(RollcallError, match=r"cannot write the export.*No space left on device"):
        exported(find_scans([ROOT / "tests/fixtures/format-2"]), tmp_path / "out")
    assert not list(tmp_path.iterdir())
