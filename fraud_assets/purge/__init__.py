"""Finds the card data that earlier versions let into the records, and takes it out."""
