"""What years of use do to a folder that `run` keeps: copies, restores, upgrades, opt-outs and void scans."""

import json
import shutil
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from analysis.db.view import View
from analysis.export import tables
from analysis.figures import FIGURES
from analysis.figures.aggregates import aggregate
from analysis.history import cache
from analysis.publication import Publication
from checks.errors import RollcallError
from mcp_rollcall.routines.mark import mark
from mcp_rollcall.routines.run import run
from scanner.formats.scans import find_scans
from scanner.settings import Settings
from tests.support.command import one_line_error
from tests.support.exports import tables_in
from tests.support.files import bytes_in, read_json
from tests.support.months import month, republish
from tests.support.pages import broken_links, pages_of
from tests.support.releases import run_last_release

pytestmark = pytest.mark.usefixtures("no_charts")


@pytest.fixture(scope="module")
def first_month(tmp_path_factory, no_charts):
    """A folder in which one scan has been published. Each test gets a copy, as `home`."""
    home = tmp_path_factory.mktemp("kept")
    month(home, "2026-08-01")
    republish(home)
    return home


@pytest.fixture
def home(first_month, tmp_path):
    return shutil.copytree(first_month, tmp_path / "home")


def versions(home):
    return sorted(path.name for path in (home / "releases").iterdir())


def origin_totals(home):
    """Every total of the Origin check in the site, the editions and the releases."""
    found = [read_json(path)["figures"]["failed_rules"]["rows"] for path in (home / "report").rglob("aggregates.json")]
    found += [scan["figures"]["failed_rules"] for path in home.rglob("scans.json") for scan in read_json(path)["scans"]]
    return {(row["n"], row["total"]) for rows in found for row in rows if row["rule"] == "origin.validated"}


@pytest.mark.slow
def test_a_published_total_stays_the_same_when_one_host_drops_out_of_the_scans(home):
    assert origin_totals(home) == {(24, 46)}
    shutil.rmtree(home / "scans/2026-08-01")
    for day in ("2026-08-01", "2026-09-01"):  # as if the first host had been erased
        month(home, day, failing=range(1, 24))
    republish(home)
    assert len(versions(home)) == 2 and origin_totals(home) == {(24, 46)}
    assert "origin" not in (home / "report/errata.json").read_text()


@pytest.mark.slow
def test_a_copy_of_a_scan_counts_once_and_voiding_either_withdraws_all(home):
    scan = home / "scans/2026-08-01"
    shutil.copytree(scan, home / "scans/2026-08-01.bak")
    frozen = bytes_in(home / "releases", home / "report/editions")
    assert f"Published: {scan} " in republish(home).summary and versions(home) == ["2026.8.1"]

    mark(scan, "void", "The list was wrong")
    assert not republish(home).is_published and find_scans([home / "scans"])[0].is_void
    assert read_json(home / "report/errata.json")["2026-08-01"]["withdrawn"]
    assert all("ithdrawn" in (home / name).read_text() for name in ("report/index.html", "report/editions.html"))
    assert not list(home.glob("dataset/*.parquet"))
    assert not (home / "report/aggregates.json").exists() and not (home / "report/figures").exists()
    assert not {link for _, link in broken_links(pages_of(home / "report")) if "releases" not in link}

    mark(scan, "accept", "It was right")
    assert republish(home).is_published and not read_json(home / "report/errata.json")["2026-08-01"]["withdrawn"]
    assert bytes_in(home / "releases", home / "report/editions") == frozen


@pytest.mark.slow
def test_another_series_in_the_settings_withdraws_nothing(home):
    before = bytes_in(home / "report", home / "dataset")
    with pytest.raises(RollcallError, match="no complete scan of the series mistyped"):
        run(home, Settings(series="mistyped"), Publication(), nullcontext, scan=False)
    assert bytes_in(home / "report", home / "dataset") == before


@pytest.mark.slow
@pytest.mark.parametrize("has_ledger", [True, False])
@pytest.mark.parametrize("lost", ["scans/.anonymous.key", "report/editions/2026-08-01/edition.json"])
def test_a_missing_key_or_edition_is_noticed_before_anything_is_published(home, lost, has_ledger):
    month(home, "2026-09-01")
    (home / lost).unlink()
    if not has_ledger:
        (home / "scans/published.json").unlink()
    before = bytes_in(home / "report", home / "dataset", home / "releases")
    with pytest.raises(RollcallError, match=f"{lost.removesuffix('/edition.json')} is missing"):
        republish(home)
    assert bytes_in(home / "report", home / "dataset", home / "releases") == before and not (home / lost).exists()


@pytest.mark.slow
def test_from_the_scans_alone_no_key_is_made_anew_and_no_version_is_given_out_twice(home):
    for name in ("report", "dataset", "releases"):
        shutil.rmtree(home / name)
    with pytest.raises(RollcallError, match="restore report/ and releases/"):
        republish(home)
    (home / "scans/published.json").write_text(json.dumps(read_json(home / "scans/published.json") | {"editions": []}))
    assert "release 2026.8.1-r2" in republish(home).summary
    (home / "scans/.anonymous.key").unlink()
    assert ".anonymous.key is missing" in one_line_error("export", home / "scans", "--anonymous", "--out", home / "x")


