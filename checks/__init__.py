"""Pure judgement: what to send, and what a record of exchanges means. No network, clock or randomness."""
