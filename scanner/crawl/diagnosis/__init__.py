"""Decide whether a failure was the server's or our own, before its visit is saved."""
