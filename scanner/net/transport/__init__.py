"""Names, connections, TLS and HTTP/1.1 bytes."""
