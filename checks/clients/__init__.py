"""Whether each client can use a server, worked out from the record of a visit. docs/clients.md has the method."""

from checks.clients import model_apis
from checks.clients.connecting import connect
from checks.clients.evidence import Evidence
from checks.clients.listing import list_tools
from checks.clients.model_apis import MODEL_APIS, ModelApi
from checks.clients.outcome import Compatibility, conclude
from checks.clients.sdk import Sdk
from checks.clients.sdks import SDKS
from checks.observe import Observation

Client = Sdk | ModelApi

CLIENTS: dict[str, Client] = {client.id: client for client in (*SDKS, *MODEL_APIS)}


def judge_clients(seen: Observation) -> dict[str, Compatibility]:
    """The outcome for each client by its id, or none if the server is not open."""
    if not seen.is_open:
        return {}
    evidence = Evidence(seen)
    return {id_: _judge(client, evidence) for id_, client in CLIENTS.items()}


def _judge(client: Client, evidence: Evidence) -> Compatibility:
    if isinstance(client, ModelApi):
        return conclude((), model_apis.refusals(client, evidence), evidence.tool_count)
    obstacles, session = connect(client, evidence)
    return conclude(obstacles, list_tools(client, evidence, session) if session else (), evidence.tool_count)
