"""The scan folder."""
