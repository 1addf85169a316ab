"""Finds card testing and account takeovers as they happen, without any label."""
