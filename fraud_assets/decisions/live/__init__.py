"""Decides on transactions as they happen, from a snapshot of the warehouse and a live log."""
