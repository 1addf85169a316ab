"""The home, and all that is only appended to. Every table can be rebuilt from these records."""
