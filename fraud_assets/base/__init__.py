"""Every other package builds on these: errors, the schema, DuckDB and the worker process."""
