"""Turns the user's files into accepted deliveries."""
