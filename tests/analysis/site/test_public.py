"""The folder to upload: what it holds, what it never holds, and what it leaves alone."""

import json
import logging
import shutil
import zipfile

import pytest

from analysis.publication import Publication
from analysis.site import citing, operators
from checks.errors import RollcallError
from checks.observation.transcript import Depth
from checks.parse.url import parse_url
from checks.plan.probes import PROBES
from mcp_rollcall.routines.forget import forget
from mcp_rollcall.routines.mark import mark
from scanner.formats import files
from scanner.formats.scans import find_scans
from scanner.net.conduct.robots import Robots
from tests.support.files import bytes_in, files_naming
from tests.support.handmade import september
from tests.support.months import month, republish
from tests.support.pages import broken_links, pages_of

pytestmark = pytest.mark.usefixtures("no_charts")

ABOUT = {"named": True, "lookup": True}


@pytest.fixture(scope="module")
def two_months(tmp_path_factory, no_charts):
    """A folder with two editions and two releases. Each test that changes it gets a copy, as `home`."""
    home = tmp_path_factory.mktemp("kept")
    for day in ("2026-08-01", "2026-09-01"):
        month(home, day)
        republish(home, **ABOUT)
    return home


@pytest.fixture
def home(two_months, tmp_path):
    return shutil.copytree(two_months, tmp_path / "home")


def text_of(home, name):
    return (home / "public" / name).read_text()


