"""What was written against a release, or by one, keeps working."""

import os
import shutil
import subprocess
import sys

import pytest

from mcp_rollcall.cli.main import app_for
from mcp_rollcall.demo.ecosystem import REGISTRY_HOST, Ecosystem
from mcp_rollcall.demo.loopback import LoopbackServer
from scanner.formats.records import read_records
from scanner.grading.regrade import regrade
from tests.support.command import FAST, cli, wait_for
from tests.support.files import ROOT
from tests.support.handlers import server
from tests.support.releases import FIRST_RELEASE, WITHOUT_THIS_CHECKOUT, unpack_release
from tests.support.scanning import VERDICTS, Scanned
from tests.support.surface import surface


@pytest.mark.slow
def test_every_released_command_flag_column_field_rule_and_python_name_is_there(demo, world, tmp_path):
    released = set((ROOT / "tests/fixtures/surface.txt").read_text().splitlines())
    assert released - surface(app_for(), demo[0] / "scans", tmp_path, world.add("checked", server("dual"))) == set()


@pytest.mark.parametrize("hider", ["analysis.py", "checks.py", "scanner.py", "checks/__init__.py"])
def test_a_users_file_that_hides_one_of_our_packages_is_named(tmp_path, hider):
    (tmp_path / hider).parent.mkdir(exist_ok=True)
    (tmp_path / hider).write_text("raise SystemExit('it was run')")
    done = subprocess.run([sys.executable, "-c", "import mcp_rollcall"], cwd=tmp_path, capture_output=True, text=True)
    assert f"{tmp_path / hider.removesuffix('/__init__.py')} hides" in done.stderr.splitlines()[-1]


@pytest.mark.slow
def test_scans_that_the_first_release_wrote_or_began_get_the_same_verdicts(tmp_path):
    unpack_release(FIRST_RELEASE, tmp_path, "checks", "scanner", "analysis")
    guarded = os.environ | WITHOUT_THIS_CHECKOUT
    ecosystem = Ecosystem([20, *[1] * 60])
    begun = tmp_path / "begun"
    with LoopbackServer(ecosystem, latency=0.01) as listener:
        ecosystem.stage(listener.port, 0.45)
        scan = ["scan", "--registry", f"http://{REGISTRY_HOST}:{listener.port}", *FAST, "--timeout", "5", "--out"]
        released = [sys.executable, "-m", "scanner", *scan]
        subprocess.run([*released, "finished"], cwd=tmp_path, env=guarded, check=True)
        with subprocess.Popen([*released, begun], cwd=tmp_path, env=guarded) as process:
            wait_for(lambda: len(list(read_records(begun / "raw/visits"))) > 10)
            process.kill()
        assert not (begun / "endpoints.parquet").exists()
        cli(*scan, begun)
    regraded = shutil.copytree(tmp_path / "finished", tmp_path / "regraded")
    regrade(regraded)
    first = Scanned(tmp_path / "finished")
    findings = first.table("findings")["endpoint_id", "rule", "level", "outcome"]
    for scanned in map(Scanned, (regraded, begun)):
        assert sorted(scanned.table("endpoints")[VERDICTS].rows()) == sorted(first.table("endpoints")[VERDICTS].rows())
        assert scanned.table("entries").filter(status="active").height == first.manifest["funnel"]["active_latest"]
    decided = findings.filter(findings["outcome"].is_in(["pass", "fail"]))
    assert decided.join(Scanned(regraded).table("findings"), on=findings.columns, how="anti").is_empty()
