"""How the command ends when it cannot run at all."""

import sys
from types import SimpleNamespace

import pytest

from mcp_rollcall import __main__ as entry_point
from mcp_rollcall.cli import main


def test_where_the_platform_reads_win32_it_names_wsl(monkeypatch, capsys):
    monkeypatch.setattr(entry_point, "sys", SimpleNamespace(platform="win32", stderr=sys.stderr, exit=sys.exit))
    with pytest.raises(SystemExit, match="2"):
        entry_point.main()
    assert "WSL" in capsys.readouterr().err


def test_a_crash_has_an_exit_status_of_its_own(monkeypatch, capsys):
    monkeypatch.setattr(main.signal, "signal", lambda *_: None)
    monkeypatch.setattr(main.logging.getLogger("scanner"), "handlers", [])
    with pytest.raises(SystemExit) as end:
        main.run(lambda **_: 1 / 0)
    assert end.value.code == 3
    assert "ZeroDivisionError" in capsys.readouterr().err
