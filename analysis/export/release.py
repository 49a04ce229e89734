"""What a release is, and what all of its descriptions say about it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from analysis.publication import Publication
from scanner.formats.scans import Scan
from scanner.formats.table import Column

# The citation format has a closed list of licences, older than SPDX's. Any other is given by its URL.
CFF_LICENCES = "CC0-1.0 CC-BY-4.0 CC-BY-SA-4.0 CC-BY-NC-4.0 ODbL-1.0 ODC-By-1.0 PDDL-1.0 MIT Apache-2.0".split()
ABOUT = (
    "Read-only scans of the remote servers in an MCP (Model Context Protocol) registry. They count what listed, "
    "reachable servers declare and do, not how much anything is used. Registry data is CC0."
)
_WITHHOLDING = (
    "Left out on purpose: URL paths and queries, bodies, headers, messages, the texts of tools, prompts and resources, "
    "addresses, every server that opted out, each endpoint's Origin and authorization results, and the counts that "
    "would betray them. scans.json holds those results as totals."
)
_NAMED = "An endpoint is named by its host and its public registry entry, and a tool by its name."
_ANONYMOUS = (
    "No host, publisher, entry, repository or tool is named. Keyed ids stand for them, and stay the same from "
    "release to release. Someone who probes the same servers can still match many by their counts and sizes, and the "
    "largest hosts by their size alone. The registry's public listing alone gives away some publishers, by the months, "
    "status and package registries of their entries. Treat it as pseudonymous."
)


@dataclass(frozen=True)
class Release:
    """What an export holds, and under which version it is published."""

    scans: Sequence[Scan]
    publication: Publication
    version: str
    replaces: str | None
    is_anonymous: bool
    follows: str | None = None  # for an interim dataset, the release that it adds scans to

    @property
    def day(self) -> str:
        return str(self.scans[-1].manifest["started_at"][:10])

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before they use it."""
        warnings = [f"Scan {scan.id} is {scan.status}." for scan in self.scans if scan.status != "complete"]
        warnings += [f"Scan {scan.id} is a pilot, with only part of each host." for scan in self.scans if scan.is_pilot]
        if any(scan.manifest.get("synthetic") for scan in self.scans):
            warnings.insert(0, "Synthetic data: these servers were invented.")
        if self.follows:
            warnings.append(
                "This is an interim dataset: the next scan replaces it, and no copy is kept. For numbers that you "
                f"will cite, use release {self.follows}, which lacks the newest scans."
            )
        return warnings

    @property
    def privacy(self) -> str:
        return f"{_WITHHOLDING} {_ANONYMOUS if self.is_anonymous else _NAMED}"

    def name_of(self, column: Column) -> str:
        return column.anonymous_name if self.is_anonymous else column.name


def as_yaml(fields: dict[str, Any]) -> str:
    """The fields that have a value, as YAML. Values are written as JSON, which is YAML too."""
    lines = []
    for key, value in fields.items():
        if isinstance(value, list) and value:
            lines += [f"{key}:", *(f"  - {json.dumps(item, ensure_ascii=False)}" for item in value)]
        elif value:
            lines.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    return "\n".join(lines)
