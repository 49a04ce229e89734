"""After `forget`, the name is in no file but exclude.txt, and nothing else is lost."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from checks.errors import RollcallError
from checks.observation.transcript import Depth
from mcp_rollcall.demo import content
from mcp_rollcall.demo.loopback import Response
from mcp_rollcall.demo.registry import Registry, entry
from mcp_rollcall.routines.forget import forget
from mcp_rollcall.routines.opt_outs import left_out_of
from scanner.formats.folder import ScanFolder
from scanner.formats.scans import damage_in, readable_scans, scans_in
from scanner.grading.regrade import regrade
from scanner.optout.redaction import Redactor
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import cli
from tests.support.files import ROOT, bytes_in, edit_manifest, everything_in, files_naming
from tests.support.handlers import redirect_to, server
from tests.support.scanning import VERDICTS, Scanned
from tests.support.world import LOOPBACK, World

THEIRS = "ghost.localhost"


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """A scan of a registry and one of a spreadsheet, with the servers still there for the next."""
    folder = tmp_path_factory.mktemp("scenario") / "scans"
    with World() as world:
        urls = {name: world.add(name, server("dual")) for name in ("ghost", "api.ghost", "noghost", "second")}
        urls["alias"] = world.add("alias", redirect_to(urls["ghost"]))
        mention = content.tool("ask", f"Asks\n{THEIRS.upper()}, or {urls['ghost']}.", read_only=True)
        urls["mention"] = world.add("mention", server("dual", tools=[mention]))
        urls["binary"] = world.add("binary", lambda _: Response(body=b"\xff\xfe see " + THEIRS.encode()))
        entries = [entry(f"net.p{n}/server", [url]) for n, url in enumerate(urls.values())]
        entries.append(entry("net.mixed/two", [urls["api.ghost"], urls["second"]], "2025-01-01T00:00:00Z"))
        entries.append(entry("net.p0/tenant", [f"https://{{tenant}}.{THEIRS}/mcp"], status="deprecated"))
        settings = Settings(world.add("registry", Registry(entries), "", whole_host=True), host_rate=0)
        settings = replace(settings, allow_network=(LOOPBACK,), timeout=3)
        run_scan(settings, folder / "1")
        sheet = folder.parent / "list.csv"
        sheet.write_text(f"# without {THEIRS}?\nName;URL\na;{urls['ghost']}\nb;{urls['second']}\n", encoding="utf-16")
        listed = replace(settings, registry=None, targets=sheet, depth=Depth.QUICK, exclude=(f"api.{THEIRS}",))
        run_scan(listed, folder / "2")
        yield SimpleNamespace(folder=folder, urls=urls, world=world, settings=settings, listed=listed)


@pytest.fixture
def scans(scenario, tmp_path):
    return shutil.copytree(scenario.folder, tmp_path / "scans")


@pytest.mark.slow
def test_the_name_is_gone_for_good_and_the_rest_stays(scenario, scans):
    before = Scanned(scans / "1").table("endpoints")[VERDICTS].rows()
    regrade(scans / "1")
    cli("export", scans, "--out", scans.parent / "releases/1")
    (scans / "exclude.txt").write_text("# by mail\nother.net")
    printed = cli("forget", THEIRS, "--in", scans, "--yes").stdout
    assert "Erased 2 endpoints and 4 entries of 3 publishers (a, net.p0, net.p1) from 2 of 2 scans." in printed
    assert f"Still names them: {scans.parent / 'releases/1'}" in printed
    assert (scans / "exclude.txt").read_text() == f"# by mail\nother.net\nforget:{THEIRS}\n"
    after = Scanned(scans / "1")
    after.assert_row(scenario.urls["alias"], access_reason="opted_out", tool_count=None)
    assert sum(row in before for row in after.table("endpoints")[VERDICTS].rows()) == 4
    assert after.table("listings").filter(name="net.mixed/two")["url"].to_list() == [scenario.urls["second"]]
    assert [each["endpoints"] for each in after.manifest["forgotten"]] == [2]
    assert Scanned(scans / "2").table("entries")["name"].to_list() == ["b"]

    scenario.world.requests.clear()
    regrade(scans / "1")
    run_scan(scenario.settings, scans / "3")
    run_scan(replace(scenario.listed, exclude=()), scans / "4")
    assert not scenario.world.to("ghost") + scenario.world.to("api.ghost")
    assert Scanned(scans / "3").rows.keys() == after.rows.keys()
    assert {
        file for file, text in everything_in(scans).items() if THEIRS in text.lower().replace(f"no{THEIRS}", "")
    } == {"exclude.txt"}
    assert not files_naming("net.p0", scans) and not any(map(damage_in, readable_scans(scans)[0]))


@pytest.mark.parametrize(
    "who, endpoints, entries",
    [
        ("{ghost}", 1, {"net.p0/server"}),
        ("{id}", 1, {"net.p0/server"}),
        (f"API.{THEIRS}", 1, {"net.p1/server"}),
        ("net.p0", 1, {"net.p0/server", "net.p0/tenant"}),
        ("net.mixed/two", 0, {"net.mixed/two"}),  # others list its URLs too
        ("127.0.0.0/8", 7, {*(f"net.p{n}/server" for n in range(7)), "net.mixed/two"}),
        ("nobody.net", 0, set()),
    ],
)
def test_without_yes_it_only_says_what_would_go(scenario, who, endpoints, entries):
    id_ = Scanned(scenario.folder / "1").rows[scenario.urls["ghost"]]["endpoint_id"]
    before = bytes_in(scenario.folder)
    erased = forget([who.format(ghost=scenario.urls["ghost"], id=id_)], scenario.folder, for_real=False).by_scan
    assert (len(erased[scenario.folder / "1"].endpoints), erased[scenario.folder / "1"].entries) == (endpoints, entries)
    assert bytes_in(scenario.folder) == before


@pytest.mark.parametrize("who", ["0123456789abcdef", "ops@acme.net", "net"])
def test_what_could_mean_too_much_or_nothing_is_refused(scenario, who):
    with pytest.raises(RollcallError, match=who):
        forget([who], scenario.folder, for_real=True)
    assert not (scenario.folder / "exclude.txt").exists()


@pytest.mark.slow
@pytest.mark.parametrize("step", ["save", "_move_in"])
def test_interrupted_midway_it_loses_nothing_and_can_be_run_again(scans, monkeypatch, step):
    real = getattr(ScanFolder, step)

    def die(folder, manifest):
        if folder.path == scans / "1" and manifest.get("forgotten"):
            raise KeyboardInterrupt
        real(folder, manifest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ScanFolder, step, die)
        forget(["net.mixed"], scans, for_real=True)
    assert not any(map(damage_in, readable_scans(scans)[0]))
    assert not forget(["net.mixed"], scans, for_real=True).problems
    assert files_naming("net.mixed", scans) == {"exclude.txt"}
    assert (len(Scanned(scans / "1").rows), len(Scanned(scans / "1").manifest["forgotten"])) == (7, 1)


@pytest.mark.slow
def test_an_unfinished_scan_and_one_of_format_1_forget_too(scenario, scans):
    shutil.copytree(ROOT / "tests/fixtures/format-1", scans / "0")
    host = Scanned(scans / "0").table("endpoints")["host"][0]
    edit_manifest(scans / "1", status="running", checksums={})
    for table in (scans / "1").glob("*.parquet"):
        table.unlink()
    assert not forget([host, "second.localhost"], scans, for_real=True).problems
    run_scan(scenario.settings, scans / "1")
    assert files_naming(f"/{host}", scans) | files_naming("second.localhost", scans) == {"exclude.txt"}
    assert (len(Scanned(scans / "0").rows), len(Scanned(scans / "1").rows)) == (5, 6)


@pytest.mark.slow
def test_a_scan_that_was_continued_after_a_stop_forgets_too(scenario, tmp_path):
    run_scan(replace(scenario.listed, deadline=0.001), tmp_path / "1")
    assert run_scan(scenario.listed, tmp_path / "1")["superseded"]
    assert not forget([THEIRS], tmp_path, for_real=True).problems
    assert files_naming(THEIRS, tmp_path) == {"exclude.txt"}
    assert [row["access"] for row in Scanned(tmp_path / "1").rows.values()] == ["open"]


@pytest.mark.parametrize("who", [THEIRS, "net.mixed/two"])
def test_scans_that_were_restored_from_before_an_erasure_cause_a_warning(scans, caplog, who):
    (scans / "exclude.txt").write_text(f"forget:{who}\n")
    left_out_of(scans_in(scans / "1"))
    assert "Run `forget` again" in caplog.text

    forget([who], scans, for_real=True)
    caplog.clear()
    left_out_of(scans_in(scans / "1"))
    assert "Run `forget` again" not in caplog.text


def test_a_malformed_entry_goes_only_if_it_names_them():
    theirs, other = ({"server": {"name": 7, "remotes": f"http://{host}/"}} for host in (THEIRS, "other.localhost"))
    assert Redactor([f"forget:{THEIRS}"]).page({"servers": [theirs, other]}) == {"servers": [other]}


@pytest.mark.parametrize(
    "item, theirs, others",
    [
        ("acme.co", r"a.ACME.co. \nacme.co x%2Facme.co acme.co:1/x", "acme.co.uk myacme.co my-acme.co acme.com"),
        ("net.acme/x", r"net.acme/x:1.0 net.acme\/x net.acme%2Fx", "net.acme/xy net.acme/x.y net.acme net.acme/x-2"),
        (
            "https://a.net/",
            "https://a.net https://a.net/?k=1",
            "a.net https://b.a.net/ https://a.net/mcp https://a.net:8/",
        ),
        ("10.0.0.1/32", "http://10.0.0.1:80/", "10.0.0.12 110.0.0.1"),
    ],
)
def test_a_name_is_told_from_its_lookalikes(item, theirs, others):
    redactor = Redactor([f"forget:{item}"])
    assert all(map(redactor.mentions, theirs.split())) and not any(map(redactor.mentions, others.split()))


@pytest.mark.slow
def test_forget_deletes_only_what_we_wrote(tmp_path):
    scan = ScanFolder(shutil.copytree(ROOT / "tests/fixtures/format-2", tmp_path / "scan"))
    scan.keep_previous("earlier")
    names = ["scan/previous/notes", "scan/previous/earlier/notes", "scan/notes.tmp", "scan/.work-notes/1"]
    names += ["exclude.txt.tmp", ".history/history.notes"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine")
    forget(["modern.localhost"], tmp_path, for_real=True)
    assert all((tmp_path / name).exists() for name in names) and not list(scan.previous.rglob("*.parquet"))
