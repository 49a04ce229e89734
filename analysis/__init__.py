"""Figures from scan folders. Reads Parquet alone, and counts verdicts without ever making one."""
