"""Computes the features: those of one row in SQL, and those of history in Polars and NumPy."""
