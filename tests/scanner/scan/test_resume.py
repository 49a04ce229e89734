"""No crash, signal or full disk costs a scan its work."""

import os
import resource
import shutil
import signal
from collections import Counter

import pytest

from checks.errors import RollcallError
from mcp_rollcall.demo.loopback import Response, as_page
from mcp_rollcall.demo.registry import Registry, entry
from scanner.formats.records import read_records, segments
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import FAST, cli, one_line_error, started, wait_for
from tests.support.files import flip
from tests.support.handlers import SILENCE, delayed, on, server
from tests.support.scanning import Scanned, target_file
from tests.support.world import LOOPBACK, World


def saved(out):
    return list(read_records(out / "raw/visits"))


@pytest.mark.slow
def test_killed_in_the_walk_the_crawl_and_after_it_the_same_command_ends_with_one_row_an_endpoint(tmp_path):
    out = tmp_path / "out"
    with World(latency=0.005) as world:
        urls = [world.add(f"h{n % 3}", server(offers=("tools",)), f"/{n}") for n in range(120)]
        registry = Registry([entry(f"test.acme/s{n}", [url]) for n, url in enumerate(urls)])
        stalls = True
        address = world.add(
            "registry", lambda r: SILENCE if stalls and "cursor" in r.target else registry(r), "/v0.1/servers"
        )
        command = ["scan", "--registry", address.removesuffix("/v0.1/servers"), "--out", out, *FAST]
        with started(*command):  # in the registry walk
            wait_for(lambda: len(world.to("registry")) == 2)
        stalls = False
        with started(*command):  # in the crawl
            wait_for(lambda: len(saved(out)) >= 10)
            assert "in use" in one_line_error("regrade", out)
        with segments(out / "raw/visits")[-1].open("ab") as file:
            file.write(b"\x1f\x8b\x08 a torn record")
        registry.entries.clear()
        with started(*command):  # in grading or writing
            wait_for(lambda: len(saved(out)) == len(urls))
        if not (out / "endpoints.parquet").exists() or Scanned(out).manifest["status"] == "running":
            cli(*command)
    scanned = Scanned(out)
    assert sorted(scanned.table("endpoints")["url"]) == sorted(urls)
    assert scanned.manifest["summary"]["access"] == {"open": 120}
    assert len(world.to("registry")) == 3  # the first page was not asked for again
    visits = Counter(request.path for request in world.requests if request.method == "server/discover")
    assert visits.total() <= len(urls) + 12
    before = (out / "endpoints.parquet").read_bytes()
    assert "never overwritten" in one_line_error(*command)
    assert (out / "endpoints.parquet").read_bytes() == before


def test_damage_in_an_unfinished_scan_is_named_with_a_mend_that_works(world, tmp_path):
    out = tmp_path / "out"
    url = world.add("one", server())
    registry = Registry([entry(f"test.acme/s{n}", [url] if n == 0 else []) for n in range(250)])
    refuses_page_3 = True

    def serve_registry(request):
        return as_page(410) if refuses_page_3 and "200" in request.target else registry(request)

    address = world.add("registry", serve_registry, "", whole_host=True)
    settings = Settings(address, host_rate=0, patience=0, allow_network=(LOOPBACK,))
    with pytest.raises(RollcallError, match="to continue"):
        run_scan(settings, out)
    refuses_page_3 = False
    pages = out / "raw/registry/000001.jsonl.gz"
    flip(pages, 100)
    with pytest.raises(RollcallError, match=f"{pages} is damaged; delete {pages.parent} to"):
        run_scan(settings, out)
    shutil.rmtree(pages.parent)
    assert run_scan(settings, out)["funnel"]["entries"] == 250


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_closes_sessions_saves_and_says_how_to_continue(world, tmp_path, stop):
    stalled = server("stateful")
    late = server("stateful")
    out = tmp_path / "out"
    urls = [world.add("done", server()), world.add("stalled", on("tools/list", SILENCE, stalled, times=1))]
    urls.append(world.add("late", on("initialize", delayed(late, 1.5), late, times=1)))
    (tmp_path / "exclude.txt").write_text("optout.localhost\n")
    urls += [world.add("stalled", server(), "/next")]
    command = ["scan", "--targets", target_file(tmp_path, urls), "--out", out, *FAST, "--timeout", "60"]
    with started(*command, "--exclude", tmp_path / "exclude.txt") as process:
        wait_for(lambda: saved(out) and late.sessions and "tools/list" in [r.method for r in world.to("stalled")])
        os.killpg(process.pid, stop)
        errors = process.communicate(timeout=30)[1]
    assert process.returncode == 128 + stop
    assert f"--out {out}" in errors and "Traceback" not in errors
    assert not stalled.sessions and not late.sessions

    assert "--depth was census, now quick" in one_line_error(*command, "--depth", "quick")
    assert "unfinished" in one_line_error("report", out, "--out", tmp_path / "report")
    assert "--timeout was 60.0, now 5.0" in cli(*command, "--timeout", "5").stderr
    scanned = Scanned(out)
    assert scanned.manifest["summary"]["access"] == {"open": 4}
    assert scanned.manifest["options"]["exclude"] == ["optout.localhost"]
    assert [request.method for request in world.to("done")].count("initialize") == 1


def test_a_second_scan_of_a_folder_in_use_is_refused(world, tmp_path):
    listed = target_file(tmp_path, [world.add("slow", lambda _: SILENCE)])
    command = ["scan", "--targets", listed, "--out", tmp_path / "out", *FAST, "--timeout", "60"]
    with started(*command):
        wait_for(lambda: world.probes_to("slow"))
        assert "in use" in one_line_error(*command)


@pytest.mark.slow
def test_a_write_that_passes_the_file_size_limit_loses_nothing_that_was_saved(world, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    def bulky(request):  # slow, so that visits are saved in several batches, and impossible to compress
        return Response(body=b"<" + os.urandom(2_000), delay=0.02)

    urls = [world.add("host", bulky, f"/{n}") for n in range(20)]
    out = tmp_path / "out"
    command = ["scan", "--targets", target_file(tmp_path, urls), "--out", out, *FAST]
    full = cli(*command, expect=2, preexec_fn=small_disk, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "what was saved is safe" in full.stderr.splitlines()[-1]
    kept = {visit["url"] for visit in saved(out)}
    assert 0 < len(kept) < len(urls)
    world.requests.clear()
    cli(*command)
    assert Scanned(out).rows.keys() == set(urls)
    assert not {request.path for request in world.requests} & {"/" + url.rpartition("/")[2] for url in kept}


def test_what_cannot_run_says_why_in_one_line(world, tmp_path):
    listed = target_file(tmp_path, [world.add("a", server())])
    out = tmp_path / "out"
    assert "No such file" in one_line_error("scan", "--targets", tmp_path / "absent.txt", "--out", out)
    assert "cannot write to" in one_line_error("scan", "--targets", listed, "--out", listed / "below-a-file")
    assert "holds other files" in one_line_error("scan", "--targets", listed, "--out", tmp_path)
    down = world.add("registry", lambda _: as_page(503), "", whole_host=True)
    assert "cannot be reached: HTTP 503" in one_line_error("scan", "--registry", down, "--out", out, "--patience", 1)
    assert not out.exists()
