"""Keeps the home and its append-only records, from which every table can be rebuilt."""
