"""Computes the features: those of one row in SQL, and card and merchant history in Polars."""