@pytest.mark.slow
def test_it_takes_room_only_for_archives_and_a_few_pages(two_months):
    public = two_months / "public"
    assert {path.name for path in public.iterdir()} == {
        *("index.html", "report", "dataset", "releases", ".nojekyll", ".site-files")
    }
    unshared = [path for path in files.files_under(public) if path.stat().st_nlink == 1]
    assert len(unshared) < 15 and {path.suffix for path in unshared} == {".html", ".zip", ""}
    with zipfile.ZipFile(public / "releases/2026.8.1/mcp-rollcall-2026.8.1.zip") as archive:
        packed = {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert packed == {path.name: data for path, data in bytes_in(two_months / "releases/2026.8.1").items()}
    assert "This is an old edition." in text_of(two_months, "report/editions/2026-08-01/index.html")
    assert "This is an old release," in text_of(two_months, "releases/2026.8.1/index.html")
    assert broken_links(pages_of(public)) == broken_links(pages_of(two_months / "report")) == set()


@pytest.mark.slow
def test_the_publishers_files_stay_in_it_and_none_from_beside_it_gets_in(home, caplog):
    private = ["report/notes.txt", "report/editions/2026-08-01/notes.txt", "dataset/notes.txt"]
    private += ["releases/2026.8.1/notes.txt", "releases/notes/1.txt"]
    kept = ["public/CNAME", "public/.git/HEAD", "public/report/mine.html", "public/releases/2026.8.1/mine.txt"]
    for name in (*private, *kept):
        (home / name).parent.mkdir(exist_ok=True, mode=0o700)
        (home / name).write_text("my secret" if name in private else "mine")
    shutil.rmtree(home / "releases/2026.8.1")
    with caplog.at_level(logging.WARNING):
        republish(home, **ABOUT)
    assert "No contact is given" in caplog.text
    assert [(home / name).read_text() for name in kept] == ["mine"] * len(kept)
    assert (home / "public/.git").stat().st_mode & 0o777 == 0o700
    assert not files_naming("my secret", home / "public") and not list(home.glob("public/**/notes*"))
    assert {path.name for path in home.glob("public/releases/2026.8.1/*")} == {"index.html", "README.md", "mine.txt"}


@pytest.mark.slow
def test_a_folder_that_was_there_before_is_not_taken_over(home):
    shutil.rmtree(home / "public")
    (home / "public").mkdir()
    for name in (".nojekyll", "index.html"):
        (home / "public" / name).write_text("mine")
    with pytest.raises(RollcallError, match=r"public/index\.html was not written by mcp-rollcall"):
        republish(home, **ABOUT)
    (home / "public/index.html").unlink()
    republish(home, **ABOUT)
    assert text_of(home, ".nojekyll") == "mine" and "How to cite" in text_of(home, "index.html")


@pytest.mark.slow
def test_it_changes_in_one_step_also_with_a_repository_in_it(home, monkeypatch):
    (home / "public/.git").mkdir()
    month(home, "2026-10-01")
    before = bytes_in(home / "public")
    exchange = files._swap_folders

    def die(new, folder):
        if folder.name == "public":
            raise KeyboardInterrupt
        return exchange(new, folder)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(files, "_swap_folders", die)
        republish(home, **ABOUT)
    assert bytes_in(home / "public") == before
    republish(home, **ABOUT)
    assert "release 2026.10.1" in text_of(home, "dataset/index.html")


@pytest.mark.slow
def test_an_erasure_from_before_there_was_such_a_folder_keeps_the_releases_out_of_it(home):
    shutil.rmtree(home / "public")
    (home / "scans/published.json").unlink()
    (home / "scans/exclude.txt").write_text("forget:h7.org\n")
    frozen = bytes_in(home / "releases", home / "report/editions")
    republish(home, **ABOUT)
    assert not files_naming("h7.org", home / "public") and "erased since" in text_of(
        home, "releases/2026.8.1/index.html"
    )
    assert [path.name for path in home.glob("public/**/*.zip")] == ["mcp-rollcall-2026.9.1-r2.zip"]
    assert frozen.items() <= bytes_in(home / "releases", home / "report/editions").items()


@pytest.mark.slow
def test_with_every_scan_void_all_say_so_and_an_edition_that_holds_again_is_the_current_one(home):
    for day in ("2026-08-01", "2026-09-01"):
        mark(home / "scans" / day, "void", "The list was wrong")
    republish(home, **ABOUT)
    for name in ("index", "dataset/index", "releases/2026.9.1/index", "report/editions/2026-09-01/tools"):
        assert "withdrawn" in text_of(home, f"{name}.html"), name
    assert broken_links(pages_of(home / "public")) == set() and not list(home.glob("public/dataset/*.parquet"))

    mark(home / "scans/2026-09-01", "accept", "It was right")
    republish(home, **ABOUT)
    assert "1 earlier scan was withdrawn" in text_of(home, "report/editions/2026-09-01/index.html")
    mark(home / "scans/2026-08-01", "accept", "It was right")
    republish(home, **ABOUT)
    current = {name: erratum["current"] for name, erratum in json.loads(text_of(home, "report/errata.json")).items()}
    assert current == {"2026-09-01-r2": False, "2026-09-01": True, "2026-08-01": False}


@pytest.mark.slow
def test_editions_that_were_restored_from_it_get_no_second_notice(home):
    before = bytes_in(home / "public/report/editions")
    shutil.rmtree(home / "report")
    shutil.copytree(home / "public/report", home / "report")
    republish(home, **ABOUT)
    assert bytes_in(home / "public/report/editions") == before


@pytest.mark.parametrize("url", ["https://x.example/a", "https://X.example/a/", "https://x.example/a/index.html#top"])
def test_a_citation_has_the_editions_address_and_escapes_tex(url):
    about = Publication("100% of {R&D}", ("Doe, Jo", "Smith and Sons"), url=url, doi="10.5281/zenodo.1")
    citation = citing.of_edition(about, {"started_at": "2026-09-01T00:00:00Z", "synthetic": False}, "s-r2", 2)
    address = "https://x.example/a/report/editions/s-r2/index.html"
    assert citation.text == (
        "Doe, Jo; Smith and Sons (2026). 100% of {R&D}. Edition of 1 September 2026, correction 1. "
        f"{address} https://doi.org/10.5281/zenodo.1"
    )
    assert citation.bibtex.splitlines()[1:3] == [
        "  author = {Doe, Jo and {Smith and Sons}},",
        r"  title = {{100\% of \textbraceleft{}R\&D\textbraceright{}}},",
    ]


@pytest.mark.parametrize("depth, sent", [("quick", {Depth.QUICK}), ("census", {Depth.QUICK, Depth.CENSUS})])
def test_operators_see_the_probes_of_that_depth_and_lines_that_do_opt_out(tmp_path, depth, sent):
    page = operators.page(Publication(), find_scans([september(tmp_path / "scan", options={"depth": depth})]))
    sections = {section.id: section for section in page.sections}
    assert [name for _, name, _ in sections["sent"].entries] == [name for name in PROBES if PROBES[name].depth in sent]
    robots = Robots(sections["opt-out"].snippets[0][1].encode())
    assert robots.disallows_us(parse_url("https://x.example/mcp"), obey_all=False)


@pytest.mark.slow
def test_forget_drops_the_last_copy_of_an_emptied_release_and_spares_a_lookup_that_names_nobody(home):
    shutil.rmtree(home / "releases/2026.8.1")
    assert not forget(["nobody.org"], home / "scans", for_real=True).published
    assert not list(home.glob("public/releases/2026.8.1/*.[zp]*")) and "h7.org" in text_of(
        home, "report/lookup/index.js"
    )
    assert broken_links(pages_of(home / "public")) == set()
