"""Turns a score into an action by lists, rules and score bands, and judges such policies."""
