"""`run`, as cron calls it month after month."""

import os
import shutil
import signal
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import mcp_rollcall
from analysis.publication import Publication
from checks.errors import RollcallError
from checks.version import RULESET_VERSION
from mcp_rollcall.demo.ecosystem import REGISTRY_HOST, Ecosystem
from mcp_rollcall.demo.loopback import LoopbackServer, as_page
from mcp_rollcall.routines.run import run
from scanner.formats.folder import ScanFolder, exclusive_lock
from scanner.formats.records import read_records
from scanner.formats.scans import damage_in, find_scans, readable_scans
from scanner.settings import Settings
from tests.support.command import cli, started, wait_for
from tests.support.files import ROOT, bytes_in, edit_manifest, files_naming, flip, read_json
from tests.support.handlers import OPT_OUT
from tests.support.months import date_back, edit_manifests, republish
from tests.support.world import LOOPBACK

SERVING = ("legacy", "stateful", "homemade", "oauth")
SETTINGS = """
registry = "http://{host}:{port}"
allow_network = "127.0.0.1/32"
host_rate = 0
timeout = 3
patience = 1

[publication]
named = true
license = "cc by 4.0"
creators = ["The synthetic census"]
"""


def published(home):
    return bytes_in(home / "report", home / "dataset", home / "releases")


class MonthlyRuns:
    """A folder that cron keeps, and an ecosystem in which things go wrong."""

    def __init__(self, home):
        self.listener = LoopbackServer(self._serve)
        self.home = home
        self.scans = home / "scans"
        self.ecosystem = Ecosystem([6, *[1] * 30])
        early = [each for each in self.ecosystem.endpoints[6:] if each.kind in SERVING and each.month <= 3]
        self.opted_out_host = early[0].host
        self.erased_host = early[1].host
        self.robots_txt = as_page(404)  # of the host that opts out
        self.has_portal = False
        self._delay = 0

    def _serve(self, request):
        if self.has_portal and request.host != REGISTRY_HOST:
            return as_page(511, "Sign in to this network")
        if (request.host, request.path) == (self.opted_out_host, "/robots.txt"):
            return self.robots_txt
        return replace(self.ecosystem(request), delay=self._delay)

    @contextmanager
    def month(self, number):
        """Stage a month, let the caller make trouble, and then demand that `run` publishes."""
        self.ecosystem.stage(self.listener.port, number / 15, number + 2)
        yield
        assert cli("run", self.home).stdout.splitlines()[-1].startswith("Published: ")
        date_back(self.scans, number)

    def kill_a_run_when(self, condition):
        self._delay = 0.05
        with started("run", self.home) as process:
            wait_for(condition)
            os.killpg(process.pid, signal.SIGKILL)
        self._delay = 0

    def statuses(self):
        return [scan.status for scan in readable_scans(self.scans)[0]]

    def is_crawling(self):
        running = [scan.folder for scan in readable_scans(self.scans)[0] if scan.status == "running"]
        return any(len(list(read_records(folder / "raw/visits"))) > 2 for folder in running)


@pytest.mark.slow
def test_monthly_runs_outlast_kills_an_older_ruleset_an_opt_out_a_forget_and_an_outage(tmp_path):
    runs = MonthlyRuns(tmp_path)
    with runs.listener as listener:
        (tmp_path / "rollcall.toml").write_text(SETTINGS.format(host=REGISTRY_HOST, port=listener.port))
        with runs.month(1):
            runs.kill_a_run_when(runs.is_crawling)
        with runs.month(2):  # after the scan, and before all is published
            runs.kill_a_run_when(lambda: runs.statuses() == ["complete"] * 2)
        with runs.month(3):
            edit_manifests(runs.scans, ruleset_version=RULESET_VERSION - 1)
            runs.robots_txt = OPT_OUT
        with runs.month(4):
            runs.robots_txt = as_page(503)
            assert "Still names them" in cli("forget", runs.erased_host, "--in", runs.scans, "--yes").stdout
        with runs.month(5):
            before = published(tmp_path)
            runs.has_portal = True
            assert cli("run", tmp_path, expect=1).stdout.startswith("Not published: ")
            runs.has_portal = False
            assert published(tmp_path) == before
        with runs.month(12):  # nobody noticed this kill for weeks
            runs.kill_a_run_when(runs.is_crawling)
            date_back(runs.scans, 11.5)

    whole = [scan for scan in find_scans([runs.scans]) if scan.is_trusted]
    assert len(whole) == 6 and not any(map(damage_in, whole))
    assert {scan.manifest["ruleset_version"] for scan in whole} == {RULESET_VERSION}
    assert len(list(tmp_path.glob("releases/*"))) == len(list(tmp_path.glob("report/editions/*/"))) == 6
    assert len(list((runs.scans / "set-aside").iterdir())) == 1

    assert files_naming(runs.erased_host, runs.scans) == {"exclude.txt"}
    for host in (runs.opted_out_host, runs.erased_host):
        assert not files_naming(host, tmp_path / "dataset")
    query = mcp_rollcall.open_scan(*(scan.folder for scan in whole)).query
    assert (
        query(f"SELECT count(*) FROM endpoints WHERE host = '{runs.opted_out_host}' AND request_count > 0").item() == 2
    )

    figures = read_json(tmp_path / "report/aggregates.json")["figures"]
    ready = dict(query("SELECT scan_id, count(*) FILTER (readiness = 'ready') FROM endpoints GROUP BY ALL").rows())
    assert {row["scan_id"]: row["ready"] for row in figures["trend"]["rows"]} == ready
    terms = pl.DataFrame(figures["reconciliation"]["rows"]).group_by("base_id", "scan_id", "base")
    for old, new, _, change in terms.agg((pl.col("sign") * pl.col("n")).sum()).rows():
        assert ready[old] + change == ready[new]
    assert ready[whole[-1].id] > ready[whole[0].id]


