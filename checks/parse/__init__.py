"""Parsers for what servers send. None of them raises on bad input."""
