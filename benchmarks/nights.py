"""Synthetic nightly scans, with every table and column: one real scan of the demo's ecosystem, changed night by night.

Each invented server has the rows of an endpoint of that scan, its model, under a name and a URL of its own.
"""

import json
import random
import shutil
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from measure import timed
from worlds import july

from checks.tools.digests import text_hash
from mcp_rollcall.demo.ecosystem import REGISTRY_HOST
from mcp_rollcall.demo.loopback import LoopbackServer
from scanner.formats.files import checksum
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import endpoint_id
from scanner.formats.tables import STORED_TABLES
from scanner.grading.parquet import ROWS_PER_GROUP, TEXTS_PER_GROUP

SERIES = "nightly"
# The share of servers to which each happens every night.
NIGHTLY = {"replaced": 0.002, "moved": 0.0006, "upgraded": 0.002, "outage": 0.01, "edited": 0.02}
_OWN = ("endpoint_id", "url", "host", "domain", "publisher")


def scan_the_models(folder: Path, scale: float) -> None:
    """Make the one real scan, of synthetic servers on loopback."""
    ecosystem = july(scale, "http", round_trip=0).ecosystem
    with LoopbackServer(ecosystem) as listener:
        ecosystem.stage(listener.port, migration=0.3)
        conduct = ("--allow-network", "127.0.0.1/32", "--host-rate", 0, "--timeout", 60)
        timed("scan", "--registry", f"http://{REGISTRY_HOST}:{listener.port}", "--out", folder, *conduct)
    ScanFolder(folder).save(ScanFolder(folder).manifest() | {"synthetic": True})


