"""A cohort is a user's own list of servers. This says which of its members need the handshake.

Each cohort gets an answer to one question: can a client of these servers drop the old handshake? The answer is yes
only if every member is known to work without it. A registry entry works without it if any of its URLs does, and a host
if all its entries do.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from analysis.db.dataset import Dataset, Rows
from analysis.db.view import View


class Cohort(NamedTuple):
    name: str
    members: Mapping[str, frozenset[str]]  # each line of its list, and the ids of the servers that it means

    @property
    def servers(self) -> frozenset[str]:
        return frozenset().union(*self.members.values())


class HandshakeNeed(StrEnum):
    """What dropping the handshake would do to a member, from the worst news to the best."""

    NEEDED = "need_it"
    UNKNOWN = "cannot_be_told"
    UNMATCHED = "not_matched"
    NOT_NEEDED = "work_without_it"


# A server also needs the handshake if the same real client works with it, but fails without it.
_SERVERS = """
WITH by_clients AS (
    SELECT endpoint_id, bool_or(client = 'typescript-2' AND outcome = 'works')
        AND bool_or(client = 'modern-only' AND outcome IN ('loses_tools', 'cannot_connect')) AS fails_without
    FROM compatibility GROUP BY endpoint_id
),
entries_of AS (SELECT endpoint_id, list(name) FILTER (name IS NOT NULL) AS entries FROM listings GROUP BY endpoint_id)
SELECT server_id, if(fails_without, false, works_without) AS works_without, coalesce(entries, []) AS entries
FROM lineage JOIN handshake_needs USING (scan_id, endpoint_id)
LEFT JOIN by_clients USING (endpoint_id) LEFT JOIN entries_of USING (endpoint_id)
"""


def members_by_handshake(dataset: Dataset, view: View, cohort: Cohort) -> dict[HandshakeNeed, list[str]]:
    """The cohort's members, grouped by whether they need the handshake in the view's newest scan.

    A subset does not narrow this, since a client needs every member of its list.
    """
    rows_of_server = defaultdict(list)
    for row in dataset.through(replace(view, subset=None, only=view.scans[-1:])).rows(_SERVERS):
        rows_of_server[row["server_id"]].append(row)
    groups: dict[HandshakeNeed, list[str]] = {answer: [] for answer in HandshakeNeed}
    for member, servers in cohort.members.items():
        rows = [row for server in servers for row in rows_of_server[server]]
        groups[_answer(rows)].append(member)
    return groups


def _answer(servers: Rows) -> HandshakeNeed:
    """The answer for one member. Of an entry's URLs one is enough, but a host needs every entry on it to work."""
    if not servers:
        return HandshakeNeed.UNMATCHED
    working_entries = {entry for row in servers if row["works_without"] for entry in row["entries"]}
    answers = {row["works_without"] for row in servers if working_entries.isdisjoint(row["entries"])}
    if False in answers:
        return HandshakeNeed.NEEDED
    if None in answers:
        return HandshakeNeed.UNKNOWN
    return HandshakeNeed.NOT_NEEDED
