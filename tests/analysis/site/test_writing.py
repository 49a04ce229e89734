"""Putting a site's files in a folder, beside those of its owner."""

import ctypes
from types import SimpleNamespace

import pytest

from analysis.site.writing import write_files
from checks.errors import RollcallError
from scanner.formats import files


def test_the_site_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write_files(tmp_path, [("index.html", "old"), ("figures/old.csv", "old"), ("lookup/0.js", "names")])
    for name in ("CNAME", "figures/mine.png"):
        (tmp_path / name).write_text("mine")
    write_files(tmp_path, [("index.html", "new"), ("figures/new.csv", "new")])
    found = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("[!.]*")}
    assert found == {"CNAME", "index.html", "figures", "figures/mine.png", "figures/new.csv"}


def test_a_file_of_the_users_survives_being_in_the_way_and_a_false_index(tmp_path):
    out = tmp_path / "site"
    (out / "notes").mkdir(parents=True)
    for path in (out / "index.html", out / "notes/1", tmp_path / "outside"):
        path.write_text("mine")
    with pytest.raises(RollcallError, match=r"index\.html was not written by mcp-rollcall"):
        write_files(out, [("index.html", "ours")])
    (out / ".site-files").write_text(f"notes\n../outside\n{tmp_path / 'outside'}\n.\n")
    write_files(out, [("other.html", "ours")])
    assert [path.read_text() for path in (out / "index.html", out / "notes/1", tmp_path / "outside")] == ["mine"] * 3


def test_without_renameat2_a_folder_is_swapped_by_calling_a_stand_in_for_renamex_np(tmp_path, monkeypatch):
    linux = ctypes.CDLL(None)
    flags = []

    def renamex_np(one, other, flag):
        flags.append(flag)
        return linux.renameat2(-100, one, -100, other, 2)

    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(renamex_np=renamex_np))
    for text in ("old", "new"):
        write_files(tmp_path / "site", [("index.html", text)])
    assert (flags, (tmp_path / "site/index.html").read_text()) == ([2], "new")


def test_where_files_cannot_be_linked_they_are_copied(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError

    (tmp_path / "table").write_text("rows")
    monkeypatch.setattr(files.os, "link", refuse)
    write_files(tmp_path / "site", [("a/b/table", tmp_path / "table")])
    assert (tmp_path / "site/a/b/table").read_text() == "rows"
