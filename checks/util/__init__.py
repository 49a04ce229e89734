"""Small helpers for caching and for text from servers."""
