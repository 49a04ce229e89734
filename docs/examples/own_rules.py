"""Two rules of your own. Use them with: mcp-rollcall check URL --rules own_rules.py"""

from mcp_rollcall import MUST, SHOULD, Probe, Problem, rule

IN_FRENCH = Probe("prompts-in-french", "prompts/list", headers={"Accept-Language": "fr"})


@rule("acme.tool-prefix", MUST, fix="Start the tool's name with acme_.")
def tools_carry_our_prefix(seen):
    """Every tool's name starts with acme_."""
    for tool in seen.tools:
        if not str(tool.name).startswith("acme_"):
            yield Problem(tool.page, f"{tool.name} lacks the prefix")


@rule("acme.french-prompts", SHOULD, probes=[IN_FRENCH], fix="Serve prompts whatever the language.")
def prompts_are_served_in_french(seen):
    """Prompts are listed for a French client."""
    exchange = seen.need(IN_FRENCH.name)
    if exchange.result is None:
        yield Problem(exchange, f"prompts/list drew {exchange.summary}")
