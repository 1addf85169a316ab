"""Holds the analysts' work: the queue, verdicts, searches, attacks and breaches."""
