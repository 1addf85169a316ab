"""Turns alerts into an analyst's work: cases, suggestions and suspected attacks."""
