"""What `scan` says of the URLs that it did not visit."""

from mcp_rollcall.demo.loopback import as_page
from tests.support.command import FAST, cli
from tests.support.handlers import OPT_OUT
from tests.support.world import OFF_LIMITS


def test_a_skipped_url_in_a_target_file_is_named_with_its_cause(tmp_path):
    (tmp_path / "mine.txt").write_text(f"http://{OFF_LIMITS}:9/mcp\n")
    said = cli("scan", "--targets", tmp_path / "mine.txt", "--out", tmp_path / "scan", *FAST).stderr
    assert "mine.txt: skipped 1 of 1 URLs (1 non_public_address). --allow-network allows" in said


def test_an_opt_out_is_confirmed(world, tmp_path):
    url = world.add("shy", lambda request: as_page(500))
    world.add("shy", lambda _: OPT_OUT, "/robots.txt")
    (tmp_path / "mine.txt").write_text(url)
    said = cli("scan", "--targets", tmp_path / "mine.txt", "--out", tmp_path / "scan", *FAST).stderr
    assert "Scan complete: 1 endpoint (1 not_probed).\n1 opted out, by robots.txt or by exclusion.\n" in said
    assert "skipped" not in said
