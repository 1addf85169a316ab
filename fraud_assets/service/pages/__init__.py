"""Defines the routes that analysts use, with a module for each part of the site."""
