"""Watches the data and the decisions, and tells the webhook when a person is needed."""
