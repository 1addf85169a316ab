"""Static pages that open offline."""
