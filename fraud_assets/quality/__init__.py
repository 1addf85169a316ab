"""Great Expectations suites for files, and pandera schemas for tables."""
