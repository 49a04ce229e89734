"""What to send next. A plan is a generator: it yields a request and is sent the exchange."""
