"""What a robots.txt asks of us, and of web crawlers."""

import re

from protego import Protego

from checks.parse.url import Url
from checks.version import NAME

MAX_ROBOTS_BYTES = 500 * 2**10  # what RFC 9309 asks a reader to parse
MAX_CRAWL_DELAY_SECONDS = 10.0
_AGENT_LINE = re.compile(r"^[ \t]*user[ -]?agent[ \t]*:[ \t]*([^\s#/]*).*$", re.I | re.M)
_GROUPS = {NAME: "named", "*": "crawlers"}


class Robots:
    def __init__(self, body: bytes) -> None:
        text = "\n".join(body[:MAX_ROBOTS_BYTES].decode("utf-8-sig", errors="replace").splitlines())
        self._groups = {_GROUPS.get(agent.lower()) for agent in _AGENT_LINE.findall(text)}
        # Protego falls back to `*` and matches parts of names, so the groups are renamed to stand apart.
        renamed = _AGENT_LINE.sub(lambda line: f"User-agent: {_GROUPS.get(line[1].lower(), 'others')}", text)
        self._rules = Protego.parse(renamed)

    def disallows_crawlers(self, url: Url) -> bool:
        return not self._rules.can_fetch(str(url), "crawlers")

    def disallows_us(self, url: Url, *, obey_all: bool) -> bool:
        if "named" in self._groups:
            return not self._rules.can_fetch(str(url), "named")
        return obey_all and self.disallows_crawlers(url)

    def delay(self, *, obey_all: bool) -> float:
        group = "crawlers" if obey_all and "named" not in self._groups else "named"
        asked = self._rules.crawl_delay(group) or 0.0
        return min(asked, MAX_CRAWL_DELAY_SECONDS) if asked > 0 else 0.0
