"""`freeze = "monthly"`: what is kept, and that whatever is cited between freezes exists and has its numbers."""

import json
import re
import shutil
import subprocess
import sys

import polars as pl
import pytest

from analysis.export import existing
from analysis.history import cache
from analysis.publication import Publication
from mcp_rollcall.routines import forget, freezing
from mcp_rollcall.routines.mark import mark
from scanner.formats.files import checksum
from scanner.formats.scans import find_scans
from tests.support.files import bytes_in, files_naming, read_json
from tests.support.months import month, republish
from tests.support.pages import broken_links, pages_of
from tests.support.releases import run_last_release

URL = "https://census.example/"
ABOUT = {"named": True, "url": URL, "creator": ("Doe, Jo",), "freeze": "monthly"}


def night(home, day, **changes):
    """Scan and publish. Each day of the month has one more host, so no two nights have the same numbers."""
    month(home, day, passing=range(24, 46 + int(day[-2:])))
    return republish(home, **ABOUT | changes)


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory, no_charts):
    """A folder with one release, and an interim dataset after it. Each test gets a copy, as `home`."""
    home = tmp_path_factory.mktemp("nightly")
    night(home, "2026-08-01")
    night(home, "2026-08-02")
    return home


@pytest.fixture
def home(two_nights, tmp_path):
    return shutil.copytree(two_nights, tmp_path / "home")


def kept(home):
    return [sorted(path.name for path in (home / name).iterdir()) for name in ("report/editions", "releases")]


def scans_of(export):
    return sorted(pl.read_parquet(export / "endpoints.parquet")["scan_id"].unique())


def cited(home):
    """The edition that the current pages cite and its release, once it is checked that both are there and hold."""
    public = home / "public"
    assert broken_links(pages_of(public)) == set()
    texts = [(public / name).read_text() for name in ("index.html", "report/cite.html")]
    (edition,) = {name for text in texts for name in re.findall(f"{URL}report/editions/([^/]+)/index.html", text)}
    (version,) = re.findall(r'href="\.\./releases/([^/]+)/index.html"', texts[1])
    erratum = read_json(public / "report/errata.json")[edition]
    assert erratum["current"] and not erratum["figures"] and not erratum["withdrawn"]
    page = (public / f"releases/{version}/index.html").read_text()
    assert "Do not rely" not in page
    assert "old release" not in page and (public / f"releases/{version}/mcp-rollcall-{version}.zip").is_file()
    assert (
        scans_of(public / "releases" / version)
        == read_json(public / f"report/editions/{edition}/edition.json")["scans"]
    )

    newest = read_json(public / "report/aggregates.json")["scan"]["scan_id"]
    is_interim = not edition.startswith(newest)
    assert scans_of(public / "dataset")[-1] == newest
    assert all(("no copy of them is kept" in text) == is_interim for text in texts)
    assert ("lasting address" in (public / "report/index.html").read_text()) != is_interim
    assert ("@misc" in (public / "dataset/index.html").read_text()) != is_interim
    assert (public / "dataset/CITATION.cff").exists() != is_interim
    return edition, version


@pytest.mark.slow
def test_the_site_and_the_dataset_follow_each_scan_and_one_release_is_kept_a_month(home):
    assert cited(home) == ("2026-08-01", "2026.8.1")
    assert "use release 2026.8.1, which lacks the newest scans" in (home / "dataset/README.md").read_text()
    before = bytes_in(home / "public")
    assert "an interim dataset after release 2026.8.1 in" in republish(home, **ABOUT).summary
    assert bytes_in(home / "public") == before

    night(home, "2026-08-31")
    assert kept(home) == [["2026-08-01"], ["2026.8.1"]] and cited(home) == ("2026-08-01", "2026.8.1")
    assert "release 2026.9.3 in" in night(home, "2026-09-03").summary
    assert read_json(home / "dataset/scans.json")["release"]["replaces"] == "2026.8.1"
    assert cited(home) == ("2026-09-03", "2026.9.3")
    night(home, "2026-09-04")
    assert kept(home) == [["2026-08-01", "2026-09-03"], ["2026.8.1", "2026.9.3"]]
    assert "old release, replaced by 2026.9.3." in (home / "public/releases/2026.8.1/index.html").read_text()


def exclude(home):
    (home / "scans/exclude.txt").write_text("h3.org\n")


def void_the_first(home):
    mark(home / "scans/2026-08-01", "void", "The list was wrong")


def empty_the_release(home):
    shutil.rmtree(home / "releases/2026.8.1")


def regrade_a_column_that_no_figure_reads(home):
    folder = home / "scans/2026-08-01"
    manifest = read_json(folder / "scan.json")
    table = pl.read_parquet(folder / "endpoints.parquet").with_columns(resource_count=pl.lit(7, pl.Int32))
    table.write_parquet(folder / "endpoints.parquet")
    manifest["checksums"]["endpoints.parquet"] = checksum(folder / "endpoints.parquet")
    (folder / "scan.json").write_text(json.dumps(manifest))


@pytest.mark.slow
@pytest.mark.parametrize("change", [exclude, void_the_first, empty_the_release, regrade_a_column_that_no_figure_reads])
def test_a_correction_is_kept_at_once_and_then_cited(home, change):
    change(home)
    republish(home, **ABOUT)
    assert cited(home) == ("2026-08-02", "2026.8.2")
    night(home, "2026-08-03")
    assert cited(home) == ("2026-08-02", "2026.8.2")


