"""Every built-in rule, in the order in which findings are listed."""

from checks.judging.rule import Rule, rules_in
from checks.rules import (
    authorization,
    caching,
    calls,
    discovery,
    headers,
    health,
    issuer,
    legacy,
    lists,
    logs,
    messages,
    meta,
    notifications,
    origin,
    prompts,
    resources,
    streams,
    tools,
)

_MODULES = (
    discovery,
    meta,
    headers,
    messages,
    streams,
    notifications,
    origin,
    lists,
    caching,
    tools,
    calls,
    resources,
    logs,
    prompts,
    legacy,
    authorization,
    issuer,
    health,
)
CATALOGUE: tuple[Rule, ...] = tuple(rule for module in _MODULES for rule in rules_in(vars(module)))
