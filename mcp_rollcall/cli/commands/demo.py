"""The `demo` and `demo serve` commands."""

import shutil
import threading
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from checks.errors import RollcallError
from mcp_rollcall.cli.commands.report import report
from mcp_rollcall.cli.flags import option
from mcp_rollcall.cli.help import Command, Group
from mcp_rollcall.cli.scan_summary import say_summary
from mcp_rollcall.cli.terminal import print_table, say, show_progress
from mcp_rollcall.demo.ecosystem import REGISTRY_HOST, Ecosystem
from mcp_rollcall.demo.flaws import FLAWS, flawed_server
from mcp_rollcall.demo.loopback import LoopbackServer
from mcp_rollcall.demo.stdio import serve_stdio
from mcp_rollcall.demo.wall import DEMO_TOKEN
from scanner.formats.folder import ScanFolder
from scanner.scan.run import run_scan
from scanner.settings import Settings


class Stage(NamedTuple):
    """One of the demo's scans."""

    folder: str
    day: str  # that it is dated
    migration: float  # how far the move to 2026-07-28 has got, from 0 to 1
    last_month: int  # in which its newest entries were published


STAGES = (
    Stage("1-early", "2026-08-01", 0.1, 7),
    Stage("1a-september", "2026-09-01", 0.2, 8),
    Stage("1b-october", "2026-10-01", 0.33, 9),
    Stage("2-later", "2026-11-01", 0.45, 10),
)

app = typer.Typer(cls=Group, invoke_without_command=True, rich_markup_mode=None)


class ServerKind(StrEnum):
    MODERN = "modern"
    DUAL = "dual"
    LEGACY = "legacy"
    STATEFUL = "stateful"
    SSE = "sse"
    WALL = "wall"


@app.callback()
def demo(
    context: typer.Context,
    out: Annotated[Path, option("DIR", "Where to write the scans and the report.")] = Path("data/demo"),
) -> None:
    """Scan synthetic servers on this machine, and write a report.

    It invents a registry and its servers, and scans them as they would be in four successive months. It needs no
    network, and nothing in it describes the real registry.
    """
    if context.invoked_subcommand:
        return
    folders = [ScanFolder(out / "scans" / stage.folder) for stage in STAGES]
    for folder in folders:
        if folder.manifest_file.exists() and folder.manifest()["synthetic"]:  # an earlier demo's, and nothing else
            shutil.rmtree(folder.path)
    ecosystem = Ecosystem()
    with LoopbackServer(ecosystem) as listener:
        registry = f"http://{REGISTRY_HOST}:{listener.port}"
        settings = Settings(registry, timeout=3.0, host_rate=0, allow_network=("127.0.0.1/32",), series="demo")
        for step, (folder, stage) in enumerate(zip(folders, STAGES, strict=True)):
            ecosystem.stage(listener.port, stage.migration, stage.last_month, step)
            manifest = run_scan(settings, folder.path, show_progress, synthetic=True)
            say_summary(manifest)
            dates = {"started_at": f"{stage.day}T03:00:00.000Z", "finished_at": f"{stage.day}T03:01:00.000Z"}
            folder.save(manifest | dates)
    report([folder.path for folder in folders], out / "report")


@app.command(cls=Command)
def serve(
    flaws: Annotated[
        list[str] | None, option("FLAW", "Give it this flaw, usually the id of a rule to break. Repeatable.", "--break")
    ] = None,
    kind: Annotated[
        ServerKind | None,
        option(
            "KIND",
            "modern (2026-07-28 only), dual (both eras), legacy, stateful (legacy with sessions), sse (HTTP+SSE) or "
            "wall (behind OAuth). Default: the kind that shows the flaw, or modern.",
        ),
    ] = None,
    port: Annotated[int, option("PORT", "The port on 127.0.0.1; 0 takes a free one.", min=0, max=65535)] = 8765,
    stdio: Annotated[bool, option(None, "Serve on standard input and output instead.", "--stdio")] = False,
    list_breaks: Annotated[bool, option(None, "List the flaws, and exit.", "--list-breaks")] = False,
) -> None:
    """Serve one synthetic server, with any flaws that you choose.

    Point `check` at it to see a rule fail. It runs until Ctrl-C.
    """
    if list_breaks:
        print_table(("flaw", "server", "what it does"), [(name, *about) for name, about in FLAWS.items()])
        return
    flaws = flaws or []
    if unknown := [flaw for flaw in flaws if flaw not in FLAWS]:
        raise RollcallError(f"there is no flaw {unknown[0]!r}; --list-breaks lists them")
    default_kind = FLAWS[flaws[0]].server_kind if flaws else ServerKind.MODERN
    wanted = kind or default_kind
    if stdio or wanted == "stdio":
        say("Serving a synthetic server on standard input and output; run this after `check --`.")
        serve_stdio("legacy" if wanted in ("stateful", "sse", "stdio") else wanted, frozenset(flaws))
        return
    try:
        with LoopbackServer(flawed_server(wanted, flaws), port=port) as listener:
            print(f"http://127.0.0.1:{listener.port}/mcp", flush=True)
            token = f" The token {DEMO_TOKEN} opens it." if wanted == ServerKind.WALL else ""
            say(f"Serving a synthetic {wanted} server; Ctrl-C ends it.{token}")
            threading.Event().wait()
    except OSError as error:
        raise RollcallError(f"cannot serve on port {port}: {error.strerror}; choose another --port") from error
