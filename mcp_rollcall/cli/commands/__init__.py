"""One module for each command, with a function of the same name. Its docstring is the help.

Modules that load DuckDB are imported inside the functions, so that `--help` and `scan` start quickly.
"""
