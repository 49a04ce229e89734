"""An opt-out follows its host through every month, and is remembered when robots.txt cannot be read."""

import json
import shutil
from types import SimpleNamespace

import polars as pl
import pytest

from analysis.db.selection import usable_scans
from checks.observation.transcript import Depth
from mcp_rollcall.demo.loopback import Response, as_page
from mcp_rollcall.demo.registry import Registry, entry
from mcp_rollcall.routines.opt_outs import left_out_of
from scanner.formats.scans import find_scans
from scanner.optout.exclusions import read_exclusions
from scanner.optout.robots import standing_opt_outs
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import cli
from tests.support.exports import exported
from tests.support.handlers import OPT_OUT, redirect_to, server
from tests.support.scanning import Scanned
from tests.support.world import LOOPBACK, World

# what each host's robots.txt answers in the third month, after an opt-out in the second
LATER = {
    "down": as_page(503),
    "missing": as_page(404),
    "shell": as_page(200, "My app"),
    "broken": Response(raw=b""),
    "withdrew": Response(body=b"User-agent: *\nAllow: /"),
}
NAMES = (*LATER, "moved", "flagged", "left", "by-name", "by-namespace", "paused", "plain", "alias")


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    registry = Registry()
    robots = {}
    with World() as world:
        urls = {name: world.add(name, server(), whole_host=True) for name in NAMES}
        for name in NAMES:
            world.add(name, lambda request: robots.get(request.host.split(".")[0]) or as_page(404), "/robots.txt")
        urls["redirect"] = world.add("alias", redirect_to(urls["down"]), "/old")
        address = world.add("registry", registry, "", whole_host=True)

        def scan(month, **more):
            world.requests.clear()
            registry.entries = [entry(f"net.{name}/server", [url]) for name, url in urls.items()]
            settings = Settings(address, depth=Depth.QUICK, host_rate=0, allow_network=(LOOPBACK,), **more)
            run_scan(settings, folder / month)
            return {request.host.split(".")[0] for request in world.requests if request.path != "/robots.txt"}

        scan("1")
        robots |= dict.fromkeys((*LATER, "moved"), OPT_OUT)
        urls["moved"] += "/v2"
        del urls["left"]
        (folder / "exclude.txt").write_text("left.localhost\nnet.by-name/server\nNET.by-namespace\npaused.localhost")
        second = scan("2", exclude=("flagged.localhost",))
        robots |= LATER
        del urls["moved"]
        (folder / "exclude.txt").write_text("left.localhost\nnet.by-name/server\nnet.by-namespace/*")
        third = scan("3")
    return SimpleNamespace(folder=folder, urls=urls, second=second, third=third)


def named_in(out):
    text = "".join(str(pl.read_parquet(file).to_dicts()) for file in out.glob("*.parquet"))
    return {name for name in (*NAMES, "redirect") if f"{name}.localhost" in text or f"net.{name}" in text}


def named_in_export_of(paths, out):
    return named_in(exported(usable_scans(paths, allow_partial=False)[0], out))


def test_nobody_who_opted_out_is_probed_until_a_robots_txt_that_can_be_read_says_so(months):
    assert months.second == {"registry", "plain", "alias"}
    assert months.third == months.second | {"withdrew", "paused", "flagged"}
    scanned = Scanned(months.folder / "3")
    for name in ("down", "missing", "shell", "broken", "by-name", "by-namespace"):
        scanned.assert_row(months.urls[name], access_reason="opted_out", request_count=0)
    standing = {host.split(".")[0] for host in standing_opt_outs(find_scans([months.folder]))}
    assert standing == {"down", "missing", "shell", "broken", "moved"}


@pytest.mark.parametrize("given", [".", pytest.param("1", marks=pytest.mark.slow)], ids=["all scans", "the first"])
def test_an_export_names_them_in_no_month(months, tmp_path, given):
    assert named_in_export_of([months.folder / given], tmp_path) == {"plain", "alias", "withdrew", "paused"}


@pytest.mark.slow
@pytest.mark.parametrize("status", ["partial", "running"])
def test_an_opt_out_that_was_seen_only_in_a_scan_that_is_not_published_counts(months, tmp_path, status):
    folder = shutil.copytree(months.folder, tmp_path / "scans", ignore=shutil.ignore_patterns("3", "exclude.txt"))
    manifest = Scanned(folder / "2").manifest | {"status": status}
    if status == "running":
        del manifest["opt_outs"]
    (folder / "2/scan.json").write_text(json.dumps(manifest))
    assert not named_in_export_of([folder / "1"], tmp_path / "out") & {*LATER, "moved", "flagged"}


@pytest.mark.slow
def test_export_takes_exclusions_and_warns_of_a_line_that_matches_nothing(months, tmp_path):
    (tmp_path / "more.csv").write_text("Opt-outs\n\nNamespace;Host\nnet.plain;\n;paused.localhost\n;plian.localhost\n")
    said = cli("export", months.folder, "--exclude", tmp_path / "more.csv", "--out", tmp_path / "out").stderr
    assert [line for line in said.splitlines() if "matches no" in line] == [
        "The exclusion plian.localhost matches no listed URL, host, entry or namespace."
    ]
    assert named_in(tmp_path / "out") == {"alias", "withdrew"}


def test_a_network_excludes_the_hosts_that_were_reached_in_it(months):
    assert len(left_out_of(find_scans([months.folder]), ["127.0.0.0/24"]).servers) == len(NAMES) + 1


def test_registry_names_namespaces_and_marks_in_normal_form(tmp_path):
    lines = "io.github.Me/Notes\nio.github.me/*\nacme/*\nForget: Acme.NET\nforget:https://a.net/mcp\nforget:10.0.0.1"
    (tmp_path / "exclude").write_text(lines)
    assert read_exclusions(tmp_path / "exclude") == [
        *("io.github.me/notes", "io.github.me/*", "acme/*"),
        *("forget:acme.net", "forget:https://a.net/mcp", "forget:10.0.0.1/32"),
    ]
