"""Synthetic MCP servers, for the demo and the tests.

One server is `methods` (what it answers) behind `server` (HTTP) or `stdio`, perhaps with a `wall` and `flaws`.
An `ecosystem` is a `registry` and a `population` of such servers, with `changes` between scans.
`loopback` serves either.
"""
