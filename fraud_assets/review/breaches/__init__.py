"""Finds common points of purchase: merchants at which cards' details were stolen."""
