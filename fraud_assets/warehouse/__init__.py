"""Builds and publishes the DuckDB file with the raw and cleaned tables and the labels."""
