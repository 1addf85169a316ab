"""Serves the scoring API and the analysts' review pages over HTTP."""
