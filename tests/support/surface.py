"""All that a program can rely on, as a set of names. tests/fixtures/surface.txt is this for the last release."""

import dataclasses
import inspect
import json
from pathlib import Path

import polars as pl
import typer.main
from typer.testing import CliRunner

import mcp_rollcall


def _commands(command, path):
    for parameter in command.params:
        yield from (f"{path} {name}" for name in parameter.opts if name.startswith("-"))
        if parameter.envvar:
            yield f"{path} ${parameter.envvar}"
    for name, below in getattr(command, "commands", {}).items():
        yield f"{path} {name}"
        yield from _commands(below, f"{path} {name}")


def _fields(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _fields(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _fields(item, path + "[]")


def _python():
    for name in mcp_rollcall.__all__:
        thing = getattr(mcp_rollcall, name)
        yield f"python {name}"
        if inspect.isfunction(thing) or dataclasses.is_dataclass(thing):
            for place, each in enumerate(inspect.signature(thing).parameters.values()):
                position = "" if each.kind == each.KEYWORD_ONLY else f" at {place}"
                yield f"python {name}({each.name}{position})"
        if inspect.isclass(thing):
            yield from (f"python {name}.{member}" for member in vars(thing) if not member.startswith("_"))


def surface(app, scans: Path, scratch: Path, url):
    """The public names, given the command line's app, a folder of scans that it wrote, and a server to check."""

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    old, *_, new = sorted(path.parent for path in scans.glob("*/scan.json"))
    run("report", scans, "--out", scratch / "report")
    run("export", scans, "--out", scratch / "export")
    documents = {
        "check": run("check", url, "--json"),
        "rules": run("rules", "--json"),
        "diff": run("diff", old, new, "--json"),
        "query scans": run("query", "FROM scans", new, "--format", "json"),
        "scan.json": (new / "scan.json").read_text(),
        "aggregates.json": (scratch / "report/aggregates.json").read_text(),
        "scans.json": (scratch / "export/scans.json").read_text(),
        "datapackage.json": (scratch / "export/datapackage.json").read_text(),
    }
    names = {*_commands(typer.main.get_command(app), "command"), *_python()}
    names.update(f"rule {each['id']}" for each in json.loads(documents["rules"]))
    for name, text in documents.items():
        names.update(_fields(json.loads(text), name))
    for kind, folder in (("scan", new), ("export", scratch / "export"), ("report", scratch / "report")):
        names.update(f"{kind} file {path.name}" for path in folder.iterdir() if not path.name.startswith("."))
        for file in folder.glob("*.parquet"):
            names.update(
                f"{kind} {file.stem}.{column} {dtype}" for column, dtype in pl.read_parquet_schema(file).items()
            )
    return {name for name in names if not name.startswith(("scan.json.summary.access", "scan.json.summary.readiness."))}
