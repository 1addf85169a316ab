"""Live scoring and the review pages."""
