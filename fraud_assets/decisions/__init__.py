"""Turns scores into decisions, in batch and live, and explains and exports them."""
