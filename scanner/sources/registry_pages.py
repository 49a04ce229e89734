"""Ask a registry for one page: find its API, learn which filters it takes, and say what went wrong."""

import json
import math
from typing import Any

import httpx
import trio

from checks.errors import RollcallError
from checks.parse.url import parse_url
from scanner.net.conduct.gate import Gate, retry_after
from scanner.net.conduct.guard import as_address
from scanner.net.network import Conduct
from scanner.secrets import without_query

PAGE_SIZE = 100
PAGE_SECONDS = 60.0  # the official registry has been seen to take 24 s for each page of a walk
MAX_PAGE_BYTES = 64 * 2**20
MAX_REDIRECTS = 3
_REFUSES_A_PARAMETER = (400, 403, 422, 501)  # 403 where deleted entries are for a registry's own staff


class TransientError(Exception):
    """A failure that may be gone at the next try."""

    def __init__(self, cause: str, *, is_busy: bool = False, pause: float = 0.0) -> None:
        super().__init__(cause)
        self.is_busy = is_busy  # some service is there, so the URL is likely right
        self.pause = pause  # the seconds that its Retry-After asked for


def _api_suffixes(path: str) -> tuple[str, ...]:
    """What to add to the path that the user gave to reach the list API, in the order to try."""
    if path.endswith(("/servers", ".json")):
        return ("",)
    if path.endswith(("/v0", "/v0.1")):
        return ("/servers",)
    return ("/v0.1/servers", "/v0/servers")


class PageFetcher:
    """Fetches the pages of one registry, and remembers which path and filters it accepts."""

    def __init__(self, client: httpx.AsyncClient, url: str, headers: dict[str, str], conduct: Conduct) -> None:
        if parse_url(url) is None:
            raise RollcallError(f"--registry must be an http(s) URL, not {without_query(url)}")
        self._client = client
        self._headers = headers
        self._gate = Gate(conduct.host_rate)
        self._filters = {"version": "latest", "limit": str(PAGE_SIZE), "include_deleted": "true"}
        self._timeout = max(conduct.timeout, PAGE_SECONDS)
        self._has_served = False
        base = httpx.URL(url.strip())
        path = base.path.rstrip("/")
        self._candidates = [base.copy_with(path=path + suffix, fragment=None) for suffix in _api_suffixes(path)]

    async def fetch(self, cursor: str | None) -> Any:
        """The page at a cursor, as JSON. Raises TransientError if a retry may help, and RollcallError for a refusal."""
        params = {"cursor": cursor} if cursor else {}
        url = self._candidates[0].copy_merge_params(self._filters | params)
        for _ in range(MAX_REDIRECTS + 1):
            response, body = await self._get(url)
            if not response.has_redirect_location:
                break
            url = self._redirected(url, response.headers["location"])
        status = response.status_code
        shown = without_query(str(self._candidates[0]))
        if status == 404 and len(self._candidates) > 1:
            del self._candidates[0]
            return await self.fetch(cursor)
        if status in _REFUSES_A_PARAMETER and "include_deleted" in self._filters and not self._has_served:
            del self._filters["include_deleted"]
            return await self.fetch(cursor)
        if status in (408, 429) or status >= 500:
            asked = response.headers.get("retry-after")
            raise TransientError(f"HTTP {status}", is_busy=True, pause=retry_after(asked, math.inf) if asked else 0.0)
        if status != 200:
            advice = "give credentials with --registry-header" if status in (401, 403) else "check the URL"
            raise RollcallError(f"the registry {shown} answered HTTP {status}; {advice}")
        try:
            page = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise TransientError("the reply is not JSON") from error
        del self._candidates[1:]
        self._has_served = True
        return page

    @staticmethod
    def _redirected(here: httpx.URL, location: str) -> httpx.URL:
        """The URL to which a redirect leads. Another origin is refused, since it would get the user's credentials."""
        base = parse_url(str(here))
        there = base.join(location) if base else None
        if base is None or there is None or there.origin != base.origin:
            raise RollcallError(f"the registry redirects to {without_query(location)}; name that with --registry")
        return httpx.URL(str(there), userinfo=here.userinfo).copy_merge_params(here.params)

    async def _get(self, url: httpx.URL) -> tuple[httpx.Response, bytes]:
        """Send one request, within the limits on rate, time and size."""
        headers = httpx.Headers({"Accept": "application/json", "Host": url.netloc.decode()})
        headers.update(self._headers)
        dialled = url.copy_with(host=str(as_address(url.host))) if url.host.endswith(".localhost") else url
        body = bytearray()
        try:
            async with self._gate:
                self._gate.note_request()
                with trio.fail_after(self._timeout):
                    stream = self._client.stream("GET", dialled, headers=headers, extensions={"sni_hostname": url.host})
                    async with stream as response:
                        async for chunk in response.aiter_bytes():
                            body += chunk
                            if len(body) > MAX_PAGE_BYTES:
                                raise RollcallError(f"a registry page is over {MAX_PAGE_BYTES >> 20} MiB")
                if response.status_code == 429:
                    self._gate.throttle(0)
        except trio.TooSlowError as error:
            raise TransientError(f"no reply in {self._timeout:g} s") from error
        except httpx.HTTPError as error:
            raise TransientError(
                str(error) if isinstance(error, httpx.ConnectError) else type(error).__name__
            ) from error
        return response, bytes(body)
