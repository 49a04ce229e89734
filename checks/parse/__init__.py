"""Parsers for bytes from strangers. None of them raises on bad input."""
