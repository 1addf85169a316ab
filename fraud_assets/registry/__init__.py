"""Mirrors the records of models into MLflow."""
