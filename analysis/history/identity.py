"""Which server is at each endpoint of a scan.

Between two scans:

- If an entry drops one URL and gains another, its server has moved. If two entries swap URLs, both have.
- If it drops or gains several, there is a move only where just one was dropped and one gained with the same transport.
  The others are departures and arrivals.
- If several entries list one URL, that is one server. Only the entry whose namespace matches the host, or else the
  oldest, can move it.
- If an entry switches to the URL of a server that stays, its own server has departed.
- If a URL stays under another entry, it is the same server with a new `name`.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from analysis.history.reading import Claim, EndpointRow
from analysis.history.state import Address, Server, State
from checks.tools.digests import text_hash
from scanner.formats.listings import claim_rank
from scanner.formats.scans import Scan

Remotes = dict[str, str | None]  # the declared transport of each endpoint


def identify(
    state: State, scan: Scan, claims: Sequence[Claim], rows: Mapping[str, EndpointRow]
) -> dict[str, tuple[Server, Claim | None]]:
    """For every listed endpoint, sampled or not: its server, and the entry with the best claim to it."""
    rivals: dict[str, list[Claim]] = {endpoint: [] for endpoint in rows}
    remotes: dict[str, Remotes] = {}
    for claim in claims:
        if claim.endpoint_id:
            rivals.setdefault(claim.endpoint_id, []).append(claim)
            if claim.name:
                remotes.setdefault(claim.name, {}).setdefault(claim.endpoint_id, claim.declared_transport)
    moves = _moves(state, remotes)
    # Every server leaves its old endpoint before any takes its new one, since two may swap.
    moved_servers = {new: state.holders.pop(old) for old, new in moves.items()}
    state.holders |= moved_servers
    state.remotes |= remotes
    found = {}
    for endpoint, its_claims in rivals.items():
        if endpoint not in state.holders:
            _add_server(state, scan, endpoint)
        server = state.servers[state.holders[endpoint]]
        row = rows.get(endpoint)
        best = _best_claim(its_claims, row, server)
        if best:
            server.name = best.name
        found[endpoint] = server, best
        if row:
            address = state.addresses.setdefault(endpoint, Address(None, row.host, []))
            address.url = row.url or address.url
            address.names += [claim.name for claim in its_claims if claim.name and claim.name not in address.names]
    return found


def _best_claim(claims: list[Claim], row: EndpointRow | None, server: Server) -> Claim | None:
    if len(claims) < 2:
        return claims[0] if claims else None
    if row is None:  # its host is not at hand
        claims = [claim for claim in claims if claim.name == server.name] or claims
    return min(claims, key=lambda claim: claim_rank(claim.name, claim.published_at, row.host if row else ""))


def _add_server(state: State, scan: Scan, endpoint: str) -> None:
    id_ = text_hash(f"{scan.series} {endpoint}")
    if id_ in state.servers:  # which has moved away from this URL
        id_ = text_hash(f"{scan.series} {endpoint} {scan.id}")
    state.holders[endpoint] = id_
    state.servers.setdefault(id_, Server(id_, None, already_there=not state.has_whole_scan))


def _moves(state: State, remotes: Mapping[str, Remotes]) -> dict[str, str]:
    """The new endpoint of each server that has moved, by its old one.

    Only a server's own entry can move it, and not to where another server stays.
    """
    moves = {}
    for name, now in remotes.items():
        before = state.remotes.get(name, now)
        if before == now:
            continue
        for old, new in _replacements(before, now):
            if old in state.holders and state.servers[state.holders[old]].name == name:
                moves[old] = new
    # If several servers would move to one endpoint, none does.
    wanted = Counter(moves.values())
    moves = {old: new for old, new in moves.items() if wanted[new] == 1}
    taken = {new for new in moves.values() if new in state.holders and state.servers[state.holders[new]].left is None}
    # Drop each move to an endpoint whose server stays. That keeps one more server in place, so repeat.
    while blocked := [old for old, new in moves.items() if new in taken and new not in moves]:
        for old in blocked:
            del moves[old]
    return moves


def _replacements(before: Remotes, now: Remotes) -> Iterator[tuple[str, str]]:
    """Each endpoint that an entry has dropped, with the one that took its place.

    That is known if it has traded one for one, in all or within one declared transport. Anything else would be a guess.
    """
    dropped = [old for old in before if old not in now]
    gained = [new for new in now if new not in before]
    if len(dropped) == len(gained) == 1:
        yield dropped[0], gained[0]
        return
    for transport in dict.fromkeys(before[old] for old in dropped if before[old]):
        its_dropped = [old for old in dropped if before[old] == transport]
        its_gained = [new for new in gained if now[new] == transport]
        if len(its_dropped) == len(its_gained) == 1:
            yield its_dropped[0], its_gained[0]
