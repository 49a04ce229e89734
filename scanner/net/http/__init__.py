"""Bounded HTTP exchanges, and the state that they carry from one to the next."""
