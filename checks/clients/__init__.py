"""Whether each client can use a server, worked out from the record of a visit. See docs/reference/clients.md."""

from checks.clients import causes, model_apis
from checks.clients.connecting import connect
from checks.clients.evidence import Evidence
from checks.clients.listing_tools import list_tools
from checks.clients.model_apis import MODEL_APIS, ModelApi
from checks.clients.outcome import ClientOutcome, Compatibility, Obstacle, conclude
from checks.clients.sdk_behaviour import Sdk
from checks.clients.sdks import SDKS
from checks.errors import RollcallError
from checks.observation.observe import Observation
from checks.util.text import quote

Client = Sdk | ModelApi

CLIENTS: dict[str, Client] = {client.id: client for client in (*SDKS, *MODEL_APIS)}


def client_named(name: str) -> Client:
    """The client with this id, in any letter case. Raises a RollcallError that lists the ids if there is none."""
    id_ = name.strip().lower()
    if id_ not in CLIENTS:
        raise RollcallError(f"there is no client {name!r}; choose from {', '.join(CLIENTS)}")
    return CLIENTS[id_]


def judge_clients(seen: Observation) -> dict[str, Compatibility]:
    """The outcome for each client by its id, or none if the server is not open."""
    if not seen.is_open:
        return {}
    evidence = Evidence(seen)
    return {id_: _judge(client, evidence) for id_, client in CLIENTS.items()}


def _judge(client: Client, evidence: Evidence) -> Compatibility:
    try:
        if isinstance(client, ModelApi):
            return conclude((), model_apis.refusals(client, evidence), evidence.tool_count)
        obstacles, session = connect(client, evidence)
        in_listing = list_tools(client, evidence, session) if session else []
        return conclude(obstacles, in_listing, evidence.tool_count)
    except Exception as bug:  # costs this row alone, as a rule's crash does
        return Compatibility(ClientOutcome.UNKNOWN, Obstacle(causes.SCANNER_ERROR, None, quote(repr(bug))))
