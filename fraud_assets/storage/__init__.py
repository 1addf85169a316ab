"""A home on disk: the records, and the warehouse derived from them."""
