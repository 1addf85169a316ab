"""Checks files with Great Expectations suites, and tables with pandera schemas."""
