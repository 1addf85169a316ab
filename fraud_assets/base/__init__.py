"""Holds what every other package builds on: errors, the schema, DuckDB and the worker."""
