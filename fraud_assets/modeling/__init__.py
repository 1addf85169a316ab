"""Fitting a model on what was known at a given time, and using it."""
