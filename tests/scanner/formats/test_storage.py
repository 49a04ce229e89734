"""What keeps a scan folder whole when the power goes, a run is killed, or two runs meet."""

import os
import shutil
from pathlib import Path

import pytest

from checks.errors import RollcallError
from scanner.formats import records
from scanner.formats.files import checksum, files_under, replacing, write_atomically
from scanner.formats.folder import ScanFolder
from tests.support.files import ROOT, read_json

FIXTURES = ROOT / "tests/fixtures"


@pytest.fixture
def scan(tmp_path):
    return ScanFolder(shutil.copytree(FIXTURES / "format-2", tmp_path / "scan"))


@pytest.fixture
def synced(monkeypatch):
    names = []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: names.append(Path(f"/proc/self/fd/{descriptor}").resolve().name)
    )
    return names


def test_content_is_synced_before_the_name_that_vouches_for_it(scan, synced):
    write_atomically(scan.visits / "000002.jsonl.gz", b"new")
    assert synced == ["000002.jsonl.gz.tmp", "visits"]
    ready = scan.new_scratch() / "tables"
    ready.mkdir()
    (ready / "tools.parquet").write_text("new")
    scan.commit(scan.manifest(), ready)
    assert synced[2:] == ["tools.parquet", "000002.jsonl.gz", "tables", "scan.json.tmp", "scan"]
    noted = scan.manifest()["checksums"]
    assert noted["tools.parquet"] == noted["raw/visits/000002.jsonl.gz"] == checksum(scan.path / "tools.parquet")
    assert not list(scan.path.glob(".staged-*")) and ready.parent.parent == scan.path
    first = scan.manifest()["commit"]
    scan.commit(scan.manifest(), scan.new_scratch())
    assert scan.manifest()["commit"] != first, "or files that were only staged would pass for committed"


def test_a_commit_never_vouches_for_raw_data_that_has_changed_and_a_reader_that_it_overtakes_is_told(scan):
    before = scan.manifest()
    scan.listings_file.write_bytes(b"changed")
    ready = scan.new_scratch() / "tables"
    ready.mkdir()
    (ready / "tools.parquet").write_text("new")
    scan.commit(scan.manifest(), ready)
    with pytest.raises(RollcallError, match="rewritten while it was being read"):
        scan.verified(before, "tools.parquet")
    with pytest.raises(RollcallError, match=r"listings.jsonl.gz is damaged; mend it$"):
        scan.verify_raw(scan.manifest(), "mend it")
    scan.listings_file.unlink()
    with pytest.raises(RollcallError, match=r"listings.jsonl.gz is missing; restore"):
        scan.verify_raw(scan.manifest())


def test_the_next_run_finishes_what_was_committed_and_drops_the_rest(scan):
    whole = files_under(scan.path)
    staged = scan.path / f".staged-{scan.manifest()['commit']}"
    for folder in (staged, scan.path / ".staged-0123456789ab", scan.new_scratch()):
        folder.mkdir(exist_ok=True)
        (folder / "tools.parquet").write_text(folder.name)
    assert scan.locate(scan.manifest(), "tools.parquet") == staged / "tools.parquet"
    (scan.raw / "listings.jsonl.gz.tmp").write_text("half")
    with scan.locked():
        assert sorted(path for path in scan.path.rglob("*.*") if path.name != ".lock") == whole
        assert (scan.path / "tools.parquet").read_text() == staged.name
        with pytest.raises(RollcallError, match="in use"), ScanFolder(scan.path).locked():
            pass


def test_a_new_folder_is_private_and_takes_nobodys_place(tmp_path, scan):
    new = ScanFolder(tmp_path / "a/b")
    new.create()
    assert new.path.stat().st_mode & 0o777 == 0o700
    for ours in (".lock", "scan.json.tmp"):
        (new.path / ours).touch()
        new.create()
    scan.create()
    with pytest.raises(RollcallError, match="holds other files"):
        ScanFolder(tmp_path).create()


def test_what_we_write_to_is_no_longer_of_an_older_format(tmp_path):
    old = ScanFolder(shutil.copytree(FIXTURES / "format-1", tmp_path / "old"))
    old.keep_previous("kept")
    kept = old.path / "previous/kept"
    old.save(old.manifest())
    old.keep_previous("kept")
    assert [read_json(folder / "scan.json")["format_version"] for folder in (kept, old.path)] == [1, 2]
    assert len(list(kept.glob("*.parquet"))) == 5


def test_a_torn_end_is_no_gap_and_a_file_is_never_reopened(tmp_path):
    batches = [records.pack({"n": n, "noise": os.urandom(20_000).hex()}) for n in range(3)]
    torn = b"".join(batches)[:-5]
    holed = batches[0] + batches[1][:-5] + batches[2]
    assert [(records.has_gap(data), [each["n"] for each in records.unpack(data)]) for data in (torn, holed)] == [
        (False, [0, 1]),
        (True, [0, 2]),
    ]
    assert [each["n"] for each in records.unpack(torn, '"n":1')] == [1]
    for name in ("000001.jsonl.gz", "000002.jsonl.gz"):
        segment = records.next_segment(tmp_path / "a/b")
        segment.touch()
        assert segment.name == name


@pytest.mark.parametrize(
    "users_files", [{}, {"editions/1/index.html": "frozen"}, {"CNAME": "theirs"}, {"blog/1": "theirs"}]
)
def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path, users_files, synced):
    out = tmp_path / "out"
    ours = ("index.html", "stale.html", "figures/a.csv")

    def write(folder, texts):
        for name, text in texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def everything():
        return {os.path.relpath(path, out): path.read_text() for path in files_under(tmp_path)}

    old = {"index.html": "old", "stale.html": "old", "figures/a.csv": "old"} | users_files
    fresh = {"figures/b.csv": "new", "index.html": "new"}
    write(out, old)
    out.chmod(0o750)
    with pytest.raises(OSError, match="full"), replacing(out, "index.html", lambda _: ours) as new:
        write(new, {"index.html": "<ht"})
        raise OSError("the disk is full")
    assert everything() == old
    write(new, {"killed.html": "<ht"})
    with replacing(out, "index.html", lambda _: ours, kept=["editions"]) as new:
        write(new, fresh)
        staged = new.stat().st_ino
    assert (everything(), synced, out.stat().st_mode & 0o777) == (fresh | users_files, ["b.csv", "index.html"], 0o750)
    assert (out.stat().st_ino == staged) == ("blog/1" not in users_files), (
        "beside no other folder, it changes in one step"
    )