@pytest.fixture
def home(tmp_path, no_charts):
    """A folder with two months behind it, the first from the first release."""
    for version in (1, 2):
        shutil.copytree(ROOT / f"tests/fixtures/format-{version}", tmp_path / f"scans/{version}")
    edit_manifests(tmp_path / "scans", series="by-hand")
    return tmp_path


@pytest.mark.slow
def test_what_is_stale_or_damaged_is_regraded_with_no_pile_and_one_lost_scan_spoils_no_other(home):
    flip(home / "scans/2/tools.parquet")
    ScanFolder(home / "scans/2").keep_previous("older")
    (home / "scans/3").mkdir()
    (home / "scans/3/scan.json").write_text("{")
    assert republish(home).summary.endswith("(2 scans; 1 damaged, as said above).")
    assert [len(list((home / f"scans/{n}/previous").iterdir())) for n in (1, 2)] == [1, 1]
    assert "host" not in pl.read_parquet_schema(home / "dataset/endpoints.parquet")
    first = {path: data for path, data in published(home).items() if "report" not in path.parts}
    republish(home)
    assert {path: data for path, data in published(home).items() if "report" not in path.parts} == first


@pytest.mark.parametrize("status", ["partial", "suspect"])
def test_a_scan_that_is_not_trusted_is_never_published(home, status):
    edit_manifests(home / "scans", status=status)
    shutil.rmtree(home / "scans/1")
    with pytest.raises(RollcallError, match="no complete scan"):
        republish(home)
    assert not published(home)


def test_a_locked_folder_is_refused_and_so_is_a_folder_of_scans(home):
    with exclusive_lock(home), pytest.raises(RollcallError, match="in use by another run"):
        republish(home)
    with pytest.raises(RollcallError, match="holds scans itself"):
        republish(home / "scans")


def test_a_pilot_is_not_for_publishing(home):
    with pytest.raises(RollcallError, match="pilot"):
        run(home, Settings(series="by-hand", per_host=1), Publication(), nullcontext, scan=False)


@pytest.mark.parametrize("note", [b"", b".", b"..", b"../kept", b"other", b"\xff\x00", None])
def test_the_note_of_a_run_under_way_deletes_nothing(home, world, note):
    for folder in (home / "kept", home / "scans/other"):
        folder.mkdir()
        (folder / "notes.txt").write_text("Mine.")
    before = {path for path in home.rglob("*") if path.is_file()}
    (home / ".under-way").write_bytes(bytes(home / "kept") if note is None else note)
    settings = Settings(registry=world.add("registry", lambda _: as_page(401), "/v0.1/servers"), series="by-hand")
    with pytest.raises(RollcallError, match="HTTP 401"):
        run(home, replace(settings, allow_network=(LOOPBACK,)), Publication(), nullcontext)
    assert all(path.exists() for path in before)


def test_a_scan_from_the_future_is_refused_by_name_until_it_is_void(home):
    shutil.copytree(home / "scans/2", home / "scans/3")
    in_ten_years = datetime.now(UTC) + timedelta(days=3650)
    edit_manifest(home / "scans/3", scan_id="ahead", started_at=in_ten_years.isoformat())
    for read in (lambda: republish(home), lambda: mcp_rollcall.open_scan(home / "scans")):
        with pytest.raises(RollcallError, match=r"scans/3 is dated 20\d\d-.* in the future"):
            read()
    cli("mark", home / "scans/3", "--void", "--why", "The clock was wrong")
    assert len(mcp_rollcall.open_scan(home / "scans").manifests) == 2
