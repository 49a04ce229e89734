"""What to send to a server, and what the record of its replies means. No network, clock or randomness."""
