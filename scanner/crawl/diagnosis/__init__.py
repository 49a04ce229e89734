"""Decide whether a failure was the server's or our own, before its visit is saved.

A symptom is a failure that our own network could have caused. A visit that has one is held, and usually the next reply
from any MCP server clears it. If several hosts show the same symptom, `outages` asks a control host, which is one that
answered earlier, whether it still does. If it does not, the trouble is ours: the crawl pauses until that has passed,
and repeats the visits that were held.

Some visits can be judged only when more of the crawl is known, so they are deferred. `bans` decides on refusals,
`narrow_link` on slow replies, and `final_checks` on dead names, lost routes and expired certificates.

Start reading at `diagnoser`. `unsaved` keeps the held and the deferred visits.
"""
