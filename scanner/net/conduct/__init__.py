"""The limits on what is sent, to whom, and how fast."""
