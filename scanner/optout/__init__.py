"""Operators who asked to be left alone or forgotten: whom they mean, and how that is obeyed."""