class Nights:
    """Derives scans from the scan of the models."""

    def __init__(self, models: Path) -> None:
        self.manifest = ScanFolder(models).manifest()
        self.tables = {table.name: pl.read_parquet(models / table.file) for table in STORED_TABLES}

    def servers(self) -> Iterator[list[dict]]:
        """The servers of each night, without end. An upgraded server keeps its tools."""
        rng = random.Random(1)
        endpoints = self.tables["endpoints"]
        names = self.tables["listings"].select("endpoint_id", "name").unique("endpoint_id", keep="first")
        first = endpoints.select(*_OWN, "readiness", "access").join(names, on="endpoint_id", maintain_order="left")
        models = [
            row | dict.fromkeys(("model", "tools_of", "listed_as"), row["endpoint_id"]) | {"edits": 0}
            for row in first.to_dicts()
        ]
        ready = [each["model"] for each in models if each["readiness"] == "ready"]
        down = dict.fromkeys(("model", "tools_of"), first.filter(access="unreachable")["endpoint_id"][0])

        def at(url: str) -> dict:
            return {"url": url, "endpoint_id": endpoint_id(url)}

        def newcomer() -> dict:
            label = f"new{rng.getrandbits(40):x}"
            host = f"{label}.localhost"
            publisher = f"example.{label}"
            own = {"host": host, "domain": host, "publisher": publisher, "name": f"{publisher}/server"}
            return rng.choice(models) | own | at(f"http://{host}/mcp")

        servers = [dict(each) for each in models]
        while True:
            drawn = {what: rng.sample(range(len(servers)), round(len(servers) * n)) for what, n in NIGHTLY.items()}
            for number in drawn["replaced"]:
                servers[number] = newcomer()
            for server in (servers[number] for number in drawn["moved"]):
                server |= at(server["url"] + "/v2")
            for server in (servers[number] for number in drawn["upgraded"]):
                if server["readiness"] == "not_ready":
                    server |= {"model": rng.choice(ready), "readiness": "ready"}
            for number in drawn["edited"]:
                servers[number]["edits"] += 1
            out = {number for number in drawn["outage"] if servers[number]["access"] != "not_probed"}
            yield [server | down if number in out else server for number, server in enumerate(servers)]

    def tables_of(self, servers: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Every stored table for one night's servers."""

        def like(name: str, model: str, *own: str) -> pl.DataFrame:
            """For each server, the rows that a table has for the endpoint in its column `model`, with `own` values."""
            theirs = self.tables[name].rename({"endpoint_id": model}).drop(own, strict=False)
            return servers.select(model, *own).join(theirs, on=model, maintain_order="left_right")

        def edited(column: str, applies: pl.Expr) -> pl.Expr:
            changed = pl.format("{}{}", pl.col(column).str.head(13), pl.col("edits").cast(str).str.zfill(3))
            return pl.when(applies & (pl.col("edits") > 0)).then(changed).otherwise(column).alias(column)

        of_tools = ("tool_count", "catalogue_hash", "catalogue_bytes")
        catalogues = self.tables["endpoints"].select(*of_tools, tools_of="endpoint_id")
        endpoints = like("endpoints", "model", *_OWN, "tools_of", "edits").drop(of_tools)
        tools = like("tools", "tools_of", "endpoint_id", "edits").with_columns(
            edited("definition_hash", pl.col("position") == 0), original="definition_hash"
        )
        texts = (
            tools.select("definition_hash", "original", "edits")
            .unique("definition_hash", maintain_order=True)
            .join(self.tables["tool_texts"].rename({"definition_hash": "original"}), "original", maintain_order="left")
        )
        reworded = pl.format("{} Covers {} more.", "description", "edits")
        is_edited = pl.col("definition_hash") != pl.col("original")
        listed = self.tables["listings"].drop_nulls("endpoint_id")
        entries = self.tables["entries"]
        entry_of = listed.select("endpoint_id", "name").unique("endpoint_id").join(entries, on="name")
        theirs = servers.select("listed_as", "name", "publisher").join(
            entry_of.drop("name", "publisher"), left_on="listed_as", right_on="endpoint_id", maintain_order="left"
        )
        listings = like("listings", "listed_as", "endpoint_id", "url", "name", "publisher")
        special = {
            "endpoints": endpoints.join(catalogues, on="tools_of", maintain_order="left").with_columns(
                edited("catalogue_hash", pl.lit(True))
            ),
            "tools": tools,
            "tool_texts": texts.with_columns(description=pl.when(is_edited).then(reworded).otherwise("description")),
            "listings": listings.with_columns(position=pl.int_range(pl.len(), dtype=pl.Int32)),
            "entries": pl.concat([entries.join(listed, on="name", how="anti"), theirs.select(entries.columns)]),
        }
        alike = [name for name, table in self.tables.items() if name not in special and "endpoint_id" in table]
        return self.tables | special | {name: like(name, "model", "endpoint_id") for name in alike}

    def write(self, folder: Path, day: date, servers: list[dict]) -> None:
        """Write one night's scan folder, which has no raw/."""
        id_ = f"{day}T030000Z-{text_hash(str(day))[:6]}"
        unfinished = folder.with_name(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        for name, table in self.tables_of(pl.DataFrame(servers)).items():
            table = table.with_columns(scan_id=pl.lit(id_)).select(self.tables[name].columns)
            if name == "endpoints":
                shift = day - date.fromisoformat(self.manifest["started_at"][:10])
                table = table.with_columns(pl.col("probed_at") + shift)
            group = TEXTS_PER_GROUP if name == "tool_texts" else ROWS_PER_GROUP
            table.write_parquet(unfinished / f"{name}.parquet", compression="zstd", row_group_size=group)
        manifest = self.manifest | {"scan_id": id_, "series": SERIES, "synthetic": True}
        manifest |= {"started_at": f"{day}T03:00:00.000Z", "finished_at": f"{day}T04:00:00.000Z"}
        manifest["checksums"] = {path.name: checksum(path) for path in unfinished.iterdir()}
        (unfinished / "scan.json").write_text(json.dumps(manifest))
        unfinished.rename(folder)


def generate(out: Path, count: int, scale: float) -> list[Path]:
    """The folders of the first `count` nights. What `out` has already is kept."""
    days = [date(2025, 8, 1) + timedelta(number) for number in range(count)]
    folders = [out / "nights" / str(day) for day in days]
    if not (out / "models/endpoints.parquet").exists():
        shutil.rmtree(out / "models", ignore_errors=True)
        scan_the_models(out / "models", scale)
    if not all(map(Path.exists, folders)):
        nights = Nights(out / "models")
        for folder, day, servers in zip(folders, days, nights.servers(), strict=False):
            if not folder.exists():
                nights.write(folder, day, servers)
    return folders
