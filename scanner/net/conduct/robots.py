"""What a robots.txt asks of us, and of web crawlers.

The file is read as RFC 9309 says, with two differences:

- A `User-agent: *` group is meant for web crawlers, so only a scan with `--robots all` obeys it.
- A misspelt `Disallow` counts, and so does a `User-agent` line that may mean us, such as a list with our name in it.
  Only a well-formed `Allow` in the same group overrides them.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from string import ascii_letters, digits
from urllib.parse import quote, unquote

from checks.parse.url import Url
from checks.version import NAME

MAX_ROBOTS_BYTES = 500 * 2**10  # what RFC 9309 asks a reader to parse
MAX_CRAWL_DELAY_SECONDS = 10.0
_AGENT_LINE = re.compile(r"user[ _-]?agents?\b[\s:=]*(.*)", re.I)
_ALLOW_LINE = re.compile(r"allow[ \t]*:[ \t]*(.*)", re.I)
_DISALLOW_LINE = re.compile(r"di[sa]+l+[oa]w(?:[\s:]+|$)(.*)", re.I)  # with its common misspellings
_DELAY_LINE = re.compile(r"crawl[ -]delay[\s:]+(\d*\.?\d+)", re.I | re.ASCII)
_OUR_NAME = re.compile(r"(?<![\w-])" + NAME.replace("-", "[ _-]?") + r"(?![\w-])")
_WILDCARD = re.compile(r"([\w-]{3,64})\*")
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.I)
_UNRESERVED = frozenset(ascii_letters + digits + "-._~")
_KEPT_AS_IS = "%/:?@!&'()+,;=[]"  # not * and $, which a pattern can only name by their escapes


class Agent(Enum):
    """Whom a group of rules is for. MAYBE is for a line that is not well formed."""

    US = auto()
    MAYBE_US = auto()
    CRAWLERS = auto()
    MAYBE_CRAWLERS = auto()


def _agents_in(value: str) -> set[Agent]:
    """Whom a User-agent line addresses."""
    if value == NAME:
        return {Agent.US}
    if value == "*":
        return {Agent.CRAWLERS}
    agents = set()
    if _OUR_NAME.search(value) or any(NAME.startswith(start) for start in _WILDCARD.findall(value)):
        agents.add(Agent.MAYBE_US)
    if "*" in value.replace(",", " ").split():
        agents.add(Agent.MAYBE_CRAWLERS)
    return agents


def _normal(text: str) -> str:
    """The one spelling of a path in which patterns and URLs are compared."""

    def respell(escape: re.Match[str]) -> str:
        char = unquote(escape[0])
        return char if char in _UNRESERVED else escape[0].upper()

    return _ESCAPE.sub(respell, quote(text, _KEPT_AS_IS, errors="surrogateescape"))


def _matches(parts: list[str], is_anchored: bool, target: str) -> bool:
    """Whether the target starts with the first part and has the others in order. A regex could backtrack for ages."""
    first, *others = parts
    if not target.startswith(first):
        return False
    position = len(first)
    for part in others:
        found = target.find(part, position)
        if found < 0:
            return False
        position = found + len(part)
    if not is_anchored:
        return True
    return target.endswith(others[-1]) if others else target == first


class PathRule:
    """An Allow or Disallow line."""

    def __init__(self, pattern: str, *, allows: bool) -> None:
        self.allows = allows
        self._is_anchored = pattern.endswith("$")
        self._parts = [_normal(part) for part in pattern.removesuffix("$").split("*")]
        self.length = len("*".join(self._parts))
        if self._is_anchored:
            self.length += len("$")

    def matches(self, target: str, unescaped: str) -> bool:
        """Whether it applies. A Disallow also does where only an escape differs, as in `?to=a%2Fb`."""
        if _matches(self._parts, self._is_anchored, target):
            return True
        return not self.allows and _matches([unquote(part) for part in self._parts], self._is_anchored, unescaped)


@dataclass
class AgentGroup:
    """All that a robots.txt says to one agent."""

    rules: list[PathRule] = field(default_factory=list)
    delay: float = 0.0

    def disallows(self, url: Url) -> bool:
        """Whether this URL is disallowed. The longest pattern that matches decides, and Allow wins a tie."""
        target = _normal(url.target)
        unescaped = unquote(url.target)
        matching = [(rule.length, rule.allows) for rule in self.rules if rule.matches(target, unescaped)]
        _, allows = max(matching, default=(0, True))
        return not allows and target != "/robots.txt"


def _read_groups(body: bytes) -> dict[Agent, AgentGroup]:
    """Each agent's rules. Only a User-agent line after a rule ends a group, and not even a Crawl-delay does."""
    groups: dict[Agent, AgentGroup] = defaultdict(AgentGroup)
    current: dict[Agent, AgentGroup] = {}
    has_rules = False
    for raw in re.split(r"[\r\n]", body.decode("utf-8-sig", errors="surrogateescape")):
        line = raw.partition("#")[0].strip()
        if agents := _AGENT_LINE.match(line):
            if has_rules:
                current = {}
                has_rules = False
            current |= {agent: groups[agent] for agent in _agents_in(agents[1].lower())}
        elif found := _ALLOW_LINE.match(line) or _DISALLOW_LINE.match(line):
            has_rules = True
            if found[1]:
                for group in current.values():
                    group.rules.append(PathRule(found[1], allows=found.re is _ALLOW_LINE))
        elif delay := _DELAY_LINE.match(line):
            for group in current.values():
                group.delay = max(group.delay, float(delay[1]))
    return dict(groups)


class Robots:
    """A robots.txt. `obey_all` is for --robots all, under which the rules for crawlers bind us too."""

    def __init__(self, body: bytes) -> None:
        self.body = body[:MAX_ROBOTS_BYTES]
        whole_lines = self.body
        if len(body) >= MAX_ROBOTS_BYTES:  # half of an Allow line would allow more than all of it
            whole_lines = self.body[: max(self.body.rfind(b"\n"), self.body.rfind(b"\r")) + 1]
        self._groups = _read_groups(whole_lines)

    def disallows_crawlers(self, url: Url) -> bool:
        return any(group.disallows(url) for group in self._groups_of(Agent.CRAWLERS, Agent.MAYBE_CRAWLERS))

    def disallows_us(self, url: Url, *, obey_all: bool) -> bool:
        return any(group.disallows(url) for group in self._obeyed(obey_all))

    def delay(self, *, obey_all: bool) -> float:
        asked = max((group.delay for group in self._obeyed(obey_all)), default=0.0)
        return min(asked, MAX_CRAWL_DELAY_SECONDS)

    def _obeyed(self, obey_all: bool) -> list[AgentGroup]:
        """The groups that bind us. Only one with our exact name takes the place of the one for crawlers."""
        if obey_all and Agent.US not in self._groups:
            return self._groups_of(Agent.MAYBE_US, Agent.CRAWLERS, Agent.MAYBE_CRAWLERS)
        return self._groups_of(Agent.US, Agent.MAYBE_US)

    def _groups_of(self, *agents: Agent) -> list[AgentGroup]:
        return [self._groups[agent] for agent in agents if agent in self._groups]
