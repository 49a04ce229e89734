"""A synthetic registry: the list API, and entries for it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import parse_qs

from checks.parse.jsontext import Json
from mcp_rollcall.demo.loopback import Request, Response, as_json, as_page
from scanner.sources.entries import OFFICIAL


def entry(
    name: str,
    urls: Iterable[str],
    published_at: str = "2026-07-01T00:00:00Z",
    status: str = "active",
    *,
    packages: Iterable[str] = (),
    needs_key: bool = False,
    version: str = "1.0.0",
) -> Json:
    """A registry entry with a remote for each URL, and a package in each of the package registries `packages`."""
    key = {"headers": [{"name": "X-API-Key", "isRequired": True, "isSecret": True}]} if needs_key else {}
    remotes = [{"type": "sse" if url.endswith("/sse") else "streamable-http", "url": url, **key} for url in urls]
    server: Json = {"name": name, "description": "A synthetic server", "version": version, "remotes": remotes}
    packaged = [_package(registry, name, version, needs_key) for registry in packages]
    if packaged:
        server |= {"packages": packaged, "repository": {"url": f"https://code.example/{name}"}}
    return {"server": server, "_meta": {OFFICIAL: {"status": status, "isLatest": True, "publishedAt": published_at}}}


def _package(registry: str, name: str, version: str, needs_key: bool) -> Json:
    package: Json = {"registryType": registry, "identifier": name, "version": version, "transport": {"type": "stdio"}}
    if needs_key:
        package["environmentVariables"] = [{"name": "API_KEY", "isRequired": True, "isSecret": True}]
    return package


@dataclass
class Registry:
    """A handler that serves `entries` in pages."""

    entries: list[Json] = field(default_factory=list)
    path: str = "/v0.1/servers"

    def __call__(self, request: Request) -> Response:
        if request.path != self.path:
            return as_page(404)
        query = {key: values[0] for key, values in parse_qs(request.target.partition("?")[2]).items()}
        limit = int(query.get("limit", 30))
        start = int(query.get("cursor", "+0").partition("+")[2])
        wants_deleted = query.get("include_deleted") == "true"
        listed = [each for each in self.entries if wants_deleted or each["_meta"][OFFICIAL]["status"] != "deleted"]
        page = listed[start : start + limit]
        more = {"nextCursor": f"after:1.0.0+{start + limit}"} if len(page) == limit else {}
        return as_json({"servers": page, "metadata": {"count": len(page)} | more})
