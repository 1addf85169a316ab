"""Gathers what the HTML pages show, and renders them with charts that work offline."""
