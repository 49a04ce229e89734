"""Grading: turning the record in a scan's raw/ into its tables."""
