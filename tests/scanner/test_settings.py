"""One record of settings, from flags and a file."""

import json

import pytest

from checks.errors import RollcallError
from scanner.settings import Settings, make_settings
from tests.support.command import cli
from tests.support.handlers import server
from tests.support.scanning import Scanned, target_file


def test_a_file_and_flags_make_one_scan(world, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    urls = [world.add(name, server()) for name in ("kept", "filed", "flagged")]
    target_file(home, urls)
    (home / "out.txt").write_text("filed.localhost")
    (tmp_path / "more.txt").write_text("flagged.localhost")
    text = 'targets = "targets.txt"\nexclude = "out.txt"\nAllow-Network = ["127.0.0.1/32"]\nhost_rate = 0\n'
    (home / "rollcall.toml").write_text(text + 'depth = "Quick"\ntimeout = "3"\nseries = "mine"', encoding="utf-8-sig")
    flags = ["--timeout", 10, "--exclude", "more.txt", "--out", "scan"]
    cli("scan", "--settings", "home/rollcall.toml", *flags, cwd=tmp_path)
    manifest = Scanned(tmp_path / "scan").manifest
    assert (manifest["series"], manifest["options"]["depth"], manifest["options"]["timeout"]) == ("mine", "quick", 10)
    assert manifest["summary"]["access_reason"] == {"opted_out": 2, "answered": 1}


@pytest.mark.parametrize(
    "text, cause",
    [
        ("timeuot = 3", "no setting 'timeuot' there; did you mean timeout"),
        ('timeout = "soon"', "timeout has a value that does not fit"),
        ("timeout = 0", "more than 0"),
        ("depth = quick", "not valid TOML.*line 1"),
        ('depth = "full"', "quick or census"),
        ("host-rate = 1\nhost_rate = 2", "sets host_rate twice"),
        ("targets = 7", "targets has a value that does not fit"),
        ('licence = "MIT"', "go above .publication., and a release's below"),
        ("[scan]\ntimeout = 3", "has the table .scan."),
        ('series = "a/b"', "up to 64 letters"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "rollcall.toml").write_text(text)
    with pytest.raises(RollcallError, match=cause):
        make_settings({}, tmp_path / "rollcall.toml")


def test_a_files_credentials_go_to_no_other_registry_and_into_no_record(tmp_path):
    (tmp_path / "rollcall.toml").write_text('registry = "https://a.net"\nregistry_header = "X-Key: s3cret"')
    filed = make_settings({}, tmp_path / "rollcall.toml")
    assert filed.registry_headers == {"X-Key": "s3cret"} and "s3cret" not in json.dumps(filed.described()) + repr(filed)
    assert make_settings({"registry": "https://b.net"}, tmp_path / "rollcall.toml") == Settings("https://b.net")
