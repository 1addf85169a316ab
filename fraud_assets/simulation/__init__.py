"""Simulates the built-in data, and replays transactions to the service."""
