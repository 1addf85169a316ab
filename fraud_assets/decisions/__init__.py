"""A score and a threshold make a decision. This package makes, explains and exports them."""
