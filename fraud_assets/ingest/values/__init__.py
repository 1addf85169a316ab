"""Reads one column's values. What cannot be read is null; what is ambiguous is refused."""
