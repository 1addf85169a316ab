"""The DuckDB file: its generations, the raw and cleaned tables, labels, and what is stale."""
