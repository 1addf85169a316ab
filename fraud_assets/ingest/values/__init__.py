"""Reads one column's values. An unreadable value becomes null; an ambiguous column is refused."""
