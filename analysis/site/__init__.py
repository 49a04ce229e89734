"""The published site: pages that work from a file or any web server, with the data and the SQL behind each figure."""

from analysis.site.writing import publish, withdraw, write_report

__all__ = ["publish", "withdraw", "write_report"]
