"""The command line. `commands/NAME.py` holds the command NAME; the modules here are what commands share."""