@pytest.mark.slow
def test_files_of_the_publishers_own_stay_and_are_in_no_release(home):
    names = ["dataset/.gitattributes", "dataset/.git/HEAD", "dataset/LICENSE", "dataset/CITATION.cff", ".report.new/x"]
    names += [".dataset.new/x", "releases/.new/x", "report/figures/mine.png", "scans/.history/notes"]
    for name in names:
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("mine")
    month(home, "2026-09-01")
    republish(home)
    assert [(home / name).read_text() for name in names] == ["mine"] * len(names)
    first, second = ({path.name for path in (home / "releases" / name).iterdir()} for name in ("2026.8.1", "2026.9.1"))
    assert first == second
    with pytest.raises(RollcallError, match=r"CITATION\.cff was not written by mcp-rollcall"):
        republish(home, creator=("Somebody",))


@pytest.mark.slow
def test_other_code_with_the_same_results_makes_no_release_and_no_erratum(home, monkeypatch):
    before = bytes_in(home / "dataset", home / "releases")
    monkeypatch.setattr(cache, "_code", lambda: "with one more comment")

    def pack_otherwise(db, select, file):
        db.execute(f"COPY ({select}) TO '{file}' (FORMAT parquet, COMPRESSION gzip)")

    monkeypatch.setattr(tables, "_copy", pack_otherwise)
    republish(home)
    assert bytes_in(home / "dataset", home / "releases") == before
    assert "No published figure has needed a correction" in (home / "report/errata.html").read_text()


@pytest.mark.slow
def test_a_corrected_query_is_an_erratum(home, monkeypatch):
    figure = FIGURES["blockers"]
    monkeypatch.setitem(FIGURES, "blockers", replace(figure, sql=figure.sql.replace("count(*)", "count(*) - 1")))
    monkeypatch.setattr(cache, "_code", lambda: "with that correction")
    republish(home)
    assert list(read_json(home / "report/errata.json")["2026-08-01"]["figures"]) == ["blockers"]
    assert versions(home) == ["2026.8.1"]


@pytest.mark.slow
def test_an_exclusion_is_published_despite_a_fixed_version_and_the_site_agrees_with_the_dataset(home):
    republish(home, version="v1", named=True)
    (home / "scans/exclude.txt").write_text("h0.org\n")
    for _ in range(2):
        republish(home, version="v1", named=True)
    assert versions(home) == ["2026.8.1", "v1", "v1-r2"] and origin_totals(home) == {(24, 46)}
    site = read_json(home / "report/aggregates.json")
    dataset = aggregate(View(find_scans([home / "dataset"])))
    assert site["figures"] == json.loads(json.dumps(dataset["figures"]))
    erratum = read_json(home / "report/errata.json")["2026-08-01"]
    assert erratum["finding"].startswith("15 of 45 open") and "readiness" in erratum["figures"]


@pytest.mark.slow
@pytest.mark.parametrize("mend", [lambda scan: mark(scan, "void", "The clock was wrong"), shutil.rmtree])
def test_after_a_scan_from_the_future_was_published_and_taken_back_it_goes_on(home, monkeypatch, mend):
    ahead = month(home, str((datetime.now(UTC) + timedelta(days=3650)).date()))
    with monkeypatch.context() as patch:  # the clock was wrong
        patch.setattr("scanner.formats.scans.CLOCK_TOLERANCE", timedelta(days=9999))
        republish(home)
    with pytest.raises(RollcallError, match="in the future"):
        republish(home)
    mend(ahead)
    month(home, "2026-09-01")
    assert "release 2026.9.1 " in republish(home).summary
    assert read_json(home / "dataset/scans.json")["release"]["replaces"] == versions(home)[-1]
    withdrawn = {name: erratum["withdrawn"] for name, erratum in read_json(home / "report/errata.json").items()}
    assert withdrawn == {ahead.name: True, "2026-09-01": False, "2026-08-01": False}
    assert read_json(home / "report/aggregates.json")["scan"]["scan_id"] == "2026-09-01"


@pytest.mark.slow
def test_a_folder_that_an_earlier_release_kept_goes_on(tmp_path):
    home = tmp_path / "home"
    month(home, "2026-08-01")
    run_last_release(tmp_path, "run", home, "--no-scan", "--series", "by-hand")
    frozen = bytes_in(home / "releases", home / "report/editions")
    first = home / "releases/2026.8.1"

    def said(export):
        texts = ["".join((export / name).read_text().split()) for name in ("setup.sql", "METHOD.md")]
        resources = read_json(export / "datapackage.json")["resources"]
        return tables_in(export), texts, [resource["schema"] for resource in resources]

    republish(home)
    assert (versions(home) == ["2026.8.1"]) == (said(home / "dataset") == said(first))
    assert "No published figure has needed a correction" in (home / "report/errata.html").read_text()
    month(home, "2026-09-01", failing=range(1, 24))
    republish(home)
    assert frozen.items() <= bytes_in(home / "releases", home / "report/editions").items()
    ids = [
        set(pl.read_parquet(each / "endpoints.parquet")["endpoint_id", "host_id"].rows())
        for each in (first, home / "dataset")
    ]
    assert ids[0] == ids[1] and origin_totals(home) == {(24, 46)}
