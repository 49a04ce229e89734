"""Carry a plan's requests over HTTP or to a child process."""
