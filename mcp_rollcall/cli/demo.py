"""The demo commands."""

import shutil
import threading
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from checks.errors import RollcallError
from mcp_rollcall.cli.analysing import report
from mcp_rollcall.cli.scanning import summarise
from mcp_rollcall.cli.terminal import print_table, say, show_progress
from mcp_rollcall.demo.ecosystem import REGISTRY_HOST, Ecosystem
from mcp_rollcall.demo.flaws import FLAWS, flawed_server
from mcp_rollcall.demo.site import Site
from mcp_rollcall.demo.stdio import serve_stdio
from mcp_rollcall.demo.wall import DEMO_TOKEN
from scanner.formats.folder import ScanFolder
from scanner.scan.run import run_scan
from scanner.settings import Settings

# folder: the day that it is dated, how far migration has got, and the last month of publication
STAGES = {
    "1-early": ("2026-08-01", 0.1, 7),
    "1a-september": ("2026-09-01", 0.2, 8),
    "1b-october": ("2026-10-01", 0.33, 9),
    "2-later": ("2026-11-01", 0.45, 10),
}

app = typer.Typer(invoke_without_command=True, rich_markup_mode=None)


class Kind(StrEnum):
    MODERN = "modern"
    DUAL = "dual"
    LEGACY = "legacy"
    STATEFUL = "stateful"
    SSE = "sse"
    WALL = "wall"


@app.callback()
def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For its scans and report.")] = Path("data/demo"),
) -> None:
    """Scan a synthetic ecosystem on loopback as it would be in four months, and report on it."""
    if context.invoked_subcommand:
        return
    folders = [ScanFolder(out / "scans" / name) for name in STAGES]
    for folder in folders:
        if folder.manifest_file.exists() and folder.manifest()["synthetic"]:  # an earlier demo's, and nothing else
            shutil.rmtree(folder.path)
    ecosystem = Ecosystem()
    with Site(ecosystem) as site:
        registry = f"http://{REGISTRY_HOST}:{site.port}"
        settings = Settings(registry, timeout=3.0, host_rate=0, allow_network=("127.0.0.1/32",), series="demo")
        for step, (folder, (day, migration, last_month)) in enumerate(zip(folders, STAGES.values(), strict=True)):
            ecosystem.stage(site.port, migration, last_month, step)
            manifest = run_scan(settings, folder.path, show_progress, synthetic=True)
            summarise(manifest)
            folder.save(manifest | {"started_at": f"{day}T03:00:00.000Z", "finished_at": f"{day}T03:01:00.000Z"})
    report([out / "scans" / name for name in STAGES], out / "report")


@app.command()
def serve(
    flaws: Annotated[list[str] | None, typer.Option("--break", metavar="FLAW", help="Repeatable.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="Default: the kind that shows the flaw, or modern.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8765,
    stdio: Annotated[bool, typer.Option("--stdio", help="Serve on standard input and output.")] = False,
    list_breaks: Annotated[bool, typer.Option("--list-breaks", help="List the flaws.")] = False,
) -> None:
    """Serve one synthetic server on loopback, to watch any rule fail."""
    if list_breaks:
        print_table(("flaw", "server", "what it does"), [(name, *about) for name, about in FLAWS.items()])
        return
    flaws = flaws or []
    if unknown := [flaw for flaw in flaws if flaw not in FLAWS]:
        raise RollcallError(f"there is no flaw {unknown[0]!r}; --list-breaks lists them")
    wanted = kind or (FLAWS[flaws[0]][0] if flaws else Kind.MODERN)
    if stdio or wanted == "stdio":
        say("Serving a synthetic server on standard input and output; run this after `check --`.")
        serve_stdio("legacy" if wanted in ("stateful", "sse", "stdio") else wanted, frozenset(flaws))
        return
    try:
        with Site(flawed_server(wanted, flaws), port=port) as site:
            print(f"http://127.0.0.1:{site.port}/mcp", flush=True)
            token = f" The token {DEMO_TOKEN} opens it." * (wanted == Kind.WALL)
            say(f"Serving a synthetic {wanted} server; Ctrl-C ends it.{token}")
            threading.Event().wait()
    except OSError as error:
        raise RollcallError(f"cannot serve on port {port}: {error.strerror}; choose another --port") from error
