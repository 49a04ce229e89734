"""Every built-in rule, in the order in which findings are listed."""

from checks.rule import Rule, rules_in
from checks.rules import (
    authorization,
    caching,
    calls,
    discovery,
    features,
    headers,
    health,
    legacy,
    lists,
    messages,
    origin,
    streams,
    tools,
)

_MODULES = (
    *(discovery, headers, messages, streams, origin, lists, caching),
    *(tools, calls, features, legacy, authorization, health),
)
CATALOGUE: tuple[Rule, ...] = tuple(rule for module in _MODULES for rule in rules_in(vars(module)))
