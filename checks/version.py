"""The versions that a scan records, so that a time series knows what it may compare."""

NAME = "mcp-rollcall"
VERSION = "0.2.0"
PLAN_VERSION = 3  # raise when the probes that a scan sends change
RULESET_VERSION = 3  # raise when the same record could get another verdict
