"""Fits a model on what was known at a given time, and scores transactions with it."""
