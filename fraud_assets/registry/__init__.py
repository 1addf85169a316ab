"""Trains the nightly model, passes it through the gate, and keeps track of the champion."""
