"""The record of a visit, and the facts that are read from it."""
