"""The servers in the configuration file of an MCP client. No command in it is ever run."""

from typing import Any

from checks.parse.jsontext import Json, as_object

_SERVER_KEYS = ("url", "serverUrl", "httpUrl", "command")
_SECTIONS = ("mcpServers", "mcp_servers", "servers", "mcp.servers", "context_servers", "mcp")


def configured_servers(value: Any) -> list[Json] | None:
    """Each server as a row with its name. None if the value is no client's configuration."""
    sections = _sections(value) if isinstance(value, dict) else []
    if not sections:
        return None
    rows = []
    for section in sections:
        if isinstance(section, dict):
            rows += [_row(name, server) for name, server in section.items()]
        else:
            rows += [_row(None, server) for server in section]
    return rows


def _sections(config: Json) -> list[Json | list[Any]]:
    """The collections of servers: at the top, under `mcp` in an editor's settings, or one for each project."""
    if _are_servers(config):
        return [config]
    sections: list[Json | list[Any]] = []
    for key in _SECTIONS:
        section = config.get(key)
        if key == "mcp" and isinstance(section, dict):
            sections += _sections(section)
        elif key != "mcp" and isinstance(section, dict | list):
            sections.append(section)
    for project in as_object(config.get("projects")).values():
        sections += _sections(as_object(project))
    return sections


def _are_servers(config: Json) -> bool:
    """Whether it maps names to servers, with no section around them. A registry's entry is wrapped in `server`."""
    return bool(config) and all(
        name not in ("server", *_SECTIONS) and isinstance(server, dict) and not server.keys().isdisjoint(_SERVER_KEYS)
        for name, server in config.items()
    )


def _row(name: str | None, server: Any) -> Json:
    if isinstance(server, str):
        return {"name": name, "url": server}
    row = dict(as_object(server))
    if isinstance(row.get("transport"), dict):
        row |= row.pop("transport")
    return {"url": None, **row, "name": name or row.get("name")}