@pytest.mark.slow
@pytest.mark.parametrize("setting", [{"licence": "CC0-1.0"}, {"named": False}, {"freeze": None}])
def test_a_new_licence_anonymity_or_switching_it_off_makes_a_release(home, setting):
    republish(home, **ABOUT | setting)
    assert cited(home) == ("2026-08-02", "2026.8.2")


@pytest.mark.slow
def test_a_corrected_figure_makes_an_edition_although_the_rows_are_the_same(home, monkeypatch):
    file = home / "report/editions/2026-08-01/aggregates.json"
    published = read_json(file)
    published["figures"]["blockers"]["rows"][0]["n"] += 1  # as a wrong query would have given it
    file.write_text(json.dumps(published))
    monkeypatch.setattr(cache, "_code", lambda: "with the query corrected")
    republish(home, **ABOUT)
    assert cited(home) == ("2026-08-02", "2026.8.2")


@pytest.mark.slow
def test_voiding_the_scans_since_the_release_brings_that_release_back(home):
    mark(home / "scans/2026-08-02", "void", "The list was wrong")
    republish(home, **ABOUT)
    assert kept(home) == [["2026-08-01"], ["2026.8.1"]] and cited(home) == ("2026-08-01", "2026.8.1")
    assert sorted(bytes_in(home / "dataset").values()) == sorted(bytes_in(home / "releases").values())


@pytest.mark.slow
def test_if_only_a_void_scan_that_has_no_edition_is_left_all_is_withdrawn(home):
    shutil.rmtree(home / "scans/2026-08-01")
    mark(home / "scans/2026-08-02", "void", "The list was wrong")
    assert not republish(home, **ABOUT).is_published
    assert not list(home.glob("public/dataset/*.parquet"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "host, citation", [("h3.org", ("2026-08-02", "2026.8.2")), ("h47.org", ("2026-08-01", "2026.8.1"))]
)
def test_forget_takes_the_interim_dataset_down_and_the_release_only_if_it_names_them(home, host, citation):
    with pytest.MonkeyPatch.context() as patch:  # these scans have no raw/ to erase from
        patch.setattr(forget, "erase", lambda *_: forget.Erased())
        forget.forget([host], home / "scans", for_real=True)
    assert not files_naming(host, home / "public") and broken_links(pages_of(home / "public")) == set()
    republish(home, **ABOUT)
    assert cited(home) == citation and not files_naming(host, home / "public")


@pytest.mark.slow
def test_other_code_with_the_same_results_keeps_nothing_and_compares_the_rows_once(home, monkeypatch):
    monkeypatch.setattr(cache, "_code", lambda: "with one more comment")
    republish(home, **ABOUT)
    monkeypatch.delattr(existing, "_rows_digest")
    night(home, "2026-08-03")
    assert kept(home) == [["2026-08-01"], ["2026.8.1"]]


@pytest.mark.slow
def test_a_lost_ledger_is_rebuilt_without_the_interim_dataset(home):
    (home / "scans/published.json").unlink()
    republish(home, **ABOUT)
    assert read_json(home / "scans/published.json")["releases"] == ["2026.8.1"] and cited(home)[1] == "2026.8.1"


@pytest.mark.slow
def test_it_is_switched_on_and_off_in_a_folder_that_an_earlier_release_kept(tmp_path, no_charts):
    home = tmp_path / "home"
    month(home, "2026-08-01")
    (home / "rollcall.toml").write_text(f'[publication]\nnamed = true\nurl = "{URL}"\ncreator = "Doe, Jo"\n')
    run_last_release(tmp_path, "run", home, "--no-scan", "--series", "by-hand")
    frozen = bytes_in(home / "releases", home / "report/editions")

    night(home, "2026-08-02")  # a release, if this version publishes more about the first scan
    first = cited(home)
    month(home, "2026-08-03")
    with (home / "rollcall.toml").open("a") as settings:
        settings.write('Freeze = "Monthly"\n')
    command = [sys.executable, "-m", "mcp_rollcall", "run", home, "--no-scan", "--series", "by-hand"]
    assert "an interim dataset" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert cited(home) == first
    night(home, "2026-08-04", freeze=None)
    assert cited(home) == ("2026-08-04", "2026.8.4")
    assert frozen.items() <= bytes_in(home / "releases", home / "report/editions").items()


@pytest.mark.parametrize(
    "days, freeze, is_suggested",
    [(range(1, 8), None, True), (range(1, 31, 7), None, False), (range(1, 8), "always", False)],
)
def test_it_is_suggested_when_recent_scans_have_a_release_each(tmp_path, caplog, days, freeze, is_suggested):
    for day in (*(f"2026-06-{n:02}" for n in range(1, 9)), *(f"2026-08-{n:02}" for n in days)):
        edition = tmp_path / "report/editions" / day
        edition.mkdir(parents=True)
        (edition / "edition.json").write_text(json.dumps({"scans": [day], "started_at": f"{day}T00:00:00Z"}))
    (newest,) = find_scans([month(tmp_path, day)])
    freezing.suggest_freezing(tmp_path, Publication(freeze=freeze), newest)
    assert ('freeze = "monthly"' in caplog.text) == is_suggested
