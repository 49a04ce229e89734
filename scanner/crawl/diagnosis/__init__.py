"""Decide whether a failure was the server's or our own, before its visit is saved.

An exchange that our own side could have caused is a symptom, and holds its visit back. Mostly the next reply from any
MCP server clears it, at no cost. When symptoms of one kind cluster, `outages` asks whether a host that worked (a
control host) still works, and whether a host that failed still fails. If the trouble is ours, the crawl pauses until
it has passed and repeats what it touched. `bans`, `narrow_link` and `final_checks` judge the visits that need more of
the crawl to be known. `diagnoser` is the entry point, and `unsaved` keeps the visits meanwhile.
"""
