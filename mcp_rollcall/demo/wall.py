"""An authorization wall before a demo server, with its OAuth documents."""

from dataclasses import dataclass

from checks.access.oauth import OAUTH_PATH, RESOURCE_PATH
from checks.parse.jsontext import Json
from mcp_rollcall.demo.loopback import Handler, Request, Response, as_json, as_page

DEMO_TOKEN = "demo-token-for-the-owner"


@dataclass
class Wall:
    """A handler that lets only `DEMO_TOKEN` through. Each flaw is named after the rule that it breaks."""

    behind: Handler
    flaws: frozenset[str] = frozenset()
    scheme: str = "http"
    registers_clients: bool = False

    def __call__(self, request: Request) -> Response:
        origin = f"{self.scheme}://{request.headers.get('host')}"
        if request.path.startswith("/.well-known/"):
            document = None if "auth.uses-oauth" in self.flaws else self._document(origin, request.path)
            mislabelled = {"content-type": "text/plain"} if "auth.metadata-type" in self.flaws else {}
            return as_json(document, 200, mislabelled) if document else as_page(404)
        token = request.headers.get("authorization")
        if token == f"Bearer {DEMO_TOKEN}":
            return self.behind(request)
        if token and "auth.bad-token-401" in self.flaws:
            return as_json({"error": "invalid_token"}, 403)
        challenge = 'Bearer realm="notes"'
        if "auth.uses-oauth" not in self.flaws:
            challenge += f', resource_metadata="{origin}{RESOURCE_PATH}{request.path}"'
            if "auth.scope-hint" not in self.flaws:
                challenge += ', scope="notes"'
        headers = {} if "auth.challenge" in self.flaws else {"www-authenticate": challenge}
        return as_json({"error": "unauthorized"}, 401, headers)

    def _document(self, origin: str, path: str) -> Json | None:
        if path.startswith(RESOURCE_PATH + "/") and "auth.prm-found" not in self.flaws:
            return self._resource_metadata(origin, path.removeprefix(RESOURCE_PATH))
        if path == OAUTH_PATH:
            return self._authorization_server_metadata(origin)
        return None

    def _resource_metadata(self, origin: str, resource_path: str) -> Json:
        flaws = self.flaws
        return {
            "resource": origin + ("/other" if "auth.prm-resource" in flaws else resource_path),
            "authorization_servers": [] if "auth.prm-servers" in flaws else [origin],
            "scopes_supported": ["notes", "offline_access"] if "auth.no-offline-access" in flaws else ["notes"],
        }

    def _authorization_server_metadata(self, origin: str) -> Json:
        flaws = self.flaws
        login = "http://login.example" if "auth.as-https" in flaws else "https://login.example"
        metadata: Json = {
            "issuer": origin + "/" if "auth.as-metadata" in flaws else origin,
            "authorization_endpoint": login + "/authorize",
            "token_endpoint": login + "/token",
            "response_types_supported": "code" if "auth.as-fields" in flaws else ["code"],
            "code_challenge_methods_supported": ["plain" if "auth.pkce" in flaws else "S256"],
            "client_id_metadata_document_supported": "auth.cimd" not in flaws,
            "authorization_response_iss_parameter_supported": "auth.iss" not in flaws,
        }
        if self.registers_clients:
            metadata["registration_endpoint"] = login + "/register"
        return metadata
